"""`sealane operator`: the controllers, in a cluster or against a kubeconfig."""

import asyncio
import os
import signal
from pathlib import Path
from typing import Any

import click

from sealane.base.duration import parse_duration
from sealane.base.files import user_cache_dir
from sealane.base.logs import configure_logs
from sealane.cli.cluster import DIRECTORY
from sealane.kube.client import KubeClient
from sealane.kube.config import SERVICE_ACCOUNT, load_connection
from sealane.operator.process import Operator
from sealane.operator.settings import Settings
from sealane.tools.toolbox import Toolbox


def _seconds(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _namespaces(_: click.Context, __: click.Parameter, text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


@click.command(context_settings={"show_default": True})
@click.option("--kubeconfig", type=click.Path(path_type=Path), help="The kubeconfig to use.")
@click.option("--context", help="The kubeconfig's context to use.")
@click.option(
    "--trust-authors",
    is_flag=True,
    help="Let objects of Sealane's own kinds read the operator's disk, as by a file:// URL.",
)
@click.option(
    "--watch-namespace",
    "namespaces",
    default="",
    envvar="WATCH_NAMESPACE",
    show_envvar=True,
    callback=_namespaces,
    help="The namespaces to watch, with commas between. By default, all.",
)
@click.option(
    "--stack-workers",
    type=click.IntRange(min=1),
    default=10,
    envvar="MAX_CONCURRENT_RECONCILES",
    show_envvar=True,
    help="How many Stacks may run at once.",
)
@click.option(
    "--graceful-shutdown-timeout",
    "graceful_shutdown",
    default="5m",
    envvar="GRACEFUL_SHUTDOWN_TIMEOUT_DURATION",
    show_envvar=True,
    callback=_seconds,
    help="How long runs have to end, after SIGTERM or their runTimeout.",
)
@click.option("--cache-dir", type=DIRECTORY, help="For sources and working copies. Safe to wipe.")
@click.option("--metrics-addr", help="HOST:PORT for /metrics. By default :8383 in a pod, else off.")
@click.option("--health-addr", help="HOST:PORT for probes. By default :8081 in a pod, else off.")
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info"
)
@click.option("--log-encoding", type=click.Choice(["json", "console"]), default="json")
def operator(
    kubeconfig: Path | None,
    context: str | None,
    cache_dir: Path | None,
    metrics_addr: str | None,
    health_addr: str | None,
    log_level: str,
    log_encoding: str,
    **settings: Any,
) -> None:
    """Run the controllers in a cluster, or against KUBECONFIG.

    SIGTERM lets the runs under way end. A second signal interrupts them.
    """
    configure_logs(log_level, log_encoding)
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and SERVICE_ACCOUNT.is_dir()
    waiver = os.environ.get("INSECURE_NO_NAMESPACE_ISOLATION", "")
    chosen = Settings(
        cache_dir=cache_dir or user_cache_dir() / "operator",
        in_pod=in_pod,
        cross_namespace_secrets=waiver.lower() in ("1", "true"),
        metrics_address=":8383" * in_pod if metrics_addr is None else metrics_addr,
        health_address=":8081" * in_pod if health_addr is None else health_addr,
        **settings,
    )
    asyncio.run(_run(chosen, kubeconfig, context))


async def _run(settings: Settings, kubeconfig: Path | None, context: str | None) -> None:
    async with KubeClient(load_connection(kubeconfig, context)) as client:
        process = Operator(settings, client, Toolbox())
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, process.stop)
        await process.run()
