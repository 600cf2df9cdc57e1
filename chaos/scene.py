"""The servers of a run, and the objects that no commit changes."""

import asyncio
import contextlib
import os
import shlex
import signal
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from chaos import markers, stateful
from chaos.apps import MEMBERS, SERVERS, STAGES, UPGRADE, chaos_sequence
from chaos.isolation import small_disk
from chaos.plan import Plan
from chaos.replicas import Replicas
from sealane.base.aio import gather_or_cancel
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.local.controlplane import APISERVER, ETCD, ControlPlane
from sealane.operator.crds import install_crds
from sealane.tools.catalog import KUBERNETES, PREVIOUS_KUBERNETES, Package
from sealane.tools.toolbox import Toolbox
from tests.support.aws import FakeAws, fake_aws, running_ministack
from tests.support.fleet import Fleet, stage
from tests.support.git import Repo
from tests.support.git_servers import HttpsServer, https_server
from tests.support.world import World, git_source

_THRIFT = {
    ETCD: "--heartbeat-interval=100 --election-timeout=500",
    APISERVER: "--enable-priority-and-fairness=false",
}


class _ThriftyToolbox(Toolbox):
    """Several runs share a machine, so the control planes trade memory for CPU time."""

    def __init__(self, directory: Path, kubernetes: Package) -> None:
        super().__init__()
        self._directory = directory
        self.kubernetes = kubernetes
        """The release that the API server has at its next start."""

    async def path(self, name: str) -> Path:
        script = self._directory / f"{name}-{self.kubernetes.version}"
        if not script.exists():
            is_server = name == APISERVER
            found = (
                await self.pinned(self.kubernetes) / name if is_server else await super().path(name)
            )
            real = shlex.quote(str(found))
            self._directory.mkdir(parents=True, exist_ok=True)
            script.write_text(
                f'#!/bin/sh\nGOGC=300 GOMAXPROCS=1 exec {real} "$@" {_THRIFT[name]}\n'
            )
            script.chmod(0o755)
        return script


@dataclass
class Scene:
    world: World
    planes: dict[str, ControlPlane]
    clients: dict[str, KubeClient]
    repo: Repo
    git: HttpsServer
    aws: FakeAws
    backend: Path
    disk: Path
    replicas: Replicas
    tools: dict[str, _ThriftyToolbox]
    restarting: defaultdict[str, asyncio.Lock] = field(
        default_factory=lambda: defaultdict(asyncio.Lock)
    )
    """By control plane, so that a fault and an upgrade restart it in turn."""
    hub_returned: float = 0
    """When the hub last came back. Infinite while it is down."""

    def namespace(self, cluster: str) -> str:
        return f"{self.world.namespace}-{cluster}"

    def secrets(self) -> dict[str, str]:
        """The markers, and a line of the key with which the operator logs in to each member."""
        keys = {}
        for name in {*MEMBERS.values()}:
            pem = (self.planes[name].data_dir / "pki/admin.pem").read_text()
            keys[f"the key for {name}"] = pem.partition("PRIVATE KEY-----")[2].split()[1]
        return markers.SECRETS | keys


async def crash(plane: ControlPlane) -> None:
    for pid in plane.pids.values():
        os.kill(pid, signal.SIGKILL)
    await plane.stop()


@contextlib.asynccontextmanager
async def set_scene(directory: Path, plan: Plan) -> AsyncIterator[Scene]:
    backend = directory / "pulumi-state"
    backend.mkdir()
    async with contextlib.AsyncExitStack() as stack:
        planes, clients, tools = {}, {}, {}
        for name in ("hub", *SERVERS):
            kubernetes = PREVIOUS_KUBERNETES if name in SERVERS else KUBERNETES
            tools[name] = _ThriftyToolbox(directory / "bin" / name, kubernetes)
            planes[name] = ControlPlane(directory / name, tools[name], controller_manager=False)
            stack.push_async_callback(planes[name].stop)
        await gather_or_cancel(*(plane.start() for plane in planes.values()))
        for name, plane in planes.items():
            client = KubeClient(load_connection(plane.kubeconfig))
            clients[name] = await stack.enter_async_context(client)
        await install_crds(clients["hub"])
        aws = await stack.enter_async_context(fake_aws(stack.enter_context(running_ministack())))
        git = stack.enter_context(https_server(directory))
        git.users = {"alice": markers.GIT_PASSWORD}
        world = World(clients["hub"], planes["hub"].kubeconfig, directory)
        world.env |= aws.env | {"AWS_SECRET_ACCESS_KEY": markers.AWS_KEY}
        disk = stack.enter_context(small_disk(directory / "disk"))
        replicas = Replicas(world, disk, plan.lease)
        for replica in replicas.all:
            await stack.enter_async_context(replica)
        fleet = Fleet(world)
        scene = Scene(world, planes, clients, fleet.repo, git, aws, backend, disk, replicas, tools)
        await _furnish(scene, fleet, plan.soak)
        yield scene


async def _furnish(scene: Scene, fleet: Fleet, soak: int) -> None:
    world, git = scene.world, scene.git
    await world.open()
    await world.secret("given", TOKEN=markers.TOKEN)
    await world.secret("pulumi", passphrase=markers.PASSPHRASE)
    await world.secret("git", username="alice", password=markers.GIT_PASSWORD, caFile=git.ca)
    for clusters in STAGES:
        for name in clusters:
            member = MEMBERS[name]
            await fleet.join(name, clusters[0], scene.planes[member], scene.clients[member])
    plane, client = scene.planes[stateful.MEMBER], scene.clients[stateful.MEMBER]
    await fleet.join(stateful.CLUSTER, stateful.CLUSTER, plane, client, fleet=stateful.CLUSTER)
    for name in SERVERS:
        await fleet.join(name, name, scene.planes[name], scene.clients[name], fleet=UPGRADE)
    await world.apply(
        git_source(
            git.url(scene.repo.path.name), interval=f"{soak - 2}s", secretRef={"name": "git"}
        ),
        chaos_sequence(*(stage(clusters[0], soakDuration=f"{soak}s") for clusters in STAGES)),
    )
