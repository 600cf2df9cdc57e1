"""Keeps the rendering that a plan was made from, so that the approved run applies that very one.

A chart can render differently each time, as with `randAlphaNum`, `now` and `lookup`. The rendering
holds secrets and must outlast a restart, so it is a Secret beside the object.
"""

import asyncio
import base64
import contextlib
import hashlib
import hmac
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.kinds.helm.inputs import Context
from sealane.kinds.helm.release.storage import decode, encode
from sealane.kube.errors import NotFound
from sealane.kube.resources import SECRETS
from sealane.reconciler.fingerprint import Fingerprints


@dataclass(frozen=True, repr=False)
class Planned:
    release: Json
    inputs: str
    """A hash of the inputs and the requests that it was rendered for."""
    changes: str
    """A hash of the plan's changes."""


class PlannedRendering:
    def __init__(self, ctx: Context, fingerprints: Fingerprints, valid_for: Any) -> None:
        """`valid_for` is the state of the release. A rendering for another state is never read."""
        self._ctx, self._fingerprints, self._valid_for = ctx, fingerprints, valid_for
        self._where = SECRETS, ctx.key.namespace, f"sealane-plan-{ctx.uid}"

    async def read(self) -> Planned | None:
        data = (await self._ctx.mgr.client.find(*self._where) or {}).get("data") or {}
        packed, signature = (base64.b64decode(data.get(key, "")) for key in ("plan", "signature"))
        if not hmac.compare_digest(signature, self._sign(packed)):
            return None
        return Planned(**await in_thread(decode, packed))

    async def write(self, planned: Planned) -> None:
        ctx, (_, namespace, name) = self._ctx, self._where
        packed = await in_thread(encode, vars(planned))
        owner = {key: ctx.obj[key] for key in ("apiVersion", "kind")}
        owner |= {"name": ctx.key.name, "uid": ctx.uid}
        data = {"plan": packed, "signature": self._sign(packed)}
        secret = {
            "metadata": {"name": name, "namespace": namespace, "ownerReferences": [owner]},
            "type": "sealane.dev/planned-release",
            "data": {key: base64.b64encode(value).decode() for key, value in data.items()},
        }
        try:
            await ctx.mgr.client.replace(SECRETS, secret)
        except NotFound:
            await ctx.mgr.client.create(SECRETS, secret)

    async def delete(self) -> None:
        with contextlib.suppress(NotFound):
            await self._ctx.mgr.client.delete(*self._where)

    def _sign(self, packed: bytes) -> bytes:
        """Sign it, so that the right to write Secrets is no way around an approval."""
        content = [self._valid_for, hashlib.sha256(packed).hexdigest()]
        return self._fingerprints.of(self._ctx.uid, content).encode()


async def render_twice(render: Callable[[], Awaitable[Json]]) -> tuple[Json, Json]:
    first = await render()
    await asyncio.sleep(1 - time.time() % 1)  # Let a template's `now` change.
    return first, await render()


def differs_only_by_chance(planned: Json, first: Json, second: Json) -> bool:
    """Return whether `planned` has the sources of two new renderings, and all that they share."""
    if _sources(planned) != _sources(first):
        return False
    texts = [_lines(each) for each in (planned, first, second)]
    return len(set(map(len, texts))) == 1 and all(
        old == one or one != other for old, one, other in zip(*texts, strict=True)
    )


def _sources(release: Json) -> list[Any]:
    """Leave out the chart's other files, because the approval may be committed among them."""
    chart = release.get("chart") or {}
    templates = sorted((each["name"], each.get("data")) for each in chart.get("templates") or ())
    return [chart.get("metadata"), chart.get("values"), templates, release.get("config")]


def _lines(release: Json) -> list[str]:
    hooks = [hook["manifest"] for hook in release.get("hooks") or ()]
    return "\n".join([release.get("manifest") or "", *hooks]).split("\n")
