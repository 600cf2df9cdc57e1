"""Which API server a command talks to."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from sealane.cli.exits import Failure
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.errors import Unreachable

_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Directory(click.Path):
    """A shell leaves the tilde of `--data-dir=~/x` as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111  # Never raises.


DIRECTORY = _Directory(file_okay=False, path_type=Path)


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "sealane"


def cluster_options(command: _Command) -> _Command:
    """Adds the options that make a `ClusterChoice`."""
    for option in (
        click.option("--data-dir", type=DIRECTORY, help="Ask the `sealane up` that runs there."),
        click.option("--context", help="The kubeconfig's context to use."),
        click.option(
            "--kubeconfig", type=click.Path(path_type=Path), help="The kubeconfig to use."
        ),
    ):
        command = option(command)
    return command


@dataclass(frozen=True)
class ClusterChoice:
    """The cluster that kubectl would take or, when it has none, the default `sealane up`."""

    kubeconfig: Path | None = None
    context: str | None = None
    data_dir: Path | None = None

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[KubeClient]:
        if self.kubeconfig and self.data_dir:
            raise click.UsageError("give --kubeconfig or --data-dir, not both")
        directory = self.data_dir or (None if self._is_configured() else default_data_dir())
        path = directory / "kubeconfig" if directory else self.kubeconfig
        cure = "start it" if self.data_dir else "start it, or set KUBECONFIG"
        stopped = Failure(f"no `sealane up` is running in {directory}: {cure}")
        if directory and path and not path.exists():
            raise stopped
        try:
            async with KubeClient(load_connection(path, self.context)) as client:
                yield client
        except Unreachable as error:
            raise stopped if directory else error from None

    def local_dir(self) -> Path | None:
        """The data directory, if the cluster is that of a `sealane up`."""
        if self.data_dir or not self._is_configured():
            return (self.data_dir or default_data_dir()).absolute()
        path = self.kubeconfig or Path(os.environ.get("KUBECONFIG", "").split(os.pathsep)[0])
        home = path.resolve().parent
        return home if path.is_file() and (home / "sealane-format").is_file() else None

    def _is_configured(self) -> bool:
        named = self.kubeconfig or os.environ.get("KUBECONFIG")
        in_pod = os.environ.get("KUBERNETES_SERVICE_HOST")
        return bool(named or in_pod) or (Path.home() / ".kube/config").is_file()
