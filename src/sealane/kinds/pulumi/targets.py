"""Tracks which Pulumi stack is a Stack's own, which one it is moving to, and which it has left.

A stack becomes the object's own only once a run has found it empty and written to it, or has taken
it over in full. Until then it is in `status.newTarget`, which no destroy ever uses.
"""

from collections.abc import Callable
from urllib.parse import parse_qsl

from sealane.api.deployable import LeftBehind
from sealane.base.key import Key
from sealane.kinds.pulumi import backend as backends
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.model import LeftStack, NewTarget, ProjectInfo, StackTarget
from sealane.kinds.pulumi.run_spec import RunResult, RunSpec
from sealane.kinds.pulumi.source import Context
from sealane.kinds.pulumi.status import ran_upstream
from sealane.reconciler import left_behind
from sealane.reconciler.changes import Change

# These options of a backend's URL choose the store. The others say only how to reach it.
_LOCATING_OPTIONS = ("endpoint", "storage_account", "domain", "table", "prefix")


class Targets:
    def __init__(self, backend_hash: Callable[[str], str]) -> None:
        self._hash = backend_hash

    def of(self, ctx: Context, backend: str, project: str) -> StackTarget:
        target = StackTarget(project=project, stack=ctx.spec.stack)
        if ctx.reader.redactor.reveals(backend):
            target.backend_hash = self._hash(backend)
            target.location_hash = self._hash(location(backend))
        else:
            target.backend = backend
        return target

    def is_in(self, target: StackTarget, backend: str) -> bool:
        """Whether this URL names the target's backend."""
        return self._location(target) in (self._hash(location(backend)), self._hash(backend))

    def same(self, one: StackTarget | None, other: StackTarget | None) -> bool:
        """Whether both name one stack, however they spell it."""
        if not (one and other and _same_name(one, other)):
            return False
        if len({_organization(one), _organization(other)} - {""}) > 1:
            return False
        if (one.backend, one.backend_hash) == (other.backend, other.backend_hash):
            return True
        return self._location(one) == self._location(other)

    def is_own(self, ctx: Context, target: StackTarget) -> bool:
        """Whether this object, or the Pulumi operator for it, has deployed to the stack."""
        deployed = self.same(ctx.status.target, target) and not ctx.status.target_empty
        return deployed or ran_upstream(ctx) or bool(self._entry(ctx, target))

    def is_occupied(self, ctx: Context, target: StackTarget) -> bool:
        """Whether a run found someone else's resources in the stack, and has not taken it over."""
        new = ctx.status.new_target
        return bool(new and new.found == "Occupied" and self.same(new.target, target))

    def holder(self, ctx: Context, target: StackTarget) -> Key | None:
        """Return another Stack, not itself being deleted, whose target this is."""
        for key, obj in ctx.mgr.cache.all(STACK.kind).items():
            if key == ctx.key or obj["metadata"].get("deletionTimestamp"):
                continue
            if backends.is_relative(target.backend) and key.namespace != ctx.key.namespace:
                continue  # Each namespace has its own folder for such backends.
            status = obj.get("status") or {}
            named = (status.get("target"), (status.get("newTarget") or {}).get("target"))
            if any(each and self.same(StackTarget.model_validate(each), target) for each in named):
                return key
        return None

    def moves(self, ctx: Context, target: StackTarget) -> list[Change]:
        """Return the plan's entry for the stack that a run on `target` would leave, if any."""
        old = self._left_by(ctx, target)
        return [left_behind.move(describe(old), describe(target))] if old else []

    def record_start(self, ctx: Context, run_spec: RunSpec) -> None:
        target = run_spec.target
        project = ProjectInfo(name=target.project, runtime=run_spec.runtime)
        if not run_spec.unclaimed:
            self._switch(ctx, target, project)
        else:
            occupied = self.is_occupied(ctx, target)
            ctx.status.new_target = NewTarget(
                target=target, project_info=project, found="Occupied" if occupied else "Unchecked"
            )

    def record_end(self, ctx: Context, result: RunResult | None, *, succeeded: bool) -> None:
        """Make the new target the object's own, if the run has made it so."""
        status = ctx.status
        if not (new := status.new_target):
            return
        if new.found == "Occupied":
            # After a failure the take-over is planned again, so the guard must stay.
            if succeeded:
                self._switch(ctx, new.target, new.project_info, occupied=True)
        elif succeeded or (new.found == "Empty" and (result is None or result.wrote)):
            self._switch(ctx, new.target, new.project_info)
        elif result and result.reached and (status.target is None or status.target_empty):
            # Nothing is deployed, but a destroy must remove the stack that the run created.
            self._switch(ctx, new.target, new.project_info)
            status.target_empty = True
        else:
            status.new_target = None

    def _switch(
        self, ctx: Context, target: StackTarget, project: ProjectInfo, *, occupied: bool = False
    ) -> None:
        status = ctx.status
        if entry := self._entry(ctx, target):
            status.left_behind = [each for each in status.left_behind if each.id != entry.id]
        if old := self._left_by(ctx, target):
            record = LeftStack(
                target=old,
                runtime=(status.project_info or project).runtime,
                # The names say nothing, since people also copy a state to rename it.
                copied=occupied or bool(entry and LeftStack.model_validate(entry.record).copied),
            )
            left_behind.add(ctx, old.dump(), describe(old), record.dump())
        status.target, status.project_info = target, project
        status.new_target, status.target_empty = None, False

    def _left_by(self, ctx: Context, target: StackTarget) -> StackTarget | None:
        old = ctx.status.target
        return None if ctx.status.target_empty or self.same(old, target) else old

    def _entry(self, ctx: Context, target: StackTarget) -> LeftBehind | None:
        for entry in ctx.status.left_behind:
            if self.same(LeftStack.model_validate(entry.record).target, target):
                return entry
        return None

    def _location(self, target: StackTarget) -> str:
        if target.backend:
            return self._hash(location(target.backend))
        return target.location_hash or target.backend_hash


def location(backend: str) -> str:
    """Return a backend's URL without its credentials and other parts that do not locate it."""
    address, _, query = backend.partition("?")
    scheme, _, rest = address.replace("//app.pulumi.com", "//api.pulumi.com").partition("://")
    if folder := backends.folder_of(backend):
        rest = str(folder)
    else:
        host, _, path = rest.partition("/")
        rest = f"{host.rpartition('@')[2]}/{path}".rstrip("/")
    options = sorted(f"{name}={v}" for name, v in parse_qsl(query) if name in _LOCATING_OPTIONS)
    return f"{scheme}://{rest}?{'&'.join(options)}"


def describe(target: StackTarget) -> str:
    where = target.backend or "a backend whose URL is secret"
    return f"Pulumi stack {target.stack} of project {target.project} in {where}"


def _same_name(one: StackTarget, other: StackTarget) -> bool:
    names = [(each.project, backends.short_name(each.stack)) for each in (one, other)]
    return names[0] == names[1]


def _organization(target: StackTarget) -> str:
    """Return "" if the stack's name leaves the organisation to the backend's default."""
    return target.stack.partition("/")[0] if "/" in target.stack else ""
