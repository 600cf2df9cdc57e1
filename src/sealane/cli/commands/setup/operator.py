"""`sealane operator`: the controllers, in a cluster or against a kubeconfig."""

import asyncio
import os
import re
import signal
from pathlib import Path
from typing import Any

import click
from click import Option
from yarl import URL

from sealane.base.duration import parse_duration
from sealane.base.grants import Grants
from sealane.base.logs import configure_logs
from sealane.cli.go_flags import GoCommand, Switch, comma_list, ignored, kind_list, log_ignored
from sealane.cli.options import DIRECTORY
from sealane.kube.client import KubeClient
from sealane.kube.config import SERVICE_ACCOUNT, load_connection
from sealane.operator.main import Operator
from sealane.operator.settings import Settings
from sealane.reconciler.adapter import Flag
from sealane.reconciler.minimum_approval import MinimumApproval
from sealane.registry import FLAGS
from sealane.runtime.lease import Timing
from sealane.runtime.selectors import Selector
from sealane.tools.toolbox import Toolbox

_LEVELS = {name: name for name in ("debug", "info", "warning", "error")} | {
    "warn": "warning",
    "panic": "error",
    "trace": "debug",
}
_FLUX_TIMING = Timing(35, 30, 5)
_FLUX_QPS = 50.0


def _level(text: str) -> str:
    """Parse a log level. Zap's numbers above 0 are all levels of debug."""
    if text.isdecimal():
        return "debug" if int(text) else "info"
    if text.lower() not in _LEVELS:
        raise ValueError("use debug, info, warning, error or a number")
    return _LEVELS[text.lower()]


def _url(text: str) -> str:
    if text and not (URL(text).scheme in ("http", "https") and URL(text).host):
        raise ValueError("write a URL that starts with http:// or https://")
    return text


