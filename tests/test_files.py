import errno
import os
import stat
import threading
from unittest.mock import Mock

import pytest

from tenfold import files
from tenfold.errors import TenfoldError

ANY = files.Kind("anything", (), lambda _: True)
NOTE = files.Kind("a note", (".txt",), files.matching(rb"note.*end\Z"))


def write_folder(path, contents):
    files.write_folder(path, {name: files.Output(ANY, data) for name, data in contents.items()})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_write_replaces_the_file_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")
    path.chmod(0o750)
    files.write_file(path, ANY, "né")
    assert contents(tmp_path) == {"a": "né".encode()}
    assert stat.S_IMODE(path.stat().st_mode) == 0o750


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "full"), TenfoldError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_fault_at_any_step_leaves_the_old_set(tmp_path, monkeypatch, links, step, fault, raised):
    old, real, faults = {"a": b"old", "c": b"old"}, getattr(os, step), []
    write_folder(tmp_path, old)

    def failing(*arguments):
        if faults and faults.pop():
            raise fault
        real(*arguments)

    monkeypatch.setattr(os, step, failing)
    if not links:
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError))
    for successes in range(3):
        faults[:] = [True] + [False] * successes
        with pytest.raises(raised):
            write_folder(tmp_path, dict.fromkeys("abc", "new"))
        assert contents(tmp_path) == old
    write_folder(tmp_path, dict.fromkeys("abc", "new"))
    assert contents(tmp_path) == dict.fromkeys("abc", b"new")


def test_a_write_follows_a_link(tmp_path):
    (tmp_path / "link").symlink_to("real")
    files.write_file(tmp_path / "link", ANY, b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    files.write_file(pipe, ANY, b"data")
    reader.join(30)
    assert received == [b"data"]
    assert pipe.is_fifo()


def test_the_longest_name_can_be_written(tmp_path):
    files.write_file(tmp_path / ("a" * 255), ANY, b"x")
    assert contents(tmp_path) == {"a" * 255: b"x"}


@pytest.mark.parametrize(
    ("path", "reason"),
    [("missing/a", "No such file"), (".", "Is a directory"), ("", "directory"), ("a\0b", "NUL")],
)
@pytest.mark.parametrize("action", ["read", "write"])
def test_a_bad_path_is_refused_by_name(tmp_path, monkeypatch, action, path, reason):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TenfoldError, match=f"cannot {action} '.*': .*{reason}"):
        files.read_bytes(path) if action == "read" else files.write_file(path, ANY, b"")
    assert contents(tmp_path) == {}


def test_text_loses_its_byte_order_mark_and_carriage_returns(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    assert files.read_text(tmp_path / "a") == "a\nb\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_text_that_would_be_misread_is_refused(tmp_path, encoding):
    (tmp_path / "a").write_bytes("a\nb\n".encode(encoding))
    with pytest.raises(TenfoldError, match="save it as UTF-8"):
        files.read_text(tmp_path / "a")


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_file_and_the_line(tmp_path, encoding):
    (tmp_path / "a").write_text("cat\n§\n", encoding)
    line = 1 if encoding == "utf-16" else 2
    with pytest.raises(TenfoldError, match=rf"a': it is not UTF-8 text \(line {line} .*as UTF-8"):
        files.read_text(tmp_path / "a")


def test_only_an_empty_file_or_one_of_the_kind_is_replaced(tmp_path):
    path = tmp_path / "a"
    for old in (b"", b"note end", b"note" + bytes(3 << 20) + b"end"):
        path.write_bytes(old)
        files.write_file(path, NOTE, "new")
        assert path.read_text() == "new"
    with pytest.raises(TenfoldError, match="exists, and it is not a note"):
        files.write_file(path, NOTE, "newer")
    assert contents(tmp_path) == {"a": b"new"}


@pytest.mark.parametrize("spelling", ["a", "./a", "folder/../a", "soft", "hard"])
def test_an_input_is_not_replaced_under_any_name(tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    files.write_file("a", ANY, "old")
    os.mkdir("folder")
    os.symlink("a", "soft")
    os.link("a", "hard")
    with files.guarding_inputs():
        files.read_bytes("a")
        with pytest.raises(TenfoldError, match="it is the input 'a'"):
            files.write_file(spelling, ANY, "new")
    assert files.read_text(spelling) == "old"
    files.write_file(spelling, ANY, "new")
    assert files.read_text(spelling) == "new"


def test_a_folder_is_created_and_then_added_to(tmp_path):
    folder = tmp_path / "new" / "out"
    write_folder(folder, {"a": "1", "b": b"2"})
    write_folder(folder, {"b": "3", "c": "4"})
    assert contents(folder) == {"a": b"1", "b": b"3", "c": b"4"}
    assert os.listdir(folder.parent) == ["out"]


def test_a_new_folder_that_cannot_be_finished_never_appears(tmp_path):
    with pytest.raises(TenfoldError, match="too long"):
        write_folder(tmp_path / "out", {"a": "1", "b" * 300: "2"})
    assert contents(tmp_path) == {}


def test_an_old_folder_that_cannot_be_finished_is_unchanged(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").mkdir()
    with pytest.raises(TenfoldError, match="Is a directory"):
        write_folder(tmp_path, {"a": "new", "b": "new"})
    assert (tmp_path / "a").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


@pytest.mark.parametrize("name", ["../a", "a/b", "..", ""])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(TenfoldError, match="not a file name"):
        write_folder(tmp_path / "out", {name: ""})
    assert contents(tmp_path) == {}
