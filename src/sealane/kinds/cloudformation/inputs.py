"""Resolves a CloudFormationStack's spec into the inputs of a run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.base.text import suggest
from sealane.kinds.cloudformation.model import (
    CloudFormationStackSpec,
    CloudFormationStackStatus,
    CloudFormationTarget,
    ParametersFrom,
)
from sealane.kinds.cloudformation.settings import CloudFormationSettings
from sealane.kinds.cloudformation.tags import chosen_tags
from sealane.kinds.cloudformation.template import (
    MAX_INLINE_BYTES,
    Template,
    TemplateError,
    Templates,
)
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.reconciler.context import ReconcileContext
from sealane.reconciler.engine import Inputs
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact
from sealane.sources.resolver import SourceResolver
from sealane.sources.snapshot import Snapshot

Context = ReconcileContext[CloudFormationStackSpec, CloudFormationStackStatus]

ALL_CAPABILITIES = ("CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND")
MAX_PARAMETER_BYTES = 4096
_STACK_NAME = re.compile(r"[a-zA-Z][-a-zA-Z0-9]{0,127}")
_NOT_TEXT = re.compile("[\udc80-\udcff]")
_ROLE = re.compile(r"arn:[a-z-]+:iam::\d{12}:role/[\w+=,.@/-]+", re.ASCII)


@dataclass(frozen=True, repr=False)
class RunSpec:
    target: CloudFormationTarget
    template: Template | None = None
    """None for a destroy."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    capabilities: tuple[str, ...] = ()
    redactor: Redactor = field(default_factory=Redactor)
    secret_parameters: frozenset[str] = frozenset()
    bucket: str = ""
    """The S3 bucket that templates are uploaded to, if the operator has one."""
    bucket_region: str = ""
    repair: bool = False
    """Compare with the live resources, so that the change set reverts drift."""
    own_account: str = ""
    """The operator's account, if that is needed to compare the target with a recorded stack."""


def seconds(duration: str) -> float:
    """Parse an interval, with a minimum of one second."""
    return max(parse_duration(duration), 1.0)


class StackInputs:
    def __init__(self, sources: SourceResolver, settings: CloudFormationSettings) -> None:
        self._sources, self._settings, self._region = sources, settings, settings.region
        self._templates = Templates()

    async def apply(self, ctx: Context) -> Inputs[RunSpec]:
        spec, reader = ctx.spec, ctx.reader
        target = self.target(ctx, spec.stack_name)
        tags = chosen_tags(self._settings.stack_tags, spec.stack_tags)
        artifact = await self.source(reader, spec)
        template, files = await self.template(spec, artifact.snapshot)
        self._check_bucket(template)
        parameters, secret = await read_parameters(reader, spec, template.outline.parameters)
        capabilities = ALL_CAPABILITIES if spec.capabilities is None else tuple(spec.capabilities)
        content = {
            "target": target.dump(),
            "template": files,
            "parameters": parameters,
            "tags": tags,
            "capabilities": sorted(capabilities),
        }
        run_spec = RunSpec(
            target, template, parameters, tags, capabilities, reader.redactor, secret
        )
        return Inputs(
            replace(run_spec, bucket=self._settings.template_bucket, bucket_region=self._region),
            content,
            artifact,
            lock_key(target),
            resync=seconds(spec.interval) if template.outline.reads_ssm else None,
            plan_inputs={name: value for name, value in content.items() if name != "template"},
        )

    async def source(
        self,
        reader: Reader,
        spec: CloudFormationStackSpec,
        *,
        require_history: bool = False,
        bypass_cache: bool = False,
    ) -> Artifact:
        source, home = spec.source_ref, reader.key.namespace
        if source.namespace not in ("", home) and not self._settings.cross_namespace_sources:
            raise TemplateError(
                f"spec.sourceRef.namespace: the operator has --no-cross-namespace-refs; put the "
                f"source in {home}"
            )
        return await self._sources.fetch_ref(
            reader,
            source,
            spec.pinned_revision,
            source.namespace,
            require_history=require_history,
            bypass_cache=bypass_cache,
        )

    async def template(
        self, spec: CloudFormationStackSpec, snapshot: Snapshot
    ) -> tuple[Template, object]:
        """Return the template, and the value that represents its files in a fingerprint."""
        template = await self._templates.read(snapshot, spec.template_path)
        watched = spec.watch_paths and [template.path, snapshot.digest(spec.watch_paths)]
        return template, watched or template.digest

    def destroy(self, ctx: Context) -> Inputs[RunSpec] | None:
        spec, status = ctx.spec, ctx.status
        if spec.suspend or not spec.destroy_stack_on_deletion:
            return None
        target = status.target
        if target is None and status.stack_name:
            # The upstream controller recorded no ARN, so the stack's tags must prove that it is
            # ours.
            target = self.target(ctx, status.stack_name)
        return self.destroy_of(ctx, target) if target else None

    def destroy_of(self, ctx: Context, target: CloudFormationTarget) -> Inputs[RunSpec]:
        self._check_role(ctx, target.assume_role_arn)
        content = [target.region, target.stack_name]
        return Inputs(RunSpec(target), content, lock_key=lock_key(target), plan_inputs=content)

    def target(self, ctx: Context, name: str) -> CloudFormationTarget:
        spec = ctx.spec
        if not _STACK_NAME.fullmatch(name):
            raise TerminalError(
                f"spec.stackName: AWS refuses {name!r}; give a name that starts with a letter, and "
                "has only letters, digits and hyphens"
            )
        roles = {"assumeRoleArn": spec.assume_role_arn, "serviceRoleArn": spec.service_role_arn}
        for where, role in roles.items():
            if role and not _ROLE.fullmatch(role):
                raise TerminalError(f"spec.{where}: write it as arn:aws:iam::<account>:role/<name>")
        self._check_role(ctx, spec.assume_role_arn)
        if not (spec.region or self._region):
            raise TerminalError("spec.region: set it, or give the operator --aws-region")
        return CloudFormationTarget(
            stack_name=name,
            region=spec.region or self._region,
            assume_role_arn=spec.assume_role_arn,
            service_role_arn=spec.service_role_arn,
        )

    def _check_role(self, ctx: Context, role: str) -> None:
        namespace = ctx.key.namespace
        if not (role or self._settings.lends_identity):
            raise TerminalError(
                "spec.assumeRoleArn: is required under --isolate-tenants; name a role that "
                f"namespace {namespace} is allowed"
            )
        if role and not self._settings.roles.allows(namespace, role):
            raise TerminalError(
                f"spec.assumeRoleArn: namespace {namespace} may not assume this role; the operator "
                f"needs --allow-aws-role {namespace}={role}"
            )

    def _check_bucket(self, template: Template) -> None:
        large = len(template.text.encode()) > MAX_INLINE_BYTES
        if (large or template.children) and not self._settings.template_bucket:
            why = f"is over {MAX_INLINE_BYTES} bytes" if large else "nests other templates"
            raise TemplateError(
                f"spec.templatePath: {template.path} {why}; give the operator --template-bucket",
                reason="TemplateUploadFailed",
            )


