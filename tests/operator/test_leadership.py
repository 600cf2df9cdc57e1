"""Operators that elect a leader, among themselves and with the Pulumi operator."""

import asyncio
import contextlib
import json
import signal
import subprocess

import aiohttp
import pytest

from sealane.base.ratelimit import RateLimit
from sealane.kube import yaml
from sealane.operator.main import Operator
from sealane.operator.settings import Settings
from sealane.runtime.lease import LEASES
from sealane.tools.toolbox import Toolbox
from tests.cli.commands import SEALANE, environment
from tests.support.api_proxy import running
from tests.support.endpoints import free_addresses, get
from tests.support.pulumi import Gate, files_project, yaml_project
from tests.support.waiting import until

V1_LOCK, V2_LOCK = "pulumi-kubernetes-operator-lock", "operator.pulumi.com"
FLUX_LOCK = "cfn-flux-controller-leader-election"
FLUX_ARGS = ["--watch-all-namespaces", "--enable-leader-election", "--requeue-dependency=5s"]
V1_ARGS = ["--zap-level=error", "--zap-time-encoding=iso8601", "--zap-time-encoding=iso8601"]
V2_ARGS = [
    *("/manager", "--leader-elect", "--metrics-secure=false", "--program-fs-adv-addr=pulumi:80"),
    *("--zap-log-level=info", "--zap-encoder=json", "--zap-time-encoding=iso8601"),
]


class Process:
    """`sealane operator`, whose own namespace is the test's."""

    def __init__(self, world, arguments):
        self.address = free_addresses(1)[0]
        self._log = world.dir / f"{self.address}.log"
        kubeconfig = world.dir / f"{self.address}.kubeconfig"
        config = yaml.load(world.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = world.namespace
        kubeconfig.write_text(json.dumps(config))
        flags = [f"--kubeconfig={kubeconfig}", f"--cache-dir={world.dir / 'cache'}"]
        flags += [f"--health-probe-bind-address={self.address}", "--metrics-bind-address=0"]
        env = {"WATCH_NAMESPACE": world.namespace, "LEADER_ELECTION_RETRY_PERIOD": "200ms"}
        with self._log.open("w") as log:
            self.child = subprocess.Popen(
                [*SEALANE, "operator", *arguments, *flags],
                env=environment(world.dir, PATH=world.env["PATH"], POD_SA_NAME="pulumi", **env),
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    async def says(self, text):
        async def answer():
            assert self.child.poll() is None, self.log
            with contextlib.suppress(aiohttp.ClientConnectorError):
                status, body = await get(self.address, "/readyz")
                return body.startswith(text) and status

        return await until(answer, describe=lambda: self.log)

    async def ended(self):
        return await asyncio.to_thread(self.child.wait, 60)


@pytest.fixture
def launch(world):
    started = []

    def launch(*arguments):
        started.append(Process(world, arguments))
        return started[-1]

    yield launch
    for process in started:
        process.child.kill()
        process.child.wait()


async def give(world, name, holder):
    head = {"apiVersion": LEASES.api_version, "kind": "Lease", "metadata": {"name": name}}
    await world.apply(head | {"spec": {"holderIdentity": holder, "leaseDurationSeconds": 600}})


async def holders(world):
    leases = await world.client.list(LEASES, world.namespace)
    return {lease["metadata"]["name"]: lease["spec"]["holderIdentity"] for lease in leases}


@pytest.mark.parametrize(
    ("lock", "arguments", "idle"),
    [
        (V1_LOCK, [*V1_ARGS, "--leader-elect"], {"--zap-time-encoding"}),
        (FLUX_LOCK, FLUX_ARGS, {"--requeue-dependency"}),
        (V2_LOCK, V2_ARGS, {"--zap-time-encoding", "--metrics-secure", "--program-fs-adv-addr"}),
    ],
)
async def test_with_upstreams_arguments_it_stands_by_until_upstream_lets_go(
    world, stacks, launch, lock, arguments, idle
):
    await give(world, lock, "upstream")
    created = await world.apply(stacks.stack(suspend=True))
    process = launch(*arguments)
    assert await process.says(f"standing by: Lease {world.namespace}/{lock} is held by") == 200
    assert await get(process.address, "/healthz") == (200, "ok\n")
    assert await world.get("stack/app") == created
    await give(world, lock, "")
    await process.says("ok")
    held = await holders(world)
    assert held[V1_LOCK] == held[V2_LOCK] == held[FLUX_LOCK] != ""
    process.child.send_signal(signal.SIGTERM)
    assert await process.ended() == 0
    assert await holders(world) == dict.fromkeys(
        (V1_LOCK, V2_LOCK, FLUX_LOCK, "sealane-leader"), ""
    )
    messages = [json.loads(line)["msg"] for line in process.log.splitlines()]
    named = [message.split()[0] for message in messages if "has no effect" in message]
    assert sorted(named) == sorted(idle | {"POD_SA_NAME"})


async def test_a_standby_that_may_not_take_the_leases_is_not_ready(world):
    settings = Settings(namespace=world.namespace, leader_elect=True, health_address="0")
    operator = Operator(settings, world.client.view(user="nobody"), Toolbox())
    async with running(operator.run()):
        await until(lambda: "cannot take the Leases" in operator._ready()[1])
        assert not operator._ready()[0]


async def test_a_leader_may_keep_its_leases_and_they_are_spared_the_rate_limit(world, monkeypatch):
    turns = []

    async def wait(_):
        turns.append(await holders(world))

    monkeypatch.setattr(RateLimit, "wait", wait)
    await world.start(leader_elect=True, release_leases=False, kube_api_qps=1)
    await world.stop()
    held = await holders(world)
    assert turns[0] == held and len(held) == 4 and all(held.values())


async def test_a_draining_leader_keeps_the_lead_until_its_run_is_saved(world, stacks, launch):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack())
    leader = launch("--leader-elect")
    await gate.reached()
    leader.child.send_signal(signal.SIGTERM)
    standby = launch("--leader-elect")
    assert await leader.says("stopping") == 503
    await standby.says("standing by")
    gate.open()
    assert await leader.ended() == 0
    await standby.says("ok")
    assert (await world.ready("stack/app"))["status"]["runCount"] == 1


async def test_a_leader_that_loses_its_lease_interrupts_its_run_starts_no_other_and_fails(
    world, stacks, launch
):
    stacks.repo.commit(files_project())
    (hold := stacks.folder / "hold-create").touch()
    await world.apply(stacks.files_stack({"a": "1"}))
    leader = launch("--leader-elect", "--stack-workers=1")
    await until(stacks.journal)
    await world.apply(stacks.files_stack({"b": "1"}, "queued"))
    await give(world, V2_LOCK, "another")
    await leader.says("stopping")
    await asyncio.sleep(1)  # There is no way to observe that Pulumi has received its signal.
    hold.unlink()
    assert await leader.ended() == 1
    assert "is held by another" in leader.log.splitlines()[-1]
    assert (await world.get("stack/app"))["status"]["history"][0]["result"] == "Failed"
    assert "runCount" not in (await world.get("stack/queued")).get("status", {})
    assert stacks.locks() == []
