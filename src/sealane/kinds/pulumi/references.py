"""Resolves a Stack's references into its config and its environment."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.backend import BACKEND
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.model.refs import ConfigMapValue, ValueRef
from sealane.kinds.pulumi.model.templates import EnvVar
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.runtime.reader import MissingReference, Reader

MAX_FILE_BYTES = 1024 * 1024
_TEMPLATE = "spec.workspaceTemplate.spec"
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|PASSPHRASE|(API|ACCESS|PRIVATE)_?KEY$", re.I)
_NAMES_A_FILE = re.compile(r"_(FILE|PATH|DIR)$")


@dataclass(repr=False)
class StackEnvironment:
    values: dict[str, str] = field(default_factory=dict)
    from_operator: dict[str, Any] = field(default_factory=dict)
    """References to the operator's environment or disk. A fingerprint covers these instead of their
    values, so that rotating the operator's credentials starts no run."""

    @property
    def for_fingerprint(self) -> dict[str, Any]:
        return self.values | self.from_operator


class ReferenceResolver:
    def __init__(self, reader: Reader, settings: PulumiSettings) -> None:
        self.reader, self._settings = reader, settings

    async def value(self, ref: ValueRef, field: str) -> str:
        match ref:
            case ValueRef(type="Literal", literal=literal) if literal:
                return literal.value
            case ValueRef(type="Secret", secret=secret) if secret:
                self._check_namespace(secret.namespace, field)
                return await self.reader.value(
                    SECRETS, secret.name, secret.key, field, secret.namespace
                )
            case ValueRef(type="Env" | "FS") if self._settings.closed:
                raise TerminalError(
                    f"{field}: type {ref.type} reads from the operator, which is closed to this "
                    f"Stack; put the value in a Secret{self._settings.or_process}"
                )
            case ValueRef(type="Env", env=env) if env:
                if value := self._settings.env.get(env.name):
                    return self._masked(value)
                raise MissingReference(f"{field}: set {env.name} in the operator's environment")
            case ValueRef(type="FS", filesystem=file) if file:
                return self._masked(await asyncio.to_thread(_read_file, Path(file.path), field))
        needs = {"Literal": "literal", "Secret": "secret", "Env": "env", "FS": "filesystem"}
        if ref.type in needs:
            raise TerminalError(f"{field}: type {ref.type} needs the field `{needs[ref.type]}`")
        raise TerminalError(f"{field}.type: use one of {', '.join(needs)}")

    async def secret(self, ref: ValueRef, field: str) -> str:
        """Resolve a value and redact it, whatever its source."""
        return self._masked(await self.value(ref, field))

    async def plain_config(self, spec: StackSpec) -> dict[str, Any]:
        referenced = {
            key: await self._config_value(ref, f"spec.configRef.{key}")
            for key, ref in spec.config_ref.items()
        }
        return spec.config | referenced

    async def secret_config(self, spec: StackSpec) -> dict[str, str]:
        self.reader.redactor.add(*spec.secrets.values())
        referenced = {
            key: await self.secret(ref, f"spec.secretsRef.{key}")
            for key, ref in spec.secrets_ref.items()
        }
        return spec.secrets | referenced

    async def environment(self, spec: StackSpec) -> StackEnvironment:
        """Resolve the variables. Single variables override whole Secrets and ConfigMaps."""
        reader, env = self.reader, StackEnvironment()
        env.values |= await self._env_from_objects(spec)
        if spec.backend:
            env.values[BACKEND] = spec.backend
        if spec.access_token_secret:
            env.values["PULUMI_ACCESS_TOKEN"] = await reader.value(
                SECRETS, spec.access_token_secret, "accessToken", "spec.accessTokenSecret"
            )
        for name, ref in spec.env_refs.items():
            env.values[name] = await self.value(ref, f"spec.envRefs.{name}")
            if ref.type in ("Env", "FS"):
                env.from_operator[name] = ref.dump()
        for variable in spec.workspace_template.spec.env:
            if (value := await self._variable(variable, env.values)) is not None:
                env.values[variable.name] = value
                env.from_operator.pop(variable.name, None)
        for name, value in env.values.items():
            if not name or "=" in name or "\0" in name + value:
                raise TerminalError(f"the variable {name!r} has a NUL byte, or `=` in its name")
        for variables in (self._settings.env, env.values):
            reader.redactor.add(*secret_looking(variables))
        return env

    async def _env_from_objects(self, spec: StackSpec) -> dict[str, str]:
        reader, values = self.reader, dict[str, str]()
        for source in spec.workspace_template.spec.env_from:
            refs = ((CONFIG_MAPS, source.config_map_ref), (SECRETS, source.secret_ref))
            for resource, ref in refs:
                if ref:
                    where = f"{_TEMPLATE}.envFrom"
                    data = await reader.read_all(resource, ref.name, where, optional=ref.optional)
                    values |= {source.prefix + key: value for key, value in data.items()}
        for name in spec.envs:
            values |= await reader.read_all(CONFIG_MAPS, name, "spec.envs")
        for name in spec.env_secrets:
            values |= await reader.read_all(SECRETS, name, "spec.envSecrets")
        return values

    async def _variable(self, variable: EnvVar, earlier: Mapping[str, str]) -> str | None:
        source, reader = variable.value_from, self.reader
        if source is None:
            return re.sub(
                r"\$\$|\$\(([^)]*)\)",
                lambda match: earlier.get(match[1], match[0]) if match[1] is not None else "$",
                variable.value,
            )
        if source.field_ref:
            fields = {"metadata.name": reader.key.name, "metadata.namespace": reader.key.namespace}
            return fields.get(source.field_ref.field_path)
        resource = SECRETS if source.secret_key_ref else CONFIG_MAPS
        ref = source.secret_key_ref or source.config_map_key_ref
        try:
            where = f"{_TEMPLATE}.env.{variable.name}"
            return await reader.value(resource, ref.name, ref.key, where) if ref else None
        except MissingReference:
            if ref and ref.optional:
                return None
            raise

    async def _config_value(self, ref: ConfigMapValue, field: str) -> Any:
        text = await self.reader.value(CONFIG_MAPS, ref.name, ref.key, field)
        try:
            return json.loads(text.removeprefix("\ufeff")) if ref.json_ else text
        except (ValueError, RecursionError) as error:
            raise TerminalError(
                f"{field}: key {ref.key} of ConfigMap {ref.name} is not JSON ({error})"
            ) from None

    def _check_namespace(self, namespace: str, field: str) -> None:
        own = namespace in ("", self.reader.key.namespace)
        if not (own or self._settings.cross_namespace_secrets):
            raise TerminalError(
                f"{field}: a Secret in namespace {namespace} is out of reach; copy it here, or "
                "run the operator with INSECURE_NO_NAMESPACE_ISOLATION=true",
                reason="CrossNamespaceRefForbidden",
            )

    def _masked(self, value: str) -> str:
        self.reader.redactor.add(value)
        return value


def secret_looking(variables: Mapping[str, str]) -> list[str]:
    """Return the values whose variable names suggest a secret, wherever they came from."""
    return [
        value
        for name, value in variables.items()
        if len(value) >= 8 and _SECRET_NAME.search(name) and not _NAMES_A_FILE.search(name)
    ]


def _read_file(path: Path, field: str) -> str:
    try:
        if not path.is_file():
            raise MissingReference(f"{field}: the operator's disk has no file {path}; mount it")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise MissingReference(f"{field}: cannot read {path}: {error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise TerminalError(f"{field}: {path} is larger than {MAX_FILE_BYTES} bytes")
    return data.decode(errors="surrogateescape")
