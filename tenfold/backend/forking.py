"""Keeps locks usable in the child of a `fork`.

A child has only the thread that forked. Had another been holding a lock, the child would find the
lock taken for ever, and whatever it guards half changed.
"""

from __future__ import annotations

import os
import sys
import threading
import weakref
from functools import cached_property

_guard = threading.RLock()
_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_held: list[threading.RLock] = []


def fork_safe_lock() -> threading.RLock:
    """A lock that a fork waits for. It takes them in any order, so a thread that holds one must
    not wait for another."""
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


def _free_cached_properties() -> None:
    """Until Python 3.12, each has one lock for all instances, which a build holds for long."""
    ours = [
        module for name, module in sys.modules.items() if name.startswith("tenfold.") and module
    ]
    classes = {each for module in ours for each in vars(module).values() if isinstance(each, type)}
    for member in (member for class_ in classes for member in vars(class_).values()):
        if type(member) is cached_property:
            vars(member)["lock"] = threading.RLock()


os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
if sys.version_info < (3, 12):
    os.register_at_fork(after_in_child=_free_cached_properties)
