"""Valid input that is close to a limit is still read."""

import tarfile

import pytest

from sealane.kinds.helm.charts.chart import identify_archive
from sealane.kube import yaml
from sealane.kube.documents import DocumentError, read_values
from sealane.sources.flux.archive import ArtifactLimits, scan
from sealane.sources.git.address import parse_address
from tests.support.flux import archive, entry


def test_extended_and_global_tar_headers_are_read(tmp_path):
    long = "c/" + "7" * 200 + "/é=1"
    (file := tmp_path / "a.tgz").write_bytes(
        archive(
            tarfile.TarInfo.create_pax_global_header({"comment": "1" * 40}),
            entry("empty", type=tarfile.XHDTYPE),
            entry(long, "text", mtime=1.5, pax_headers={"SCHILY.xattr.user.a": "\0\n="}),
            entry("c/Chart.yaml", "name: c\nversion: 1.0.0"),
        )
    )
    assert scan(file, ArtifactLimits()).index.sizes == {long: 4, "c/Chart.yaml": 22}
    assert identify_archive(file) == ("c", "1.0.0")


def test_json_counts_its_values_as_yaml_does(monkeypatch):
    text = b'{"a": ["[1, \\" {2}]", -1.5e3, null, {}]}'
    monkeypatch.setattr(yaml, "MAX_VALUES", 7)
    assert read_values(text, "file") == yaml.load_all(text)
    monkeypatch.setattr(yaml, "MAX_VALUES", 6)
    for each in (text, b"# YAML\n" + text):
        with pytest.raises(DocumentError, match="values: split it"):
            read_values(each, "file")


@pytest.mark.parametrize(
    "url",
    ["https://git.test:8443/@team/a@v1.2", "https://git.test/a@b.c/d", "git@git.test:a/b@c.d/e"],
)
def test_an_at_sign_in_a_path_is_not_taken_for_a_password(url):
    assert parse_address(url).url == url
