import asyncio
import shutil

import pytest

from sealane.base.errors import TransientError
from sealane.sources.git.remote import Credentials, Remote
from tests.support.git import Repo
from tests.support.git_servers import ssh_key, ssh_server
from tests.support.git_store import Bench, contents

pytestmark = pytest.mark.server


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


@pytest.fixture
def server():
    with ssh_server() as server:
        yield server


@pytest.fixture
def remote(tmp_path, server):
    repo = Repo(tmp_path / "app")
    repo.commit({"a": "1"})

    def make(scope="team", path=repo.path, **fields):
        credentials = Credentials(**{"ssh_key": server.key} | fields)
        return Remote(server.url(path), credentials, scope=scope)

    return make


async def refused(work, words):
    with pytest.raises(TransientError, match=words) as failure:
        await work
    assert failure.value.reason == "GitAuthenticationFailed"


async def test_a_key_with_a_passphrase_logs_in_and_leaves_the_disk(bench, server, remote):
    locked = remote(ssh_key=server.locked_key, ssh_passphrase=server.passphrase)
    assert await bench.read(locked) == {"a": b"1"}
    assert "sesame" not in str(bench.commands)
    assert not any(b"PRIVATE KEY" in data for data in contents(bench.root).values())


async def test_a_key_with_crlf_and_no_final_line_break_logs_in(bench, server, remote):
    assert await bench.head(remote(ssh_key=server.key.strip().replace("\n", "\r\n")))


async def test_authentication_failures_name_their_fix(bench, server, remote, tmp_path):
    await refused(bench.head(remote(ssh_key="")), "needs an SSH key")
    await refused(bench.head(remote(ssh_key="not a key")), "cannot be read")
    await refused(bench.head(remote(ssh_key=ssh_key()[0])), "refused the SSH key")
    await refused(bench.head(remote(ssh_key=server.locked_key)), "passphrase")
    await refused(bench.head(remote(ssh_key=server.locked_key, ssh_passphrase="no")), "passphrase")
    with pytest.raises(TransientError, match="was not found"):
        await bench.head(remote(path=tmp_path / "nope"))


async def test_known_hosts_is_enforced_and_nothing_is_pinned(bench, server, remote):
    given = remote(known_hosts=server.known_hosts)
    assert await bench.head(given)
    elsewhere = server.known_hosts.replace("[127.0.0.1]", "[git.example]")
    await refused(bench.head(remote(known_hosts=elsewhere)), "not in known_hosts")
    server.change_host_key()
    await refused(bench.head(given), "not in known_hosts")
    assert not bench.host_keys.pins


async def test_the_first_host_key_is_pinned_per_scope_beyond_the_cache(bench, server, remote):
    await asyncio.gather(bench.head(remote()), bench.head(remote(username="other")))
    ((place, pinned),) = bench.host_keys.pins.items()
    assert place == ("team", f"[127.0.0.1]:{server.port}")
    assert pinned.split() == server.known_hosts.split()
    shutil.rmtree(bench.root)
    bench.restart()
    server.change_host_key()
    await refused(bench.head(remote()), "pinned on first use")
    assert await bench.head(remote(scope="another team"))
    assert await bench.head(remote(known_hosts=server.known_hosts))
