import pytest

from sealane.base.errors import TerminalError
from sealane.base.semver import VersionRange
from sealane.sources.git.remote import Credentials, Ref, Remote, Revision


@pytest.mark.parametrize(
    ("given", "normalised"),
    [
        ("HTTPS://Git.Example:443/a/b.git", "https://git.example/a/b.git"),
        ("http://[::1]:8080/a b", "http://[::1]:8080/a%20b"),
        ("ssh://git.example:2222/a", "ssh://git@git.example:2222/a"),
        ("git+ssh://me@git.example/~/a", "ssh://me@git.example/~/a"),
        ("git.example:a/b.git", "git@git.example:a/b.git"),
        ("me@git.example:/srv/a", "me@git.example:/srv/a"),
        ("git://git.example/a", "git://git.example/a"),
    ],
)
def test_urls_are_normalised(given, normalised):
    assert Remote(given).url == normalised
    assert Remote(normalised) == Remote(given)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "--upload-pack=x",
        "ssh://-oOption=x/a",
        "ssh://-user@git.example/a",
        "ssh://%2duser@git.example/a",
        "ssh://git.example/a@[other]/b",
        "git@-host:a",
        "git@git.example:-a",
        "git@git.example:a/@[other]:b",
        "ext::true",
        "ftp://git.example/a",
        "https:///a",
        "https://git.example:99999/a",
        "https://git.example/a\nb",
        "https://git.example/a?token=hunter2",
        "https://me:hunter2/x@git.example/a",
        "https:/me:hunter2@git.example/a",
        "https//me:hunter2@git.example/a",
        "me:hunter2@git.example:a",
    ],
)
def test_bad_urls_are_refused_without_being_quoted(url):
    with pytest.raises(TerminalError, match="git URL") as refusal:
        Remote(url, allow_local=True)
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize("url", ["file:///srv/a", "/srv/a", "./a", "a"])
def test_local_paths_need_permission(url):
    assert Remote(url, allow_local=True).url.endswith("/a")
    with pytest.raises(TerminalError, match="--trust-authors"):
        Remote(url)


def test_a_password_in_the_url_moves_to_the_credentials():
    remote = Remote("https://me:p%40ss@word@git.example/a")
    assert remote == Remote("https://git.example/a", Credentials("me", "p@ss@word"))
    assert "word" not in repr(remote)


def test_a_final_line_break_in_a_secret_is_dropped_and_another_is_refused():
    assert Remote("https://h/a", Credentials("me\n", "pw\r\n")).credentials.password == "pw"
    with pytest.raises(TerminalError, match="bearer token must be a single line"):
        Remote("https://h/a", Credentials(bearer_token="a\nb"))


def test_flux_secrets_use_the_password_as_the_passphrase_of_a_key():
    read = Credentials.from_flux_secret
    assert read({"identity": "k", "password": "p"}) == Credentials(ssh_key="k", ssh_passphrase="p")
    assert read({"password": "p", "caFile": "c"}) == Credentials(password="p", ca="c")


@pytest.mark.parametrize(
    ("parent", "written", "url", "gets_login"),
    [
        ("https://h/org/a.git", "../b.git", "https://h/org/b.git", True),
        ("git@h:org/a", "../../other/b", "git@h:other/b", True),
        ("https://h/a", "git@h:b", "git@h:b", True),
        ("https://h/a", "https://other/b", "https://other/b", False),
        ("https://h/a", "https://h:8443/b", "https://h:8443/b", False),
        ("https://h/a", "http://h/b", "http://h/b", False),
    ],
)
def test_only_submodules_on_the_same_server_get_the_credentials(parent, written, url, gets_login):
    remote = Remote(parent, Credentials(password="pw", ca="ca")).submodule(written)
    assert remote.url == url
    assert remote.credentials == Credentials(password="pw" if gets_login else "", ca="ca")


@pytest.mark.parametrize(
    "fields",
    [
        {"branch": "-x"},
        {"branch": "a..b"},
        {"branch": "a b"},
        {"tag": "v1^{}"},
        {"tag": "v*"},
        {"name": "main"},
        {"commit": "--all"},
        {"commit": "abc"},
        {"semver": "latest"},
        {"semver": "1 ||"},
        {"semver": ">=1.2.3.4"},
    ],
    ids=str,
)
def test_bad_refs_are_refused_by_field(fields):
    with pytest.raises(TerminalError, match=f"^{next(iter(fields))}: "):
        Ref(**fields)


def test_revisions_are_spelt_as_in_flux():
    assert str(Revision("a" * 40, "main")) == "main@sha1:" + "a" * 40
    assert str(Revision("a" * 40)) == "sha1:" + "a" * 40


TAGS = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 v1.0.0 1.2.0 1.2.9+b7 1.10.0 2.0.0-rc.1 v2.0.0 3.0.0-rc.2 4 x"


@pytest.mark.parametrize(
    ("text", "highest"),
    [
        (">=1.0.0 <2.0.0", "1.10.0"),
        (">= 1.0, < 2", "1.10.0"),
        ("1.x", "1.10.0"),
        ("1.2.*", "1.2.9+b7"),
        ("~1.2", "1.2.9+b7"),
        ("~1", "1.10.0"),
        ("^1", "1.10.0"),
        ("^0.2.3", "0.2.9"),
        ("^0.0.3", "0.0.3"),
        ("^0", "0.3.0"),
        ("<=1.2", "1.2.9+b7"),
        (">1.2 <1.10", None),
        ("1.x, !=1.10", "1.2.9+b7"),
        ("0.1 - 1.2", "1.2.9+b7"),
        ("^0.2 || ~v1.0", "v1.0.0"),
        ("=v1.0.0", "v1.0.0"),
        ("*", "v2.0.0"),
        (">=0.0.0-0", "3.0.0-rc.2"),
        (">=2.0.0-0 <2.0.0", "2.0.0-rc.1"),
        (">2", None),
    ],
)
def test_ranges_pick_the_highest_tag(text, highest):
    assert VersionRange(text).highest(TAGS.split()) == highest
