"""Keeps locks usable in the child of a `fork`.

A child has only the thread that forked. Had another been holding a lock, the child would find the
lock taken for ever, and whatever it guards half changed.
"""

from __future__ import annotations

import os
import threading
import weakref

_guard = threading.RLock()
_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_held: list[threading.RLock] = []


def fork_safe_lock() -> threading.RLock:
    """Makes a lock that `fork` acquires first. A thread must hold only one such lock at a time."""
    with _guard:
        _locks.add(lock := threading.RLock())
    return lock


def _take_all() -> None:
    _guard.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _guard.release()


os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
