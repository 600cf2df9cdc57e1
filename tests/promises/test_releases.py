"""What each release stored opens whole, and gives today's operator nothing to do."""

import asyncio
import base64
import gzip
import json
import sys

import pytest

from sealane import __version__
from sealane.api.view import View
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.registry import KINDS, find_kind
from sealane.service.queries.logs import read_logs
from sealane.sources.kept import KEPT_FOR_LABEL
from tests.promises.release import (
    FOLDER,
    NAMESPACE,
    RESOURCES,
    Release,
    by_name,
    layers,
    path_with_source,
    stored,
)
from tests.support.manifests import manifest
from tests.support.plane import running_plane
from tests.support.world import World

RELEASES = [Release(folder) for folder in sorted(FOLDER.iterdir())]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.folder.name)
TWENTY_YEARS = 20 * 365 * 86400
WORK = ("runCount", "history", "run", "failures", "inventory", "outputs", "rolloutCount", "state")


def content(obj):
    return {key: value for key, value in obj.items() if key != "metadata"}


def doings(objects, plan="id"):
    """Return the fields that a run, a new plan, or a step of a rollout would change."""

    def of(obj):
        status = obj.get("status", {})
        return {name: status.get(name) for name in WORK} | {
            "spec": obj.get("spec"),
            "data": obj.get("data"),
            "runs": obj.get("runs"),
            "summary": status and View(obj).state,
            "fingerprint": status.get("applied", {}).get("fingerprint"),
            "plan": status.get("plan", {}).get(plan),
        }

    return {name: of(obj) for name, obj in objects.items()}


def migrated(objects):
    """Return the objects as today's operator leaves them: a log in a ConfigMap is a RunLog."""
    return by_name(
        {"kind": "RunLog", "metadata": obj["metadata"], "runs": obj["data"]}
        if "sealane.dev/logs-of" in obj["metadata"].get("annotations", {})
        else obj
        for obj in objects.values()
    )


def without_kept(objects):
    """Leave out the revisions that today's operator keeps in the hub for a FleetRelease."""
    return {
        name: obj
        for name, obj in objects.items()
        if KEPT_FOR_LABEL not in obj["metadata"].get("labels", {})
    }


def test_this_release_has_left_an_object_of_every_kind():
    release = Release(FOLDER / __version__)
    assert release in RELEASES, "run python -m tests.promises.make_release"
    assert {obj["kind"] for obj in release.objects().values()} >= {kind.kind for kind in KINDS}


def test_a_path_is_found_even_as_deep_as_helm_would_bury_it():
    buried = base64.b64encode(base64.b64encode(gzip.compress(b"chart: /home/someone/chart")))
    assert any(b"/home/someone" in text for text in layers(b'{"release": "%s"}' % buried))


@each_release
def test_the_models_read_every_field_of_every_object(release):
    for obj in release.objects().values():
        if kind := find_kind(obj["kind"]):
            read = kind.model.model_validate(obj).model_dump(by_alias=True, exclude_unset=True)
            assert fields(read) >= fields(obj)


def fields(value, path=""):
    """Values are left out, since a model may bring one into another shape."""
    if not isinstance(value, dict | list):
        return {path}
    inside = value.items() if isinstance(value, dict) else enumerate(value)
    return {each for key, inner in inside for each in fields(inner, f"{path}.{key}")}


@each_release
@pytest.mark.server
async def test_a_data_directory_and_a_backup_of_its_objects_open_and_start_nothing(
    release, tmp_path, monkeypatch
):
    """Both cases share one test, because each start of a control plane takes seconds."""
    data_dir, objects = tmp_path / "elsewhere", release.objects()
    release.unpack(data_dir)
    source = release.clone(tmp_path / "source")
    monkeypatch.setenv("PATH", path_with_source(source, tmp_path / "bin"))
    async with release.aws() as (aws, refused):
        monkeypatch.setenv("AWS_ENDPOINT_URL", aws)
        await run_up_with_a_newcomer(data_dir)
        with running_plane(data_dir, crds=False, controller_manager=False) as plane:
            async with KubeClient(load_connection(plane.kubeconfig)) as client:
                found = await stored(client)
                assert View(found["ManifestSet/newcomer"]).state == "Ready"
                old = {n: obj for n, obj in without_kept(found).items() if "newcomer" not in n}
                assert doings(old) == doings(migrated(objects))

                await wipe(client, found)
                await restore(client, objects)
                await operate_years_later(
                    World(client, plane.kubeconfig, tmp_path), data_dir, objects
                )
    assert refused == []


async def run_up_with_a_newcomer(data_dir):
    """Run `sealane up` with one new object. Its run shows that the old ones could have run too."""
    spec = {"sourceRef": {"kind": "GitSource", "name": "source"}, "path": "gated"}
    spec["provider"] = {"namespace": "rest"}
    newcomer = manifest("ManifestSet", "newcomer", "sealane.dev/v1", spec=spec)
    expiring = {name: (data_dir / name).read_bytes() for name in ("kubeconfig", "pki/ca.crt")}
    command = ["-m", "sealane", "up", "--once", "--timeout=2m", f"--data-dir={data_dir}", "-f-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(sys.executable, *command, **pipes)
    _, complaint = await process.communicate(json.dumps(newcomer).encode())
    assert "1 plan waiting for approval; the log is" in complaint.decode()
    assert all((data_dir / name).read_bytes() != old for name, old in expiring.items())


async def wipe(client, objects):
    """Delete Sealane's objects, but keep the API server. On a new one, all would run again."""
    for obj in objects.values():
        where = RESOURCES[obj["kind"]], NAMESPACE, obj["metadata"]["name"]
        await client.patch(*where, {"metadata": {"finalizers": None}})
        await client.delete(*where)
    assert await stored(client) == {}


async def restore(client, objects):
    """Restore the objects as a backup tool does. Today's CRDs must keep every field."""
    uids = {}
    for old in sorted(objects.values(), key=lambda obj: "ownerReferences" in obj["metadata"]):
        resource, metadata = RESOURCES[old["kind"]], old["metadata"]
        owners = metadata.get("ownerReferences", [])
        kept = ("name", "namespace", "labels", "annotations", "finalizers")
        fresh = {key: metadata[key] for key in kept if key in metadata}
        fresh["ownerReferences"] = [each | {"uid": uids[each["uid"]]} for each in owners]
        new = await client.create(resource, old | {"metadata": fresh})
        if "status" in old:
            new = await client.replace(resource, new | content(old), subresource="status")
        assert content(new) == content(old)
        uids[metadata["uid"]] = new["metadata"]["uid"]


async def operate_years_later(world, data_dir, objects):
    world.namespace = NAMESPACE
    await world.clock.skip(TWENTY_YEARS)
    await world.start(hub_name="local", state_dir=data_dir / "state")
    try:
        await world.settle()
        # A plan's id fits one object alone, so a restored one gets the same plan under a new id.
        found = without_kept(await stored(world.client))
        assert doings(found, "changes") == doings(migrated(objects), "changes")
        [log] = await read_logs(world.client, found["Stack/greeting"])
        assert "greeting-dev created" in log.text

        # Pulumi finds its state, and the passphrase still opens that.
        await world.request("stack/platform")
        runs = objects["Stack/platform"]["status"]["runCount"]
        await world.wait("stack/platform", lambda obj: obj["status"]["runCount"] > runs)
        stack = await world.ready("stack/platform")
        created = ["created" in run["message"] for run in stack["status"]["history"]]
        assert created == [False, True]
    finally:
        await world.stop(interrupt=True)
