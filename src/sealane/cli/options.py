"""The options that commands share: which cluster to use, and how long to wait."""

import asyncio
import contextlib
import functools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from sealane.base.duration import format_duration, parse_duration
from sealane.cli.exits import Exit, Failure
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.errors import Unreachable

T = TypeVar("T")
_Command = Callable[..., Any]


class _Directory(click.Path):
    """Expands a tilde, which a shell does not do in `--data-dir=~/x`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111  # Never raises.


DIRECTORY = _Directory(file_okay=False, path_type=Path)


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "sealane"


def with_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Add `-n` and the cluster options, and pass them to the command as one `ClusterChoice`."""

    @click.option("-n", "--namespace", help="The namespace. Default: the context's.")
    @click.option("--kubeconfig", type=click.Path(path_type=Path), help="The kubeconfig to use.")
    @click.option("--context", help="The kubeconfig's context to use.")
    @click.option("--data-dir", type=DIRECTORY, help="Use the `sealane up` that runs there.")
    @functools.wraps(command)
    def run(**options: Any) -> None:
        chosen = {field.name: options.pop(field.name) for field in fields(ClusterChoice)}
        command(ClusterChoice(**chosen), **options)

    return run


@dataclass(frozen=True)
class ClusterChoice:
    """The cluster that kubectl would use or, if it has none, the default `sealane up`."""

    kubeconfig: Path | None = None
    context: str | None = None
    data_dir: Path | None = None
    namespace: str | None = None

    def namespace_in(self, client: KubeClient) -> str:
        return self.namespace or client.connection.namespace

    def run(self, work: Callable[[KubeClient], Awaitable[T]]) -> T:
        """Connect, and run `work` in a new event loop."""

        async def connected() -> T:
            async with self.connect() as client:
                return await work(client)

        return asyncio.run(connected())

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[KubeClient]:
        if self.kubeconfig and self.data_dir:
            raise click.UsageError("give --kubeconfig or --data-dir, not both")
        directory = self.data_dir or (None if self._is_configured() else default_data_dir())
        path = directory / "kubeconfig" if directory else self.kubeconfig
        hint = "start it" if self.data_dir else "start it, or set KUBECONFIG"
        stopped = Failure(f"no `sealane up` is running in {directory}: {hint}")
        if directory and path and not path.exists():
            raise stopped
        try:
            async with KubeClient(load_connection(path, self.context)) as client:
                yield client
        except Unreachable as error:
            raise stopped if directory else error from None

    def local_dir(self) -> Path | None:
        """Return the data directory, if the cluster is that of a `sealane up`."""
        if self.data_dir or not self._is_configured():
            return (self.data_dir or default_data_dir()).absolute()
        path = self.kubeconfig or Path(os.environ.get("KUBECONFIG", "").split(os.pathsep)[0])
        directory = path.resolve().parent
        return directory if path.is_file() and (directory / "sealane-format").is_file() else None

    def _is_configured(self) -> bool:
        named = self.kubeconfig or os.environ.get("KUBECONFIG")
        in_pod = os.environ.get("KUBERNETES_SERVICE_HOST")
        return bool(named or in_pod) or (Path.home() / ".kube/config").is_file()


def seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    """Parse a timeout. As for kubectl, zero means no limit."""
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text) or None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def waiting(help: str) -> Callable[[_Command], _Command]:
    """Give the command `wait` and `limit`. Any `--timeout` implies `--wait`, even one of zero."""

    def decorate(command: _Command) -> _Command:
        @click.option("-w", "--wait", is_flag=True, help=help)
        @click.option(
            "--timeout", "limit", metavar="T", callback=seconds, help="Wait, for at most T."
        )
        @functools.wraps(command)
        def run(wait: bool, **options: Any) -> None:
            source = click.get_current_context().get_parameter_source("limit")
            command(wait=wait or source is ParameterSource.COMMANDLINE, **options)

        return run

    return decorate


@contextlib.asynccontextmanager
async def time_limit(
    limit: float | None, consequence: str = "", details: Iterable[str] = ()
) -> AsyncIterator[None]:
    """End the command with the timeout's exit code if the block takes longer than `limit`."""
    try:
        async with asyncio.timeout(limit):
            yield
    except TimeoutError:
        message = f"timed out after {format_duration(limit or 0)}; {consequence}"
        raise Failure(message.removesuffix("; "), Exit.TIMED_OUT, details) from None
