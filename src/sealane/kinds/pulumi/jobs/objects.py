"""Creates, reads and deletes a Job and its Secrets."""

import base64
import contextlib

from sealane.api.model import Json
from sealane.base.errors import SealaneError, TerminalError
from sealane.kinds.pulumi.jobs.messages import REQUEST_FILE
from sealane.kinds.pulumi.jobs.template import CONTAINER, RUN_LABEL, pod_template
from sealane.kinds.pulumi.source import Context
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import EVENTS, PODS, SECRETS, Resource

JOBS = Resource("batch/v1", "Job", "jobs")
STACK_ANNOTATION = "sealane.dev/stack"
_PIECES_ANNOTATION = "sealane.dev/source-pieces"
_KEPT_SECONDS = 7 * 24 * 3600
"""How long a finished Job, and so its result, is kept while the operator is down."""
_MAX_LOG_BYTES = 16 * 1024**2


def job_name(run_id: str) -> str:
    """The name is also the pod's host name, so it cannot contain a dot."""
    return run_id.replace(".", "-")[-63:].lstrip("-")


def _secret_names(job: str, pieces: int) -> dict[str, str]:
    """Map file names to Secret names. The request is created last, so if it exists, they all do."""
    files = [*(f"source-{number:02}" for number in range(pieces)), REQUEST_FILE]
    return {file: f"{job}-{file}" for file in files}


async def create(ctx: Context, name: str, image: str, request: bytes, source: list[bytes]) -> None:
    """Create the Job first, so that every Secret has an owner. Its pod waits for the Secrets."""
    client, namespace = ctx.mgr.client, ctx.key.namespace
    secrets = _secret_names(name, len(source))
    labels = {RUN_LABEL: name, "app.kubernetes.io/managed-by": "sealane"}
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": labels,
        "annotations": {STACK_ANNOTATION: ctx.key.name, _PIECES_ANNOTATION: str(len(source))},
        # If the Stack owned its destroy Job, a foreground deletion would garbage-collect that Job.
        "ownerReferences": [] if ctx.deleting else [_owner(ctx.obj)],
    }
    spec = {
        "backoffLimit": 0,
        "podReplacementPolicy": "Failed",
        "ttlSecondsAfterFinished": _KEPT_SECONDS,
        "template": pod_template(ctx.spec, image, name, list(secrets.values())),
    }
    wanted = {"apiVersion": JOBS.api_version, "kind": JOBS.kind, "metadata": metadata, "spec": spec}
    try:
        job = await client.create(JOBS, wanted, params={"fieldValidation": "Strict"})
    except ApiError as error:
        if error.code in (400, 422):
            raise TerminalError(f"spec.workspaceTemplate: {error.message}") from None
        raise
    for (file, secret), data in zip(secrets.items(), [*source, request], strict=True):
        own = {"name": secret, "namespace": namespace, "ownerReferences": [_owner(job)]}
        body = {"type": RUN_LABEL, "data": {file: base64.b64encode(data).decode()}}
        await client.create(
            SECRETS, body | {"metadata": own | {"labels": labels}, "immutable": True}
        )


async def has_request(client: KubeClient, namespace: str, name: str) -> bool:
    return bool(await client.find(SECRETS, namespace, _secret_names(name, 0)[REQUEST_FILE]))


async def delete(client: KubeClient, namespace: str, name: str) -> None:
    """Delete the Job and its Secrets. A running pod gets SIGTERM and its grace period."""
    job = await client.find(JOBS, namespace, name)
    if not job or job["metadata"].get("labels", {}).get(RUN_LABEL) != name:
        return
    with contextlib.suppress(NotFound):
        await client.delete(JOBS, namespace, name, uid=job["metadata"]["uid"])
    pieces = job["metadata"].get("annotations", {}).get(_PIECES_ANNOTATION, "")
    count = int(pieces) if pieces.isdecimal() and len(pieces) < 3 else 0
    for secret in _secret_names(name, count).values():
        found = await client.find(SECRETS, namespace, secret)
        if found and found.get("type") == RUN_LABEL:
            with contextlib.suppress(NotFound):
                await client.delete(SECRETS, namespace, secret, uid=found["metadata"]["uid"])


async def find_pod(client: KubeClient, namespace: str, name: str) -> Json | None:
    pods = await client.list(PODS, namespace, selector=f"{RUN_LABEL}={name}")
    return min(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)


async def read_log(client: KubeClient, pod: Json) -> bytes:
    path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")
    params = {"container": CONTAINER, "limitBytes": str(_MAX_LOG_BYTES)}
    return await client.view(timeout=15).read(path, params)


async def last_warning(client: KubeClient, obj: Json) -> str:
    """Return the last warning event, if we may read it. Only events show a failed pod or mount."""
    metadata = obj["metadata"]
    about = {"fieldSelector": f"involvedObject.uid={metadata['uid']},type=Warning"}
    with contextlib.suppress(SealaneError):
        found = await client.request("GET", EVENTS.path(metadata["namespace"]), params=about)
        return str(found["items"][-1].get("message", "")) if found.get("items") else ""
    return ""


def _owner(obj: Json) -> Json:
    named = {field: obj["metadata"][field] for field in ("name", "uid")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **named}