def _label_value(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?", text):
        raise ValueError("use 1 to 63 letters and digits, with -, _ or . between them")
    return text


def _grant(text: str) -> str:
    Grants.parse([text])
    return text


def _minimum(text: str) -> str:
    MinimumApproval.parse([text])
    return text


def _leases(text: str) -> tuple[str, ...]:
    """Parse a list of Leases. An invalid name would leave every replica on standby forever."""
    for each in (leases := comma_list(text)):
        if not re.fullmatch(r"([-a-z0-9]*/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?", each):
            raise ValueError(f"{each!r} is not [NAMESPACE/]NAME, in lower case")
    return leases


def _option(names: str, help: str, variable: str | None = None, **more: Any) -> Option:
    return Option(names.split(), help=help, envvar=variable, show_envvar=bool(variable), **more)


def _duration(names: str, help: str, variable: str, seconds: float | None = None) -> Option:
    default = None if seconds is None else f"{seconds:g}s"
    return _option(names, help, variable, type=parse_duration, metavar="DURATION", default=default)


def _kind_option(flag: Flag) -> Option:
    if isinstance(flag.default, bool):
        return Switch([flag.name], default=flag.default, help=flag.help)
    convert: Any = click.Choice(flag.choices) if flag.choices else flag.parse
    return _option(
        flag.name,
        flag.help,
        flag.variable,
        type=convert if flag.minimum is None else click.IntRange(min=flag.minimum),
        default=flag.default,
        metavar=flag.metavar,
        multiple=flag.default == (),
    )


# An option that is named as a field of Settings needs nothing but its row here.
OPTIONS: list[click.Parameter] = [
    _option("--kubeconfig", "The kubeconfig to use.", type=click.Path(path_type=Path)),
    _option("--context", "The kubeconfig's context to use."),
    _duration("--kube-api-timeout", "The limit for one API request.", "KUBE_API_TIMEOUT", 60),
    _option("--kube-api-qps", "API requests a second. By default, no limit.", type=float),
    _option(
        "--kube-api-burst",
        "How many API requests may be sent in one burst.",
        type=click.IntRange(min=1),
    ),
    Switch(
        ["--trust-authors"],
        default=False,
        help="Let objects read the operator's disk, run commands and name link-local addresses.",
    ),
    _option(
        "--hub-name",
        "Recorded on what this hub deploys. Hubs that write to one cluster need different names.",
        type=_label_value,
        metavar="NAME",
        default=Settings.hub_name,
    ),
    _option(
        "--watch-namespace namespaces",
        "The namespaces to watch, with commas between. By default, all.",
        "WATCH_NAMESPACE",
        type=comma_list,
        metavar="LIST",
        default="",
    ),
    Switch(["--watch-all-namespaces"], default=True, help="If false, watch RUNTIME_NAMESPACE."),
    _option(
        "--watch-label-selector selector",
        "Act only on the objects that match.",
        type=Selector.parse,
        metavar="SELECTOR",
    ),
    *map(_kind_option, FLAGS.values()),
    _option(
        "--allow-aws-role",
        "Let a namespace assume a role. Both are globs. Repeatable.",
        type=_grant,
        metavar="NAMESPACE=ARN",
        multiple=True,
    ),
    _option(
        "--allow-gcp-account",
        "Let a namespace reach GKE as an account, or as `self`. Both are globs. Repeatable.",
        type=_grant,
        metavar="NAMESPACE=EMAIL",
        multiple=True,
    ),
    _option(
        "--minimum-approval",
        "The least spec.approval in the namespaces that match a glob. Repeatable.",
        type=_minimum,
        metavar="NAMESPACE=LEVEL",
        multiple=True,
    ),
    _option(
        "--http-retry http_retries",
        "How many times a reconcile retries the download of a Flux artifact.",
        type=click.IntRange(min=0),
        default=Settings.http_retries,
    ),
    _option(
        "--events-addr events_address",
        "Post events to Flux's notification-controller here.",
        type=_url,
        metavar="URL",
    ),
    _option(
        "--namespace-workers",
        "How many runs of one kind a namespace may have at once. By default, any number.",
        type=click.IntRange(min=0),
    ),
    _option(
        "--kinds",
        "The kinds to act on, with commas between. What they need comes along. By default, all.",
        type=kind_list,
        metavar="LIST",
    ),
    Switch(
        ["--isolate-tenants"],
        default=False,
        help="Deny the drop-in kinds access to the operator's environment and disk.",
    ),
    _option("--webhook-addr webhook_address", "HOST:PORT for pushes. By default, off."),
    _option("--webhook-secret", "The Secret whose key `token` signs pushes.", metavar="NAME"),
    _option("--notify-secret", "The Secret with the URLs to notify.", metavar="NAME"),
    _duration(
        "--graceful-shutdown-timeout graceful_shutdown",
        "How long runs have to end, after SIGTERM or their runTimeout.",
        "GRACEFUL_SHUTDOWN_TIMEOUT_DURATION",
        Settings.graceful_shutdown,
    ),
    _option("--cache-dir", "For sources and working copies. Safe to wipe.", type=DIRECTORY),
    _option(
        "--metrics-addr --metrics-bind-address metrics_address",
        "HOST:PORT for /metrics, or several with commas. In a pod :8383,:8080, else off.",
    ),
    _option(
        "--health-addr --health-probe-bind-address health_address",
        "HOST:PORT for probes, or several with commas. In a pod :8081,:9440, else off.",
    ),
    Switch(["--leader-elect"], default=None, help="Act only as the leader. On in a pod."),
    Switch(["--enable-leader-election"], default=None, help="The same, with Flux's timing."),
    Switch(
        ["--leader-election-release-on-cancel", "release_leases"],
        default=True,
        help="Release the Leases on shutdown.",
    ),
    _option(
        "--leader-election-leases leases",
        "The Leases to hold, as [NAMESPACE/]NAME with commas. By default, ours and upstream's.",
        type=_leases,
        metavar="LIST",
        default="",
    ),
    _duration(
        "--leader-election-lease-duration lease_duration",
        "How long a standby waits for a leader that has stopped renewing.",
        "LEADER_ELECTION_LEASE_DURATION",
    ),
    _duration(
        "--leader-election-renew-deadline renew_deadline",
        "How long a leader goes on without a renewal.",
        "LEADER_ELECTION_RENEW_DEADLINE",
    ),
    _duration(
        "--leader-election-retry-period retry_period",
        "The time between renewals, and between a standby's attempts.",
        "LEADER_ELECTION_RETRY_PERIOD",
    ),
    _option(
        "--log-level --zap-log-level --zap-level log_level",
        "debug, info, warning or error.",
        type=_level,
        metavar="LEVEL",
        default="info",
    ),
    _option(
        "--log-encoding --zap-encoder log_encoding",
        "The form of log lines.",
        type=click.Choice(["json", "console"]),
        default="json",
    ),
    ignored("--requeue-dependency", "dependents are reconciled as soon as a dependency changes"),
    ignored("--zap-devel", "use --log-level=debug and --log-encoding=console", switch=True),
    ignored("--zap-sample", "logs are never sampled", switch=True),
    ignored("--zap-stacktrace-level", "only a fault in Sealane has a stack trace"),
    ignored("--zap-time-encoding", "times are always in ISO 8601"),
    ignored("--metrics-secure", "metrics are plain HTTP, with no authentication", switch=True),
    ignored("--enable-http2", "the endpoints speak HTTP/1.1", switch=True),
    ignored("--program-fs-addr", "Programs are read from the API server"),
    ignored("--program-fs-adv-addr", "Programs are read from the API server"),
]

IGNORED_VARIABLES = {
    "OPERATOR_NAME": "no Service is made for the metrics",
    "PROGRAM_FS_ADDR": "Programs are read from the API server",
    "PROGRAM_FS_ADV_ADDR": "Programs are read from the API server",
    "POD_SA_NAME": "no workspace pod is made",
    "AGENT_IMAGE": "no workspace pod is made",
    "AGENT_IMAGE_PULL_POLICY": "no workspace pod is made",
}


@click.command(cls=GoCommand, params=OPTIONS, context_settings={"show_default": True})
@click.pass_context
def operator(
    ctx: click.Context,
    /,
    kubeconfig: Path | None,
    context: str | None,
    kube_api_timeout: float,
    log_level: str,
    log_encoding: str,
    **options: Any,
) -> None:
    """Run the controllers in a cluster, or against KUBECONFIG.

    It also takes the flags and variables of the controllers that the drop-in kinds replace.
    SIGTERM lets the active runs finish. A second signal interrupts them.
    """
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and SERVICE_ACCOUNT.is_dir()
    settings = settings_from(options, in_pod=in_pod)
    # Warn at any log level, since manifests with these flags usually ask for errors only.
    configure_logs("warning", log_encoding)
    log_ignored(ctx, IGNORED_VARIABLES)
    configure_logs(log_level, log_encoding)

    async def run() -> None:
        connection = load_connection(kubeconfig, context)
        async with KubeClient(connection, timeout=kube_api_timeout) as client:
            process = Operator(settings, client, Toolbox())
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, process.stop)
            await process.run()

    asyncio.run(run())


