"""Reads the end of a hook's log."""

import asyncio
from typing import NamedTuple

from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.redaction import Redactor
from sealane.kube.client import KubeClient
from sealane.kube.resources import PODS

_SECONDS = 5
_READ = {"tailLines": "200", "limitBytes": str(1024**2)}
_LINES_SHOWN, _CHARACTERS_SHOWN = 20, 1000


class Container(NamedTuple):
    """One execution of a container. A greater one is more likely to explain a failure."""

    failed: bool
    pod_created: str
    restarts: int
    namespace: str
    pod: str
    name: str
    previous: bool = False
    """It has been restarted since."""
    exit_code: int = 0


def containers(pod: Json) -> list[Container]:
    """Return the containers that have started, or else the first one."""
    metadata, status = pod["metadata"], pod.get("status") or {}
    created, where = metadata["creationTimestamp"], (metadata["namespace"], metadata["name"])
    found = []
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state, last = each.get("state") or {}, (each.get("lastState") or {}).get("terminated")
        ended, restarts = state.get("terminated") or last, each.get("restartCount", 0)
        if ended or "running" in state:
            code, previous = (ended or {}).get("exitCode", 0), bool(last and ended is last)
            found.append(
                Container(bool(code), created, restarts, *where, each["name"], previous, code)
            )
    return found or [Container(False, created, 0, *where, pod["spec"]["containers"][0]["name"])]


def most_telling(pods: list[Json]) -> Container | None:
    """Return the newest container that failed, or else the last one that started."""
    started = [each for pod in pods for each in reversed(containers(pod))]
    return max(started, key=lambda each: each[:3], default=None)


async def read(client: KubeClient, container: Container, redactor: Redactor) -> str:
    """Return the last lines of a container's log, redacted."""
    params = _READ | {"container": container.name, "previous": str(container.previous).lower()}
    try:
        async with asyncio.timeout(_SECONDS):
            raw = await client.read(PODS.path(container.namespace, container.pod, "log"), params)
    except TimeoutError:
        raise SealaneError(f"its node did not answer in {_SECONDS}s") from None
    return redactor.redact(raw.decode(errors="replace")).strip()


async def describe(client: KubeClient, container: Container, redactor: Redactor) -> str:
    """Return a clause for an error: the end of the container's log, or why there is none."""
    code = f", exit code {container.exit_code}" if container.failed else ""
    subject = f"the log of pod {container.pod} (container {container.name}{code})"
    try:
        text = await read(client, container, redactor)
    except SealaneError as error:
        return f"{subject} cannot be read: {error}"
    end = "\n".join(text.splitlines()[-_LINES_SHOWN:])[-_CHARACTERS_SHOWN:]
    return f"{subject} ends:\n{end}" if end else f"{subject} is empty"
