"""Keeps a deployable's outputs in a ConfigMap and a Secret of its own."""

import base64
import contextlib
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sealane.api.deployable import WrittenOutputs
from sealane.api.model import Json
from sealane.api.view import Phase
from sealane.base.errors import TerminalError, TransientError
from sealane.base.key import Key
from sealane.base.text import some
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.context import AnyContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine, Inputs, Output
from sealane.runtime.conditions import Outcome
from sealane.runtime.events import controlled_by

OWNER_ANNOTATION = "sealane.dev/outputs-of"
MAX_BYTES = 1000 * 1024
_FIELDS = {CONFIG_MAPS: "spec.writeOutputs.configMap", SECRETS: "spec.writeOutputs.secret"}
_LEGAL = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")


def keys_for(names: list[str]) -> dict[str, str]:
    """Map output names to valid keys. An invalid name gets a hash suffix, so its key is stable."""
    keys = {name: name for name in names if _LEGAL.fullmatch(name)}
    for name in sorted(set(names) - keys.keys()):
        stem = re.sub(r"[^_a-zA-Z0-9]", "_", name)[:180]
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
        candidates = (f"{stem}_{digest[:length]}" for length in range(6, 65))
        keys[name] = next(key for key in candidates if key not in keys.values())
    return keys


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


class OutputWriter:
    def __init__(self, deps: ReconcilerDeps, engine: AnyEngine, tasks: BackgroundTasks) -> None:
        self._mgr, self._hash = deps.mgr, deps.fingerprints.of
        self._engine, self._tasks = engine, tasks

    async def write(self, ctx: AnyContext, inputs: Inputs[Any]) -> Outcome | None:
        """Write the outputs, and return None once they are stored. If unchanged, send nothing."""
        wanted, status = ctx.spec.write_outputs, ctx.status
        names = {CONFIG_MAPS: wanted.config_map, SECRETS: wanted.secret} if wanted else {}
        if not (wanted or status.written_outputs):
            return None
        await self.clear(ctx, keep=names)
        if not wanted:
            return None
        outputs = _flag_secrets(ctx, self._engine.outputs(ctx))
        unread = [
            name
            for name, each in outputs.items()
            if each.unread and (wanted.secret or not each.secret)
        ]
        left_out = [] if wanted.secret else [name for name, each in outputs.items() if each.secret]
        fix = "are secret, and so not in the ConfigMap; set spec.writeOutputs.secret"
        ctx.set_condition(
            "OutputsLeftOut", "NoSecret", f"{some(left_out)} {fix}" if left_out else ""
        )
        # Values that status does not hold can change only with a run, so the run count covers them.
        shown = {name: each.value for name, each in outputs.items()}
        basis = [wanted.dump(), shown, status.run_count if unread else 0]
        found = [await ctx.reader.find(r, name) if name else None for r, name in names.items()]
        record = status.written_outputs
        if record and record.digest == self._hash(ctx.uid, [basis, found]):
            return None
        if unread:
            for resource, name in names.items():
                if name:
                    await self._find_own(ctx, resource, name)  # Fail before starting a process.
            read = partial(self._engine.read_outputs, ctx, inputs)
            result = self._tasks.get_or_start(ctx, inputs, "outputs", json.dumps(basis), read)
            if result is None:
                return Outcome.progress(Phase.RUNNING, "reading its outputs")
            if result.error:
                return Outcome.of(result.error)
            hidden = {name for name, each in outputs.items() if each.secret}
            outputs = {n: Output(o.value, o.secret or n in hidden) for n, o in result.value.items()}
            outputs = _flag_secrets(ctx, outputs)
        status.written_outputs = record = WrittenOutputs(**dict(wanted))
        stored = [
            await self._store(ctx, r, name, outputs) if name else None for r, name in names.items()
        ]
        record.digest = self._hash(ctx.uid, [basis, stored])
        ctx.state.task_results.pop("outputs", None)
        return None

    async def clear(self, ctx: AnyContext, keep: Mapping[Resource, str]) -> None:
        if (record := ctx.status.written_outputs) is None:
            return
        client, namespace = self._mgr.client, ctx.key.namespace
        for resource, name in {CONFIG_MAPS: record.config_map, SECRETS: record.secret}.items():
            gone = name and name != keep.get(resource)
            live = await client.find(resource, namespace, name) if gone else None
            if live and _is_ours(live, ctx):
                with contextlib.suppress(NotFound, Conflict):
                    await client.delete(resource, namespace, name, uid=live["metadata"]["uid"])
        if not keep:
            ctx.status.written_outputs = None
            ctx.set_condition("OutputsLeftOut", "", "")
        else:
            record.config_map, record.secret = keep[CONFIG_MAPS], keep[SECRETS]

    async def _store(
        self,
        ctx: AnyContext,
        resource: Resource,
        name: str,
        outputs: Mapping[str, Output],
    ) -> dict[str, str]:
        keys, key = keys_for(list(outputs)), Key(resource.kind, ctx.key.namespace, name)
        data = {
            keys[n]: as_text(o.value)
            for n, o in outputs.items()
            if resource is SECRETS or not o.secret
        }
        raw = {k: text.encode(errors="replace") for k, text in data.items()}
        if sum(len(k) + len(value) for k, value in raw.items()) > MAX_BYTES:
            why = f"the outputs are over the {MAX_BYTES // 1024} KiB that a {resource.kind} holds"
            raise TerminalError(
                f"{_FIELDS[resource]}: {why}; export less", reason="OutputsTooLarge"
            )
        data = {k: value.decode() for k, value in raw.items()}
        body = (
            {k: base64.b64encode(v).decode() for k, v in raw.items()}
            if resource is SECRETS
            else data
        )
        client, live = self._mgr.client, await self._find_own(ctx, resource, name)
        metadata: Json = (
            dict(live["metadata"]) if live else {"name": name, "namespace": key.namespace}
        )
        metadata["annotations"] = (metadata.get("annotations") or {}) | {
            OWNER_ANNOTATION: str(ctx.key)
        }
        metadata["ownerReferences"] = controlled_by(ctx.obj)
        wanted = {"apiVersion": "v1", "kind": resource.kind, "metadata": metadata, "data": body}
        await (client.replace if live else client.create)(resource, wanted)
        # Invalidate the cache now, or a dependent that sees us Ready could read the old values.
        self._mgr.secret_cache.changed(key)
        return data

    async def _find_own(self, ctx: AnyContext, resource: Resource, name: str) -> Json | None:
        live = await self._mgr.client.find(resource, ctx.key.namespace, name)
        if live and not _is_ours(live, ctx):
            why = "exists, and is not this object's; delete it, or use another name"
            raise TransientError(
                f"{_FIELDS[resource]}: {resource.kind}/{name} {why}", reason="OutputsNotOwned"
            )
        return live


def _flag_secrets(ctx: AnyContext, outputs: Mapping[str, Output]) -> dict[str, Output]:
    """Mark an output as secret if it contains a secret input, whatever the engine says."""
    reveals = ctx.reader.redactor.reveals
    return {n: replace(o, secret=o.secret or reveals(o.value)) for n, o in outputs.items()}


def _is_ours(live: Json, ctx: AnyContext) -> bool:
    """Match the owner by name where possible, because a restore from a backup changes UIDs."""
    metadata = live["metadata"]
    if owner := (metadata.get("annotations") or {}).get(OWNER_ANNOTATION):
        return bool(owner == str(ctx.key))
    owners = metadata.get("ownerReferences") or ()
    return any(each["uid"] == ctx.uid and each.get("controller") for each in owners)
