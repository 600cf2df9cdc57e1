"""Prepares a working copy for an operation: its files, dependencies and config.

Secret config is encrypted by Pulumi, and never passes through argv.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml as pyyaml

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.base.files import private_dir, write_private
from sealane.kinds.pulumi.backend import short_name
from sealane.kinds.pulumi.cli.dependencies import dependency_stamp
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.run_spec import Code
from sealane.kube import yaml

_PROVIDER_KEYS = ("secretsprovider", "encryptedkey", "encryptionsalt")
_FALLS_BACK_TO_STATE = (3, 134, 0)
_OPTIONS_FROM_ENVIRONMENT = (3, 208, 0)
_RAW_STDIN = (3, 247, 0)
_MAX_VARIABLE_BYTES = 120 * 1024


class SettingsFile:
    """Edits a project or stack file, and preserves the spelling of every other value.

    Pulumi reads `1.10` or `0123` in a stack file as text. Loading and dumping would change them, so
    this class edits YAML nodes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            text = yaml.decode(path.read_bytes()) if path.exists() else ""
            if path.suffix == ".json" and text.strip():
                text = yaml.dump(json.loads(text))
            loaded = yaml.load(text)
        except (yaml.YamlError, ValueError) as error:
            raise TerminalError(f"{path.name}: {error}") from None
        if not isinstance(loaded or {}, dict):
            raise TerminalError(f"{path.name}: must be a mapping")
        self.values: Json = loaded or {}
        """The content before any edit."""
        self._root = _compose(text if loaded else "{}")
        self._root.flow_style = False

    def set(self, *path: str, to: Any) -> None:
        self.remove(*path)
        self._mapping(path[:-1]).value.append((_node(path[-1]), _node(to)))

    def remove(self, *path: str) -> None:
        mapping = self._mapping(path[:-1])
        mapping.value = [pair for pair in mapping.value if pair[0].value != path[-1]]

    def save(self) -> None:
        text = pyyaml.serialize(self._root, Dumper=pyyaml.CSafeDumper, allow_unicode=True)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_private(
            self._path, json.dumps(yaml.load(text)) if self._path.suffix == ".json" else text
        )

    def _mapping(self, path: tuple[str, ...]) -> Any:
        node = self._root
        for name in path:
            child = next((value for key, value in node.value if key.value == name), None)
            if not isinstance(child, pyyaml.MappingNode):
                child = pyyaml.MappingNode("tag:yaml.org,2002:map", [])
                node.value = [pair for pair in node.value if pair[0].value != name]
                node.value.append((_node(name), child))
            node = child
        return node


async def prepare(session: Session, code: Code) -> Json:
    """Return the result of `_write_config`, which the caller caches after a successful run."""
    project, workspace, metadata = code.project, session.workspace, session.workspace.metadata
    async with code.snapshot.open() as root:
        stamp = await in_thread(dependency_stamp, project, code.snapshot, root)
        stamp = stamp and f"{stamp}-{'.'.join(map(str, session.cli.version))}"
        must_install = await in_thread(workspace.sync, code.snapshot.files, root, stamp)
    session.cli.directory = workspace.tree / project.directory
    uses_pip = project.options.get("toolchain", "pip") == "pip"
    if stamp and project.runtime == "python" and uses_pip and "virtualenv" not in project.options:
        _add_virtualenv(workspace, code)
    if must_install:
        await _install(session)
        await in_thread(workspace.record_install, stamp)
    encrypted, metadata.sealed = metadata.sealed, {}
    path = workspace.tree / project.stack_file(session.run_spec.target.stack)
    encrypted = await _write_config(session, code, path, encrypted)
    metadata.project_file = project.file
    metadata.target = session.keyed_hash(session.run_spec.target.dump())
    await in_thread(workspace.save)
    return encrypted


async def prepare_stub(session: Session, *, with_sdk: bool) -> None:
    """Write a project with the right name and no program, which is all that a destroy needs.

    A dynamic provider also needs the SDK, although its code is in the state.
    """
    run_spec = session.run_spec
    session.cli.directory = directory = private_dir(session.cli.scratch / "stub")
    runtime: Any = run_spec.runtime
    if with_sdk:
        runtime = {"name": "python", "options": {"virtualenv": "venv"}}
        write_private(directory / "requirements.txt", "pulumi\n")
    project = {"name": run_spec.target.project, "runtime": runtime}
    write_private(directory / "Pulumi.yaml", yaml.dump(project))
    if run_spec.spec.environment:
        stack_file = directory / f"Pulumi.{short_name(run_spec.target.stack)}.yaml"
        write_private(stack_file, yaml.dump({"environment": run_spec.spec.environment}))
    if with_sdk:
        await _install(session)


def _add_virtualenv(workspace: Workspace, code: Code) -> None:
    """Add a virtualenv, or pip would install the program's packages into the operator's Python."""
    file = SettingsFile(workspace.tree / code.project.file)
    options = {**code.project.options, "virtualenv": ".sealane-venv"}
    file.set("runtime", to={"name": "python", "options": options})
    file.save()