def stack_identity(target: CloudFormationTarget) -> tuple[str, str, str]:
    """Return the account (empty for the operator's own), the region and the name."""
    role = target.assume_role_arn
    account = role.split(":")[4] if _ROLE.fullmatch(role) else role
    return (account, target.region, target.stack_name)


def lock_key(target: CloudFormationTarget) -> str:
    return f"cloudformation/{target.region}/{target.stack_name}/{stack_identity(target)[0]}"


async def read_parameters(
    reader: Reader, spec: CloudFormationStackSpec, declared: frozenset[str] | None
) -> tuple[dict[str, str], frozenset[str]]:
    """Return the values, and the names of those that a Secret supplies."""
    values, secret = dict[str, str](), frozenset[str]()
    for index, source in enumerate(spec.parameters_from):
        read = await _read_source(reader, source, f"spec.parametersFrom[{index}]", declared)
        values |= read
        if source.kind == "Secret":
            secret = secret.union(read)
    inline: dict[str, str] = {}
    for index, parameter in enumerate(spec.stack_parameters):
        where = f"spec.stackParameters[{index}]"
        if parameter.key in inline:
            raise TerminalError(f"{where}: the parameter {parameter.key} is given twice")
        _check_declared(parameter.key, where, declared)
        inline[parameter.key] = parameter.value
    for name, value in (values := values | inline).items():
        if len(value.encode(errors="replace")) > MAX_PARAMETER_BYTES or _NOT_TEXT.search(value):
            raise TerminalError(
                f"spec.{'stackParameters' if name in inline else 'parametersFrom'}: the parameter "
                f"{name} must be text of {MAX_PARAMETER_BYTES} bytes at most"
            )
    return values, secret


async def _read_source(
    reader: Reader, source: ParametersFrom, where: str, declared: frozenset[str] | None
) -> dict[str, str]:
    resource = SECRETS if source.kind == "Secret" else CONFIG_MAPS
    if not source.key:
        if source.parameter:
            raise TerminalError(f"{where}.parameter: needs `key` beside it")
        data = await reader.read_all(resource, source.name, where, optional=source.optional)
        if resource is SECRETS:
            reader.redactor.add(*data.values())
        return {key: value for key, value in data.items() if declared is None or key in declared}
    name = source.parameter or source.key
    _check_declared(name, where, declared)
    if source.optional and source.key not in (await reader.find(resource, source.name) or {}):
        return {}
    return {name: await reader.value(resource, source.name, source.key, where)}


def _check_declared(name: str, where: str, declared: frozenset[str] | None) -> None:
    if declared is not None and name not in declared:
        hint = suggest(name, declared) or "; remove it, or declare it"
        raise TerminalError(f"{where}: the template has no parameter {name}{hint}")
