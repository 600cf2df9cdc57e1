"""Hook Jobs for tests. No Job controller runs, so a test ends a Job by writing its status."""

from sealane.api.view import View
from sealane.kube.resources import Resource
from tests.support.manifests import manifest
from tests.support.waiting import until

JOBS = Resource("batch/v1", "Job", "jobs")
_TIME = "2024-01-01T00:00:00Z"


def job(name, annotations=None, namespace=None, image="example/app", **spec):
    """A name that ends in a dash is a `generateName`."""
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}
    made = manifest("Job", name, "batch/v1", annotations, namespace, spec=spec)
    spec["template"] = {"spec": pod}
    if name.endswith("-"):
        made["metadata"]["generateName"] = made["metadata"].pop("name")
    return made


async def running_job(world, prefix, namespace=None):
    """Waits for an unfinished Job whose name starts with `prefix`."""

    async def find():
        for each in await world.client.list(JOBS, namespace or world.namespace):
            ended = any(map(View(each).true_condition, ("Complete", "Failed")))
            if each["metadata"]["name"].startswith(prefix) and not ended:
                return each
        return None

    return await until(find, timeout=60, describe=lambda: f"for Job {prefix}")


async def end_job(world, live, *, fails=False):
    if fails:
        why = {"reason": "BackoffLimitExceeded", "message": "too many failures"}
        conditions = [{"type": t, "status": "True", **why} for t in ("FailureTarget", "Failed")]
        status = {"conditions": conditions, "failed": 1}
    else:
        conditions = [{"type": t, "status": "True"} for t in ("SuccessCriteriaMet", "Complete")]
        status = {"conditions": conditions, "succeeded": 1, "completionTime": _TIME}
    where = JOBS, live["metadata"]["namespace"], live["metadata"]["name"]
    patch = {"status": status | {"startTime": _TIME}}
    await world.client.patch(*where, patch, subresource="status")


async def run_job(world, prefix, namespace=None, *, fails=False):
    live = await running_job(world, prefix, namespace)
    await end_job(world, live, fails=fails)
    return live


async def job_names(world, namespace=None):
    listed = await world.client.list(JOBS, namespace or world.namespace)
    return sorted(each["metadata"]["name"] for each in listed)
