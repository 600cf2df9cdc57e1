"""Pins a fleet's CloudFormationStacks to one version of their inputs."""

from collections.abc import Iterator
from typing import Any

from sealane.kinds.cloudformation.inputs import StackInputs, stack_identity
from sealane.kinds.cloudformation.model import CloudFormationStackSpec, CloudFormationTarget
from sealane.reconciler.pinner import DataUse, Pinned, Pinner, SpecInspector, pin_files
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact
from sealane.sources.snapshot import Snapshot


class CloudFormationInspector(SpecInspector[CloudFormationStackSpec]):
    source_fields: tuple[str, ...] = ("sourceRef", "pinnedRevision")

    def __init__(self, region: str = "") -> None:
        self._region = region

    def uses(self, spec: CloudFormationStackSpec) -> Iterator[DataUse]:
        for index, each in enumerate(spec.parameters_from):
            yield DataUse(each.kind, ("parametersFrom", index, "name"), each.name, each.optional)

    def target(self, spec: CloudFormationStackSpec, name: str) -> str:
        """Identify the stack by account, because two roles in one account reach the same stack."""
        account, region, stack = stack_identity(
            CloudFormationTarget(
                stack_name=spec.stack_name,
                region=spec.region or self._region,
                assume_role_arn=spec.assume_role_arn,
            )
        )
        owner = f"account {account}" if account else "the operator's account"
        return f"CloudFormation stack {stack} in {region or 'no region'} of {owner}"

    def reads(self, spec: CloudFormationStackSpec) -> Any:
        return [spec.template_path, spec.watch_paths]


class CloudFormationPinner(CloudFormationInspector, Pinner[CloudFormationStackSpec]):
    def __init__(self, resolver: StackInputs, region: str) -> None:
        super().__init__(region)
        self._resolver = resolver

    async def source(
        self, reader: Reader, spec: CloudFormationStackSpec, *, bypass_cache: bool = False
    ) -> Artifact:
        return await self._resolver.source(
            reader, spec, require_history=True, bypass_cache=bypass_cache
        )

    async def pin(
        self,
        reader: Reader,
        spec: CloudFormationStackSpec,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        assert artifact, "a CloudFormationStack always has a source"

        async def files() -> object:
            return (await self._resolver.template(spec, artifact.snapshot))[1]

        return await pin_files(artifact.snapshot, files())

    async def files(self, spec: CloudFormationStackSpec, snapshot: Snapshot) -> list[str]:
        template, _ = await self._resolver.template(spec, snapshot)
        paths, pending = set[str](), [template]
        while pending:  # `walk` would skip a second path that has the same text.
            if (each := pending.pop()).path not in paths:
                paths.add(each.path)
                pending += (child for _, child in each.children)
        return sorted(paths)
