import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
import pytest_asyncio
import yaml

from sealane.base.errors import TerminalError, TransientError
from sealane.local import controlplane
from sealane.local.controlplane import ControlPlane
from sealane.tools.toolbox import Toolbox

pytestmark = [pytest.mark.server, pytest.mark.asyncio(loop_scope="module")]

RUN_UNTIL_KILLED = """
import asyncio, json, pathlib, sys
from sealane.local.controlplane import ControlPlane, Toolbox
async def main():
    async with ControlPlane(pathlib.Path(sys.argv[1]), Toolbox()) as plane:
        print(json.dumps(plane.pids), flush=True)
        await plane.failed()
asyncio.run(main())
"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plane(tmp_path_factory):
    # Far longer than a unix socket's path may be, and awkward for a command line.
    directory = tmp_path_factory.mktemp("plane") / ("déep, with spaces " * 8) / "data"
    async with ControlPlane(directory, Toolbox(), workloads=True) as plane:
        yield plane


async def kubectl(kubeconfig, *args, stdin=""):
    cache = f"--cache-dir={kubeconfig.parent / 'cache'}"
    argv = [await Toolbox().path("kubectl"), f"--kubeconfig={kubeconfig}", cache, *args]
    done = await asyncio.to_thread(
        subprocess.run, argv, input=stdin, capture_output=True, text=True, timeout=120
    )
    return (done.stdout or done.stderr).strip()


def server(kubeconfig):
    return yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]


def port(kubeconfig):
    return int(server(kubeconfig).rpartition(":")[2])


@contextlib.asynccontextmanager
async def get(plane, path, *, admin=False, token=None):
    context = ssl.create_default_context(cafile=plane.data_dir / "pki/ca.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if admin:
        context.load_cert_chain(plane.data_dir / "pki/admin.pem")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        aiohttp.ClientSession(server(plane.kubeconfig), headers=headers) as session,
        session.get(path, ssl=context) as response,
    ):
        yield response


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def listeners(pid):
    """The TCP addresses that a process listens on, as the kernel spells them."""
    own = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(str(descriptor.readlink()))
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


async def test_dependents_and_namespaces_are_collected(plane):
    config = plane.kubeconfig
    await kubectl(config, "create", "namespace", "gone")
    uid = await kubectl(config, "create", "configmap", "owner", "-ojsonpath={.metadata.uid}")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}
    metadata = {"name": "dependent", "ownerReferences": [owner]}
    dependent = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    assert "created" in await kubectl(config, "create", "-f-", stdin=dependent)
    await kubectl(config, "delete", "namespace/gone", "configmap/owner")
    await kubectl(config, "wait", "--for=delete", "configmap/dependent")
    assert await kubectl(config, "get", "configmaps", "-oname") == ""
    assert "NotFound" in await kubectl(config, "get", "namespace/gone")


async def test_the_only_port_is_the_api_servers_on_loopback(plane):
    assert {name: listeners(pid) for name, pid in plane.pids.items()} == {
        "etcd": [],
        "kube-apiserver": [f"0100007F:{port(plane.kubeconfig):04X}"],
        "kube-controller-manager": [],
        "kube-scheduler": [],
    }


async def test_other_local_users_have_no_way_in(plane):
    for path in ("/version", "/api/v1/secrets"):
        async with get(plane, path) as response:
            assert response.status == 401
    assert stat.S_IMODE(plane.data_dir.stat().st_mode) == 0o700
    assert (plane.data_dir / "etcd-client:0").is_socket()
    for path in (plane.kubeconfig, *(plane.data_dir / "pki").iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_secrets_are_encrypted_at_rest(plane):
    await kubectl(
        plane.kubeconfig, "create", "secret", "generic", "s", "--from-literal=k=hush-1234"
    )
    await kubectl(plane.kubeconfig, "annotate", "namespace", "default", "note=plain-1234")
    files = [path for path in plane.data_dir.rglob("*") if path.is_file()]
    assert any(b"plain-1234" in path.read_bytes() for path in files)
    assert not any(b"hush-1234" in path.read_bytes() for path in files)


async def test_tokens_and_impersonation_get_what_rbac_grants(plane):
    config, account = plane.kubeconfig, "--as=system:serviceaccount:default:default"
    await kubectl(config, "wait", "--for=create", "serviceaccount/default")
    token = await kubectl(config, "create", "token", "default")
    assert await kubectl(config, "auth", "can-i", "list", "configmaps", account) == "no"
    # `view` has rules only once they are aggregated.
    await kubectl(config, "wait", "--for=jsonpath={.rules[0]}", "clusterrole/view")
    binding = ("rolebinding", "view", "--clusterrole=view", "--serviceaccount=default:default")
    await kubectl(config, "create", *binding)
    assert await kubectl(config, "auth", "can-i", "list", "configmaps", account) == "yes"
    for kind, status in (("configmaps", 200), ("secrets", 403)):
        async with get(plane, f"/api/v1/namespaces/default/{kind}", token=token) as response:
            assert response.status == status


async def test_a_second_start_is_refused_and_disturbs_nothing(plane):
    before = plane.kubeconfig.read_bytes()
    second = ControlPlane(plane.data_dir, Toolbox())
    with pytest.raises(TerminalError, match=rf"already running there \(process {os.getpid()}\)"):
        await second.start()
    await second.stop()
    assert plane.kubeconfig.read_bytes() == before
    assert await kubectl(plane.kubeconfig, "get", "--raw=/readyz") == "ok"


async def test_restarting_the_api_server_keeps_the_port_and_is_no_failure(plane):
    before, failed = plane.pids["kube-apiserver"], asyncio.create_task(plane.failed())
    await plane.restart_apiserver()
    assert not alive(before)
    assert await kubectl(plane.kubeconfig, "get", "--raw=/readyz") == "ok"
    assert failed.cancel()


async def test_kill_9_leaves_no_child_and_loses_nothing(tmp_path):
    data, copy = tmp_path / "data", tmp_path / "copy"
    argv = [sys.executable, "-c", RUN_UNTIL_KILLED, data]
    parent = await asyncio.create_subprocess_exec(*argv, stdout=subprocess.PIPE)
    try:
        pids = json.loads(await parent.stdout.readline())
        shutil.copy(data / "kubeconfig", copy)
        await kubectl(copy, "create", "secret", "generic", "kept", "--from-literal=k=v")
    finally:
        parent.kill()
        await parent.wait()
    assert len(pids) == 3
    async with asyncio.timeout(60):
        while any(map(alive, pids.values())):
            await asyncio.sleep(0.02)

    async with ControlPlane(data, Toolbox(), controller_manager=False) as plane:
        assert await kubectl(copy, "get", "secret/kept", "-ojsonpath={.data.k}") == "dg=="
        pids = plane.pids
        async with get(plane, "/api/v1/secrets?watch=1", admin=True) as watch:
            assert b"kept" in await watch.content.readline()
            await plane.stop()
        assert not any(map(alive, pids.values()))


async def test_a_port_lost_to_another_program_is_replaced_and_an_exit_is_reported(
    tmp_path, monkeypatch
):
    free_ports = controlplane._free_ports
    with socket.create_server(("127.0.0.1", 0)) as rival:
        taken = rival.getsockname()[1]
        (tmp_path / "port").write_text(str(taken))
        assert taken not in free_ports(tmp_path / "port", 4)
        monkeypatch.setattr(
            controlplane, "_free_ports", lambda path, count: [taken, *free_ports(path, count)]
        )
        async with ControlPlane(tmp_path / "data", Toolbox(), controller_manager=False) as plane:
            assert port(plane.kubeconfig) != taken
            os.kill(plane.pids["etcd"], signal.SIGKILL)
            failure = await plane.failed()
    assert failure.message.startswith("etcd ended with signal 9")
    assert "logs/etcd.log" in failure.message


def with_apiserver(tmp_path, body):
    program = tmp_path / "kube-apiserver"
    program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo v1.34.0 && exit\n{body}\n')
    program.chmod(0o755)
    toolbox = Toolbox(env=os.environ | {"PATH": str(tmp_path)})
    return ControlPlane(tmp_path / "data", toolbox, controller_manager=False)


async def test_a_failed_start_gives_the_cause_and_frees_the_directory(tmp_path):
    plane = with_apiserver(tmp_path, "echo 'Error: out of cheese'; echo bye; exit 3")
    for _ in range(2):
        with pytest.raises(TransientError, match="apiserver ended with code 3: Error: out of chee"):
            await plane.start()
        assert plane.pids == {}


async def test_a_cancelled_start_leaves_no_child_and_logs_stay_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(controlplane, "MAX_LOG_BYTES", 8000)
    monkeypatch.setattr(controlplane, "LOG_CHECK_INTERVAL", 0.02)
    plane = with_apiserver(tmp_path, "seq 20000 > more; cat more; exec sleep 600")
    starting, log = asyncio.create_task(plane.start()), tmp_path / "data/logs/kube-apiserver.log"
    async with asyncio.timeout(60):
        while not (log.exists() and re.fullmatch(r"[\d\n]{1,2000}\n20000\n", log.read_text())):
            await asyncio.sleep(0.02)
    pids = plane.pids
    starting.cancel()
    await asyncio.wait([starting])
    assert len(pids) == 2
    assert not any(map(alive, pids.values()))
