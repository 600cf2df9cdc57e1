from sealane.base.files import private_dir, remove, write_private


def test_a_private_file_replaces_a_link_and_spares_its_target(tmp_path):
    (tmp_path / "target").write_text("theirs")
    (link := tmp_path / "link").symlink_to("target")
    write_private(link, "ours")
    assert (link.read_text(), (tmp_path / "target").read_text()) == ("ours", "theirs")
    assert link.stat().st_mode & 0o777 == 0o600
    assert len(list(tmp_path.iterdir())) == 2


def test_an_open_directory_is_made_private(tmp_path):
    tmp_path.chmod(0o755)
    assert private_dir(tmp_path).stat().st_mode & 0o777 == 0o700


def test_removing_takes_read_only_trees_and_follows_no_link(tmp_path):
    (kept := private_dir(tmp_path / "outside") / "kept").touch()
    inner = private_dir(tmp_path / "tree/inner")
    (inner / "link").symlink_to(kept.parent)
    inner.chmod(0o500)
    for _ in range(2):
        remove(tmp_path / "tree")
    assert (inner.parent.exists(), kept.exists()) == (False, True)