def settings_from(options: dict[str, Any], *, in_pod: bool) -> Settings:
    given = {name: value for name, value in options.items() if value is not None}
    as_flux = given.pop("enable_leader_election", None)
    timing = _timing(given, _FLUX_TIMING if as_flux else Timing())
    if not given.pop("watch_all_namespaces") and not given["namespaces"]:
        given["namespaces"] = comma_list(os.environ.get("RUNTIME_NAMESPACE", ""))
        if not given["namespaces"]:
            raise click.UsageError("--watch-all-namespaces=false needs RUNTIME_NAMESPACE; set it")
    given["minimum_approval"] = MinimumApproval.parse(given.get("minimum_approval", ()))
    no_isolation = os.environ.get("INSECURE_NO_NAMESPACE_ISOLATION", "")
    defaults: dict[str, Any] = {
        "in_pod": in_pod,
        "cross_namespace_secrets": no_isolation in ("1", "true"),
        "metrics_address": ":8383,:8080" if in_pod else "",
        "health_address": ":8081,:9440" if in_pod else "",
        "leader_elect": in_pod if as_flux is None else as_flux,
        "kube_api_qps": _FLUX_QPS if "kube_api_burst" in given else 0,
        "aws_roles": Grants.parse(given.pop("allow_aws_role", ())),
        "gcp_accounts": Grants.parse(given.pop("allow_gcp_account", ())),
        "lease_timing": timing,
    }
    return Settings.of(**defaults | given)


def _timing(given: dict[str, Any], default: Timing) -> Timing:
    try:
        return Timing(
            given.pop("lease_duration", default.duration),
            given.pop("renew_deadline", default.renew_deadline),
            given.pop("retry_period", default.retry_period),
        )
    except ValueError as error:
        raise click.UsageError(f"--leader-election-*: {error}") from None