async def _install(session: Session) -> None:
    call = await session.call("install")
    session.cli.check(call, "installing the dependencies", "InitializationFailed")


async def _write_config(session: Session, code: Code, path: Path, encrypted: Json) -> Json:
    """Merge the Stack's config into the checked-in file, and encrypt its secrets.

    `encrypted` is what `read_encrypted` returned after an earlier run: the secrets' ciphertext and
    their provider. It is reused while the secrets are unchanged, which saves a call to Pulumi.
    """
    spec, file = session.spec, SettingsFile(path)
    _set_plain(file, code, spec.environment)
    if spec.secrets_provider not in ("", "default", "passphrase"):
        if file.values.get("secretsprovider") != spec.secrets_provider:
            file.remove("encryptedkey")
        file.set("secretsprovider", to=spec.secrets_provider)
    provider = {key: file.values.get(key) for key in _PROVIDER_KEYS}
    passphrase = {k: v for k, v in session.run_spec.env.items() if "CONFIG_PASSPHRASE" in k}
    key = session.keyed_hash(
        [session.run_spec.target.dump(), spec.secrets_provider, provider, passphrase, code.secrets]
    )
    if encrypted.get("key") == key:
        _restore(file, encrypted)
        file.save()
        return encrypted
    old_cli = session.cli.version < _FALLS_BACK_TO_STATE
    if old_cli and not any(provider.values()) and not spec.secrets_provider:
        await _provider_from_state(session, file)
    file.save()
    if code.secrets:
        await _encrypt(session, code.secrets)
    return {"key": key} if old_cli or code.secrets else {}


def read_encrypted(path: Path, code: Code, encrypted: Json) -> Json:
    """Return the ciphertext that Pulumi wrote to the file, for the next `_write_config`."""
    written = SettingsFile(path).values
    config = code.project.qualify(written.get("config") or {})
    return {
        "key": encrypted["key"],
        "provider": {key: written[key] for key in _PROVIDER_KEYS if key in written},
        "secrets": {key: config[key] for key in code.secrets},
    }


def _set_plain(file: SettingsFile, code: Code, environments: list[str]) -> None:
    checked_in = file.values.get("config") or {}
    if not isinstance(checked_in, dict):
        raise TerminalError("the stack's settings file: config must be a mapping")
    for spelling in checked_in:
        [key] = code.project.qualify({spelling: ""})
        if key in code.config or key in code.secrets:
            file.remove("config", spelling)
    for key, value in code.config.items():
        if key not in code.secrets:
            file.set("config", key, to=value)
    if environments:
        existing: Any = file.values.get("environment") or []
        inline = isinstance(existing, dict)
        imports = (existing.get("imports") or []) if inline else existing
        merged = [*imports, *(name for name in environments if name not in imports)]
        file.set("environment", *(["imports"] if inline else []), to=merged)


def _restore(file: SettingsFile, encrypted: Json) -> None:
    for key, value in encrypted["provider"].items():
        file.set(key, to=value)
    for key, value in encrypted["secrets"].items():
        file.set("config", key, to=value)


async def _provider_from_state(session: Session, file: SettingsFile) -> None:
    """Copy the provider from the state. An older CLI would use the default one, with a new key."""
    state = await session.state()
    details = (state.secrets_provider.get("state") or {}) if state else {}
    match state and state.secrets_provider.get("type"):
        case "passphrase":
            file.set("encryptionsalt", to=details["salt"])
        case "cloud":
            file.set("secretsprovider", to=details["url"])
            file.set("encryptedkey", to=details["encryptedkey"])


async def _encrypt(session: Session, secrets: Mapping[str, str]) -> None:
    version = session.cli.version
    together = json.dumps({key: {"value": v, "secret": True} for key, v in secrets.items()})
    calls: list[tuple[tuple[str, ...], bytes, dict[str, str]]]
    if version >= _OPTIONS_FROM_ENVIRONMENT and len(together) < _MAX_VARIABLE_BYTES:
        calls = [(("set-all",), b"", {"PULUMI_OPTION_JSON": together})]
    else:
        # Without --raw, Pulumi strips a final newline, so add one for it to strip.
        flags, end = (("--raw",), "") if version >= _RAW_STDIN else ((), "\n")
        calls = [
            (("set", "--secret", *flags, "--", key), (v + end).encode(errors="surrogateescape"), {})
            for key, v in secrets.items()
        ]
    for arguments, stdin, env in calls:
        call = await session.on_stack("config", *arguments, stdin=stdin, env=env)
        session.cli.check(call, "encrypting the secret config", "InitializationFailed")


def _compose(text: str) -> Any:
    return pyyaml.compose(text, Loader=pyyaml.CSafeLoader)


def _node(value: Any) -> Any:
    return _compose(yaml.dump([value])).value[0]
