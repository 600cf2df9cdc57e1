"""Chooses and checks the backend, where a Stack's state is kept."""

import re
from collections.abc import Mapping
from pathlib import Path

from sealane.base.errors import TerminalError
from sealane.base.files import private_dir
from sealane.base.key import Key
from sealane.kinds.pulumi.settings import PulumiSettings

BACKEND = "PULUMI_BACKEND_URL"
CLOUD = "https://api.pulumi.com"
_FILE = "file://"
_STACK_NAME = re.compile(r"([\w.][\w.-]*/){0,2}[\w.][\w.-]*", re.ASCII)


def check_stack_name(name: str) -> None:
    if not _STACK_NAME.fullmatch(name):
        raise TerminalError(
            "spec.stack: write `stack`, `organization/stack` or `organization/project/stack`, "
            "in letters, digits, `-`, `_` and `.`"
        )


def short_name(stack: str) -> str:
    """Return the stack's name without its organisation and project, as file names have it."""
    return stack.rpartition("/")[2]


def choose_backend(stack_env: Mapping[str, str], project: str, settings: PulumiSettings) -> str:
    """Choose the backend with Pulumi's precedence."""
    return (stack_env.get(BACKEND) or settings.env.get(BACKEND) or project or CLOUD).strip()


def folder_of(backend: str) -> Path | None:
    """Return a `file://` backend's folder. An empty path means the project's directory."""
    if not backend.startswith(_FILE):
        return None
    return Path(backend.removeprefix(_FILE).partition("?")[0])


def is_relative(backend: str) -> bool:
    return backend.startswith(_FILE) and not backend.removeprefix(_FILE).startswith(("/", "~"))


def check_durable(backend: str, settings: PulumiSettings) -> None:
    """Refuse to begin a stack whose state would be lost with the operator's cache."""
    if is_relative(backend) and not settings.state_dir:
        raise TerminalError(
            "spec.backend: the state of a relative folder would be lost with the operator's cache; "
            "give an absolute folder on a volume, or a bucket"
        )


def resolve_relative(backend: str, key: Key, settings: PulumiSettings) -> str:
    """Move a relative `file://` backend out of the working copy, which may be deleted any time."""
    if not is_relative(backend):
        return backend
    path, mark, query = backend.removeprefix(_FILE).partition("?")
    home = (settings.state_dir or settings.cache_dir / "state") / key.namespace
    inside = [part for part in Path(path).parts if part != ".."]
    return f"{_FILE}{private_dir(home.joinpath(*inside).absolute())}{mark}{query}"


def check_access_token(backend: str, env: Mapping[str, str], settings: PulumiSettings) -> None:
    """Require a token for a service. Otherwise the CLI would use other credentials or sign up."""
    token = env.get("PULUMI_ACCESS_TOKEN") or settings.env.get("PULUMI_ACCESS_TOKEN")
    if backend.startswith(("https://", "http://")) and not token:
        raise TerminalError(
            f"the backend {backend} needs a token: set PULUMI_ACCESS_TOKEN in spec.envRefs, or "
            "name another backend, such as s3://bucket, in spec.backend"
            f"{settings.or_process}"
        )
