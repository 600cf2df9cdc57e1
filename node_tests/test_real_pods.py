"""Ready follows real containers, which the tests steer through files that they share with them."""

import pytest

from node_tests.images import BUSYBOX
from node_tests.node import NAME
from sealane.api.view import View
from sealane.clusters.health import STUCK_SECONDS
from sealane.kube.resources import PODS
from tests.support.manifests import Sets, deployment, manifest
from tests.support.waiting import until


@pytest.fixture
def gates(tmp_path):
    (tmp_path / "gates").mkdir()
    return tmp_path / "gates"


def pod(gates, script, **container):
    main = {
        "name": "main",
        "image": BUSYBOX,
        "imagePullPolicy": "Never",
        "command": ["/busybox", "sh", "-c", script],
        "volumeMounts": [{"name": "gates", "mountPath": "/gates"}],
    }
    return {
        "containers": [main | container],
        "volumes": [{"name": "gates", "hostPath": {"path": str(gates)}}],
        # No scheduler runs in these tests.
        "nodeName": NAME,
        "hostNetwork": True,
        "automountServiceAccountToken": False,
    }


def after(gate, command):
    return f"until [ -e /gates/{gate} ]; do /busybox sleep 0.2; done; {command}"


def job(name, pod):
    template = {"spec": pod | {"restartPolicy": "Never"}}
    return manifest("Job", name, "batch/v1", spec={"backoffLimit": 0, "template": template})


async def deploy(world, *objects):
    sets = Sets(world)
    await sets.push(app=objects)
    await sets.start(sets.set(skipAwait=False))
    return sets


async def unready(world, saying):
    def check(obj):
        return not View(obj).ready and saying in View(obj).message

    return View(await world.wait("manifestset/app", check))


async def pods_running(world, count):
    async def running():
        pods = await world.client.list(PODS, world.namespace)
        return [each["status"]["phase"] for each in pods] == ["Running"] * count

    await until(running)


async def test_ready_comes_with_the_pods_and_goes_with_them(world, gates):
    probe = {"exec": {"command": ["/busybox", "test", "-e", "/gates/serve"]}, "periodSeconds": 1}
    server = pod(gates, after("crash", "exit 3"), readinessProbe=probe)
    migration = job("migrate", pod(gates, after("finish", "exit 0")))
    sets = await deploy(world, deployment("api", pod=server), migration)
    await pods_running(world, 2)
    await unready(world, "/api: 0 of 1 replicas available")

    (gates / "serve").touch()
    await world.wait("manifestset/app", lambda obj: "Deployment" not in View(obj).message)
    await unready(world, "/migrate: 0 of 1 pods succeeded")

    (gates / "finish").touch()
    await sets.ready()

    (gates / "crash").touch()
    await unready(world, "/api: 0 of 1 replicas available")
    await world.clock.skip(STUCK_SECONDS)
    crashing = await unready(world, "container main keeps crashing (CrashLoopBackOff, exit code 3)")
    assert "(pod api-" in crashing.message

    (gates / "crash").unlink()
    assert (await sets.ready())["status"]["runCount"] == 1


async def test_a_job_whose_pod_fails_fails_the_set(world, gates):
    await deploy(world, job("migrate", pod(gates, "exit 7")))
    assert (await unready(world, "/migrate: BackoffLimitExceeded")).state == "Failed"
    await world.clock.skip(STUCK_SECONDS)
    await unready(world, "container main ended with exit code 7")
