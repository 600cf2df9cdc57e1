"""Resolves a Stack's spec into the inputs of an update or a destroy."""

import contextlib
from collections.abc import Mapping

from sealane.api.deployable import LeftBehind
from sealane.base.errors import SealaneError, TerminalError
from sealane.kinds.pulumi import backend as backends
from sealane.kinds.pulumi import source
from sealane.kinds.pulumi.backend import BACKEND
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.jobs import confinement, first_job, select_runner
from sealane.kinds.pulumi.jobs.select_runner import unsupported_fields
from sealane.kinds.pulumi.jobs.template import account_of, pod_template
from sealane.kinds.pulumi.model import LeftStack, StackTarget
from sealane.kinds.pulumi.project import Projects
from sealane.kinds.pulumi.references import ReferenceResolver
from sealane.kinds.pulumi.run_spec import Code, RunSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kinds.pulumi.source import Context
from sealane.kinds.pulumi.status import ran_upstream
from sealane.kinds.pulumi.targets import Targets, describe
from sealane.reconciler.engine import Inputs
from sealane.reconciler.fingerprint import Fingerprints
from sealane.sources.resolver import SourceResolver


class StackResolver:
    def __init__(
        self,
        sources: SourceResolver,
        targets: Targets,
        fingerprints: Fingerprints,
        settings: PulumiSettings,
    ) -> None:
        self._sources, self._targets, self._settings = sources, targets, settings
        self._fingerprints, self._projects = fingerprints, Projects()

    async def update(self, ctx: Context) -> Inputs[RunSpec]:
        spec, in_job = ctx.spec, select_runner.in_job(ctx.spec, self._settings)
        settings = select_runner.settings_for(spec, self._settings)
        references = ReferenceResolver(ctx.reader, settings)
        if in_job:
            pod_template(spec, settings.job_image, "check", [])
        ctx.set_condition(
            "Unsupported", "FieldsNotInForce", unsupported_fields(spec, in_job=in_job)
        )
        backends.check_stack_name(spec.stack)
        # Resolve these before the source, so that they are cached for a destroy even if the fetch
        # fails.
        env = await references.environment(spec)
        plain, secrets = await references.plain_config(spec), await references.secret_config(spec)
        bypass_cache = ctx.spec_changed or ctx.requested or ctx.state.reconcile_failures > 0
        # The operator does the fetching, so a Stack in a Job may still use its git credentials.
        artifact = await source.fetch(
            ctx.reader, spec, self._sources, self._settings, bypass_cache=bypass_cache
        )
        project = await self._projects.read(artifact.snapshot, *source.project_directory(spec))
        if in_job:
            select_runner.check_own_backend(spec, self._settings, env.values)
        backend = backends.choose_backend(env.values, project.backend, settings)
        self._check_backend(ctx, backend, env.values)
        self._warn_of_ephemeral_state(ctx, backend)
        code = Code(artifact.snapshot, project, project.qualify(plain), project.qualify(secrets))
        target = self._targets.of(ctx, backend, project.name)
        workspace = spec.workspace_template.spec
        pod = in_job and [account_of(spec), workspace.image, workspace.pod_template]
        content = {
            "target": [backend, project.name, spec.stack],
            "project": project.file,
            "files": artifact.snapshot.digest(spec.watch_paths),
            "config": code.config,
            "secrets": code.secrets,
            "env": env.for_fingerprint,
            "environment": spec.environment,
            "secretsProvider": spec.secrets_provider,
            "preview": spec.preview,
            "checksDrift": options.checks_drift(spec),
            "flags": options.update_flags(spec),
            "pod": pod,
        }
        content = {name: value for name, value in content.items() if value}
        unclaimed = not self._targets.is_own(ctx, target)
        moved = in_job and not unclaimed and first_job.has_moved(ctx.status)
        variables = {**env.values, BACKEND: backend}
        return Inputs(
            RunSpec(
                spec,
                target,
                project.runtime,
                variables,
                code,
                unclaimed,
                in_job=in_job,
                must_exist=moved,
            ),
            fingerprint_inputs=first_job.as_applied(ctx, self._fingerprints, content),
            artifact=artifact,
            lock_key=_lock_key(ctx, backend, target),
            resync=source.resync_seconds(spec) if spec.continue_resync_on_commit_match else None,
            plan_inputs=[backend, plain, secrets, env.for_fingerprint, *([pod] if pod else [])],
        )

    async def destroy(self, ctx: Context, *, has_copy: bool) -> Inputs[RunSpec] | None:
        """Resolve a destroy of the recorded target, even if the spec now names another."""
        spec, status = ctx.spec, ctx.status
        if not spec.destroy_on_finalize or spec.preview:
            return None
        if status.target is None and not ran_upstream(ctx):
            return None
        if status.target and (why := self._why_kept(ctx, status.target)):
            ctx.event("NotDestroyed", f"{describe(status.target)} is kept: {why}")
            return None
        settings = select_runner.settings_for(spec, self._settings)
        env = await ReferenceResolver(ctx.reader, settings).environment(spec)
        latest = None
        if options.runs_program(spec):
            latest = (await self.update(ctx)).run_spec
        elif not has_copy:
            # The source supplies a dynamic provider's packages, so use it if it can be read.
            with contextlib.suppress(SealaneError):
                latest = (await self.update(ctx)).run_spec
        target = status.target or await self._upstream_target(ctx, env.values, latest)
        backend = self._recorded_backend(ctx, target, env.values, latest)
        self._check_backend(ctx, backend, env.values)
        code = latest.code if latest and self._targets.same(latest.target, target) else None
        if options.runs_program(spec) and not code:
            raise TerminalError(
                "spec.runProgram: the source no longer describes the recorded stack"
            )
        runtime = code.project.runtime if code else "yaml"
        runtime = status.project_info.runtime if status.project_info else runtime
        variables, in_job = (
            {**env.values, BACKEND: backend},
            select_runner.in_job(spec, self._settings),
        )
        moved = in_job and first_job.has_moved(status)
        run_spec = RunSpec(spec, target, runtime, variables, code, in_job=in_job, must_exist=moved)
        plan_inputs = [target.dump(), env.for_fingerprint]
        content = [*plan_inputs, code and code.snapshot.id]
        return Inputs(
            run_spec, content, lock_key=_lock_key(ctx, backend, target), plan_inputs=plan_inputs
        )

    async def destroy_left_behind(self, ctx: Context, entry: LeftBehind) -> Inputs[RunSpec]:
        """Resolve a destroy of an earlier stack. It works from that stack's state alone."""
        left, spec = LeftStack.model_validate(entry.record), ctx.spec
        if why := self._why_not_left_alone(ctx, left):
            raise TerminalError(f"{entry.description} is not destroyed: {why}")
        settings = select_runner.settings_for(spec, self._settings)
        env = await ReferenceResolver(ctx.reader, settings).environment(spec)
        backend = left.target.backend or backends.choose_backend(env.values, "", settings)
        if not self._targets.is_in(left.target, backend):
            raise TerminalError(
                f"{entry.description} is not destroyed: only a hash of that URL is recorded, and "
                "the spec now gives another; use `pulumi destroy`, and dismiss the entry"
            )
        self._check_backend(ctx, backend, env.values)
        variables = {**env.values, BACKEND: backend}
        in_job = select_runner.in_job(spec, self._settings)
        run_spec = RunSpec(
            options.without_program(spec), left.target, left.runtime, variables, None, in_job=in_job
        )
        content = [left.target.dump(), env.for_fingerprint]
        lock_key = _lock_key(ctx, backend, left.target)
        return Inputs(run_spec, content, lock_key=lock_key, plan_inputs=content)

    def _why_kept(self, ctx: Context, target: StackTarget) -> str:
        if self._targets.is_occupied(ctx, target):
            return "it has resources that this object never took over"
        # With `targets`, several objects share a stack, and each destroys its own part.
        return "" if options.targets(ctx.spec) else self._held_by_another(ctx, target)

    def _why_not_left_alone(self, ctx: Context, left: LeftStack) -> str:
        by_hand = "dismiss the entry, after `pulumi destroy` if that is safe"
        if held := self._held_by_another(ctx, left.target):
            return f"{held}; dismiss the entry"
        if left.copied:
            return f"the present stack may be a copy of its state, with its resources; {by_hand}"
        if options.targets(ctx.spec):
            return f"with spec.targets, only a part of it is this object's; {by_hand}"
        return ""

    def _held_by_another(self, ctx: Context, target: StackTarget) -> str:
        if not (holder := self._targets.holder(ctx, target)):
            return ""
        # The names of another namespace's objects are not this object's to show.
        near = holder.namespace == ctx.key.namespace
        return f"{f'Stack {holder.name}' if near else 'a Stack in another namespace'} deploys to it"

    def _check_backend(self, ctx: Context, backend: str, env: Mapping[str, str]) -> None:
        spec = ctx.spec
        if select_runner.in_job(spec, self._settings):
            select_runner.check_job(spec, self._settings, backend)
            confinement.check_pod(spec, ctx.key.namespace, self._settings)
            if spec.workspace_template.spec.pod_template:
                return  # The pod template may supply the token, so the pod checks.
        backends.check_access_token(backend, env, select_runner.settings_for(spec, self._settings))

    async def _upstream_target(
        self, ctx: Context, env: dict[str, str], latest: RunSpec | None
    ) -> StackTarget:
        """Find the target of a Stack that the Pulumi operator deployed and we have never run."""
        if latest:
            return latest.target
        info, parts = ctx.status.project_info, ctx.spec.stack.split("/")
        project = info.name if info else parts[1] if len(parts) == 3 else None
        settings = select_runner.settings_for(ctx.spec, self._settings)
        if project and (env.get(BACKEND) or settings.env.get(BACKEND)):
            return self._targets.of(ctx, backends.choose_backend(env, "", self._settings), project)
        # Only the project file has the target, so raise the error that keeps us from reading it.
        return (await self.update(ctx)).run_spec.target

    def _recorded_backend(
        self, ctx: Context, target: StackTarget, env: dict[str, str], latest: RunSpec | None
    ) -> str:
        if target.backend:
            return target.backend
        settings = select_runner.settings_for(ctx.spec, self._settings)
        now = latest.env[BACKEND] if latest else backends.choose_backend(env, "", settings)
        if not self._targets.is_in(target, now):
            raise TerminalError(
                "the backend's URL is secret, so only its hash is recorded, and the spec now gives "
                "another; put the old one back, or unset spec.destroyOnFinalize"
                f"{settings.or_process}"
            )
        return now

    def _warn_of_ephemeral_state(self, ctx: Context, backend: str) -> None:
        ephemeral = backends.is_relative(backend) and not self._settings.state_dir
        message = "the backend is a relative folder, so the state is in the operator's cache, and "
        message += "is lost with it; give spec.backend an absolute folder on a volume, or a bucket"
        ctx.set_condition("StateAtRisk", "RelativeBackend", message if ephemeral else "")


def _lock_key(ctx: Context, backend: str, target: StackTarget) -> str:
    """Identify the stack without its organisation and URL options, which have several spellings."""
    place = backend.partition("?")[0].rstrip("/").replace("//app.pulumi.com", "//api.pulumi.com")
    scope = ctx.key.namespace if backends.is_relative(backend) else ""
    return "\n".join((place, scope, target.project, backends.short_name(target.stack)))
