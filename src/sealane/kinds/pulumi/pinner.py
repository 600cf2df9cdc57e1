"""Pins a fleet's Stacks to one version of their inputs."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sealane.kinds.pulumi.backend import BACKEND
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.model.refs import ValueRef
from sealane.kinds.pulumi.project import Projects
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kinds.pulumi.source import fetch, project_directory
from sealane.reconciler.pinner import DataUse, Pinned, Pinner, SpecInspector, pin_files
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact, digest_of
from sealane.sources.resolver import SourceResolver
from sealane.sources.snapshot import Snapshot

_TOKEN = "PULUMI_ACCESS_TOKEN"
_WORKSPACE = ("workspaceTemplate", "spec")
_USERINFO_OR_QUERY = re.compile(r"(?<=//)[^/]*@|\?.*", re.DOTALL)


class StackInspector(SpecInspector[StackSpec]):
    source_fields: tuple[str, ...] = (
        *("sourceRef", "fluxSource", "programRef"),
        *("projectRepo", "branch", "commit", "pinnedRevision"),
    )

    def __init__(self, operator_env: Mapping[str, str] | None = None) -> None:
        self._default_backend = (operator_env or {}).get(BACKEND)

    def uses(self, spec: StackSpec) -> Iterator[DataUse]:
        # Secrets that become variables are not here, since they log in to clouds and backends.
        for key, given in spec.secrets_ref.items():
            if given.type == "Secret" and (secret := given.secret):
                where = ("secretsRef", key, "secret", "name")
                yield DataUse("Secret", where, secret.name, namespace=secret.namespace)
        for key, value in spec.config_ref.items():
            yield DataUse("ConfigMap", ("configRef", key, "name"), value.name)
        for index, name in enumerate(spec.envs):
            yield DataUse("ConfigMap", ("envs", index), name)
        for index, each in enumerate(spec.workspace_template.spec.env_from):
            if config_map := each.config_map_ref:
                path = (*_WORKSPACE, "envFrom", index, "configMapRef", "name")
                yield DataUse("ConfigMap", path, config_map.name, config_map.optional)
        for index, variable in enumerate(spec.workspace_template.spec.env):
            source = variable.value_from
            effective = source and not (source.field_ref or source.secret_key_ref)
            if source and effective and (ref := source.config_map_key_ref):
                at = (*_WORKSPACE, "env", index, "valueFrom", "configMapKeyRef", "name")
                yield DataUse("ConfigMap", at, ref.name, ref.optional)

    def target(self, spec: StackSpec, name: str) -> str:
        """Describe the target from the spec. Different references count as different values."""
        if spec.preview:
            return ""
        text = f"Pulumi stack {spec.stack}"
        if spec.stack.count("/") < 2:
            text += f" of the project in {_project_place(spec)}"
        backend = _variable(spec, BACKEND, spec.backend and _display_url(spec.backend), name)
        text += f" in backend {backend}" if backend else " in the default backend"
        if "/" not in spec.stack and (not spec.backend or spec.backend.startswith("http")):
            # On a service, the token determines the organisation.
            secret = spec.access_token_secret and f"from Secret {spec.access_token_secret}"
            if token := _variable(spec, _TOKEN, secret, name):
                text += f", with the token {token}"
        return text

    def reads(self, spec: StackSpec) -> Any:
        return [_directory(spec), spec.watch_paths, self._names_backend(spec)]

    def _names_backend(self, spec: StackSpec) -> bool:
        return bool(spec.backend or BACKEND in spec.env_refs or self._default_backend)


class StackPinner(StackInspector, Pinner[StackSpec]):
    def __init__(self, sources: SourceResolver, settings: PulumiSettings) -> None:
        super().__init__(settings.env)
        self._sources, self._settings, self._projects = sources, settings, Projects()

    async def source(
        self, reader: Reader, spec: StackSpec, *, bypass_cache: bool = False
    ) -> Artifact:
        sources, settings = self._sources, self._settings
        return await fetch(
            reader, spec, sources, settings, bypass_cache=bypass_cache, require_history=True
        )

    async def pin(
        self,
        reader: Reader,
        spec: StackSpec,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        assert artifact, "a Stack always has a source"
        return await pin_files(artifact.snapshot, self._files(spec, artifact.snapshot))

    async def _files(self, spec: StackSpec, snapshot: Snapshot) -> object:
        """Include the project file whatever `watchPaths` says, because it selects the stack."""
        project = await self._projects.read(snapshot, *project_directory(spec))
        backend = "" if self._names_backend(spec) else project.backend
        return [project.file, project.name, backend, snapshot.digest(spec.watch_paths)]


def _directory(spec: StackSpec) -> str:
    given = spec.flux_source.dir if spec.flux_source else spec.repo_dir
    return posixpath.normpath(given.lstrip("/"))


def _project_place(spec: StackSpec) -> str:
    ref = spec.flux_source.source_ref if spec.flux_source else spec.source_ref
    source = f"{ref.kind} {ref.name}" if ref else _USERINFO_OR_QUERY.sub("", spec.project_repo)
    return source if _directory(spec) == "." else f"{_directory(spec)} of {source}"


def _variable(spec: StackSpec, variable: str, from_field: str, child: str) -> str:
    """Describe where a variable comes from, with the precedence of `ReferenceResolver`."""
    workspace = spec.workspace_template.spec
    for each in reversed(workspace.env):
        if each.name != variable:
            continue
        if each.value_from:
            return f"from workspaceTemplate {_digest_label(each.value_from.dump())}"
        if "$(" not in each.value:
            return _display_url(each.value) if variable == BACKEND else _digest_label(each.value)
        # The value expands other variables, and one of them may be the child's own name.
        named = any(other.value_from and other.value_from.field_ref for other in workspace.env)
        parts = [workspace.dump(), spec.envs, spec.env_secrets, named and child]
        parts.append({key: ref.dump() for key, ref in spec.env_refs.items()})
        return f"from workspaceTemplate {_digest_label(parts)}"
    if ref := spec.env_refs.get(variable):
        return _referenced(ref, variable)
    return from_field or _env_from_objects(spec)


def _referenced(ref: ValueRef, variable: str) -> str:
    if ref.type == "Literal" and ref.literal and variable == BACKEND:
        return _display_url(ref.literal.value)
    if ref.type == "Secret" and (secret := ref.secret):
        return f"from key {secret.key} of Secret {posixpath.join(secret.namespace, secret.name)}"
    return f"from envRefs {_digest_label(ref.dump())}"


def _env_from_objects(spec: StackSpec) -> str:
    env_from = spec.workspace_template.spec.env_from
    names = [
        *(f"ConfigMap {each.config_map_ref.name}" for each in env_from if each.config_map_ref),
        *(f"Secret {each.secret_ref.name}" for each in env_from if each.secret_ref),
        *(f"ConfigMap {name}" for name in spec.envs),
        *(f"Secret {name}" for name in spec.env_secrets),
    ]
    return f"that {' or '.join(names)} may give" if names else ""


def _display_url(url: str) -> str:
    """Hide any password or query, and add a digest so that different URLs still look different."""
    plain = _USERINFO_OR_QUERY.sub("", url.strip())
    return plain.rstrip("/") if plain == url.strip() else f"{plain} {_digest_label(url)}"


def _digest_label(content: object) -> str:
    return f"(#{digest_of(content)[:10]})"
