from pathlib import Path

import pytest

from harness.builders import contents
from pulmo import InputError
from pulmo.writing import write_files


@pytest.mark.parametrize("failing_move", range(5))
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_at_any_step_leaves_the_folder_as_it_was(tmp_path, monkeypatch, failing_move, error):
    write_files(tmp_path, {"a": b"old", "gone": b"old"})
    moves, replace = iter(range(99)), Path.replace

    def unreliable(path, target):
        if next(moves) == failing_move:
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(error):
        write_files(tmp_path, {"a": b"new", "gone": None, "sub/b": b"new", "c": b"new"})
    assert contents(tmp_path) == {"a": b"old", "gone": b"old"}
    assert len(list(tmp_path.iterdir())) == 2


def test_a_file_or_folder_in_the_way_is_refused(tmp_path):
    write_files(tmp_path, {"file": b"x", "folder/a": b"x"})
    with pytest.raises(InputError, match="it is a file"):
        write_files(tmp_path / "file" / "out", {"a": b""})
    with pytest.raises(InputError, match="it is a folder"):
        write_files(tmp_path, {"folder": b""})
