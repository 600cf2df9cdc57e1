"""Writes a stack's config file. Secrets are encrypted by Pulumi, and never pass through argv."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.cli.settings_file import SettingsFile
from sealane.kinds.pulumi.run_spec import Code

_PROVIDER_KEYS = ("secretsprovider", "encryptedkey", "encryptionsalt")
_FALLS_BACK_TO_STATE = (3, 134, 0)
_OPTIONS_FROM_ENVIRONMENT = (3, 208, 0)
_RAW_STDIN = (3, 247, 0)
_MAX_VARIABLE_BYTES = 120 * 1024


def qualified(values: Mapping[str, Any], project: str) -> dict[str, Any]:
    """Prefix each key that has no namespace with the project's name."""
    return {
        key.replace(":config:", ":", 1) if ":" in key else f"{project}:{key}": value
        for key, value in values.items()
        if value is not None
    }


async def write_config(
    session: Session, code: Code, path: Path, encrypted: Json, keyed_hash: Callable[[Any], str]
) -> Json:
    """Merge the Stack's config into the checked-in file, and encrypt its secrets.

    `encrypted` is what `read_encrypted` returned after an earlier run: the secrets' ciphertext and
    their provider. It is reused while the secrets are unchanged, which saves a call to Pulumi.
    """
    spec, file = session.run_spec.spec, SettingsFile(path)
    _set_plain(file, code, spec.environment)
    if spec.secrets_provider not in ("", "default", "passphrase"):
        if file.values.get("secretsprovider") != spec.secrets_provider:
            file.remove("encryptedkey")
        file.set("secretsprovider", to=spec.secrets_provider)
    provider = {key: file.values.get(key) for key in _PROVIDER_KEYS}
    passphrase = {k: v for k, v in session.run_spec.env.items() if "CONFIG_PASSPHRASE" in k}
    key = keyed_hash(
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
    """Return the ciphertext that Pulumi wrote to the file, for the next `write_config`."""
    written = SettingsFile(path).values
    config = qualified(written.get("config") or {}, code.project.name)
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
        [key] = qualified({spelling: ""}, code.project.name)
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
        if not call.ok:
            raise session.cli.failure(call, "encrypting the secret config", "InitializationFailed")
