import os
import stat

import pytest

from sealane.base.errors import TerminalError
from sealane.local import datadir
from sealane.local.credentials import Pki


def test_a_new_or_empty_directory_becomes_private(tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir(mode=0o755)
    for path in (empty, tmp_path / "new" / "deep"):
        datadir.claim(path)
        (path / "state").mkdir()
        datadir.claim(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o700


@pytest.mark.parametrize("name", ["notes.txt", "cache", ".git"])
def test_a_directory_with_other_content_is_left_as_it_is(tmp_path, name):
    (tmp_path / name).touch()
    tmp_path.chmod(0o755)
    with pytest.raises(TerminalError, match=f"not a Sealane data directory, and holds '{name}'"):
        datadir.claim(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
    assert list(tmp_path.iterdir()) == [tmp_path / name]


@pytest.mark.parametrize(("text", "message"), [("2\n", "upgrade Sealane"), ("", "is damaged")])
def test_a_format_we_cannot_read_is_refused(tmp_path, text, message):
    (tmp_path / datadir.FORMAT_FILE).write_text(text)
    with pytest.raises(TerminalError, match=message):
        datadir.claim(tmp_path)


def test_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TerminalError, match="not a directory"):
        datadir.claim(tmp_path / "file")


def test_the_directory_of_another_user_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(TerminalError, match="belongs to another user"):
        datadir.claim(tmp_path)


def test_a_lost_encryption_key_is_never_replaced(tmp_path):
    with pytest.raises(TerminalError, match=r"encryption\.json is missing"):
        Pki(tmp_path, has_data=True)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_key_names_the_fix(tmp_path):
    (tmp_path / "ca.key").write_text("half a key")
    with pytest.raises(TerminalError, match=r"ca\.key is damaged: delete it"):
        Pki(tmp_path, has_data=False)
