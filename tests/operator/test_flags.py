"""The command line of `sealane operator`, with its own flags and the replaced controllers'."""

import re
from pathlib import Path

import click
import pytest

from sealane.cli.commands.setup.operator import IGNORED_VARIABLES, OPTIONS, operator, settings_from
from sealane.kinds.cloudformation.settings import CloudFormationSettings
from sealane.runtime.lease import Timing

NOT_SETTINGS = ("kubeconfig", "context", "kube_api_timeout", "log_level", "log_encoding")


def parse(line):
    return operator.make_context("operator", line.split()).params


def settings(line="", in_pod=False):
    options = {name: value for name, value in parse(line).items() if name not in NOT_SETTINGS}
    return settings_from(options, in_pod=in_pod)


@pytest.mark.parametrize(
    ("line", "in_pod", "elects"),
    [
        ("", False, False),
        ("", True, True),
        ("--leader-elect", False, True),
        ("--enable-leader-election=false", True, False),
        ("-leader-elect --stack-workers 2", False, True),
        ("--leader-elect=true", False, True),
        ("--leader-elect=T", False, True),
        ("--leader-elect=false", True, False),
        ("-leader-elect=0", True, False),
        ("--leader-elect --leader-elect=False", True, False),
        ("--context --leader-elect", False, False),
    ],
)
def test_booleans_take_gos_forms(line, in_pod, elects):
    assert settings(line, in_pod).leader_elect is elects


def test_upstreams_variables_are_settings_and_flags_beat_them(monkeypatch):
    variables = {
        "WATCH_NAMESPACE": "a, b,",
        "MAX_CONCURRENT_RECONCILES": "25",
        "GRACEFUL_SHUTDOWN_TIMEOUT_DURATION": "1m30s",
        "LEADER_ELECTION_LEASE_DURATION": "2m",
        "LEADER_ELECTION_RENEW_DEADLINE": "45s",
        "LEADER_ELECTION_RETRY_PERIOD": "10s",
        "KUBE_API_TIMEOUT": "30s",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    chosen = settings("--leader-election-retry-period=3s --metrics-bind-address=0", in_pod=True)
    assert (chosen.namespaces, chosen.kind_flags["stack_workers"]) == (("a", "b"), 25)
    assert (chosen.graceful_shutdown, chosen.lease_timing) == (90, Timing(120, 45, 3))
    assert (chosen.metrics_address, chosen.health_address) == ("0", ":8081,:9440")
    assert parse("")["kube_api_timeout"] == 30


@pytest.mark.parametrize("value", ["1", "true", "", "0", "false", "yes"])
def test_only_upstreams_two_words_waive_isolation(monkeypatch, value):
    monkeypatch.setenv("INSECURE_NO_NAMESPACE_ISOLATION", value)
    assert settings().cross_namespace_secrets is (value in ("1", "true"))


def test_the_cloudformation_controllers_flags_are_settings(monkeypatch):
    monkeypatch.setenv("RUNTIME_NAMESPACE", "flux-system")
    chosen = settings(
        '--aws-region=eu-west-1 --template-bucket b --stack-tags=a=1,"b=2,3" --stack-tags c=4,5 '
        "--concurrent=8 --http-retry=9 --requeue-dependency=1m --events-addr=http://127.0.0.1:1/ "
        "--watch-all-namespaces=false --watch-label-selector=!shard --no-cross-namespace-refs "
        "--kube-api-burst=9 --enable-leader-election --leader-election-lease-duration=40s "
        "--leader-election-release-on-cancel=false --log-level=trace "
        "--graceful-shutdown-timeout=9m --allow-aws-role=a=arn:one "
        "--allow-aws-role=*=arn:{namespace}"
    )
    aws = CloudFormationSettings.of(chosen)
    assert (aws.region, aws.template_bucket, aws.concurrency) == ("eu-west-1", "b", 8)
    assert aws.stack_tags == {"a": "1", "b": "2,3", "c": "4,5"}
    assert aws.roles.rules == (("a", "arn:one"), ("*", "arn:{namespace}"))
    assert not aws.cross_namespace_sources and not chosen.release_leases
    assert (chosen.namespaces, chosen.selector.text) == (("flux-system",), "!shard")
    assert (chosen.http_retries, chosen.events_address) == (9, "http://127.0.0.1:1/")
    assert (chosen.kube_api_qps, chosen.kube_api_burst, chosen.graceful_shutdown) == (50, 9, 540)
    assert (chosen.leader_elect, chosen.lease_timing) == (True, Timing(40, 30, 5))
    usual = settings()
    assert (usual.namespaces, usual.kube_api_qps, usual.aws_roles.rules) == ((), 0, ())


def test_a_flag_beats_aws_region_which_beats_the_default_region(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "last")
    monkeypatch.setenv("AWS_REGION", "")
    monkeypatch.setenv("TEMPLATE_BUCKET", "bucket")
    assert CloudFormationSettings.of(settings()) == CloudFormationSettings("last", "bucket")
    monkeypatch.setenv("AWS_REGION", "second")
    assert CloudFormationSettings.of(settings("--aws-region=")).region == "second"
    assert CloudFormationSettings.of(settings("--aws-region=first")).region == "first"


def test_zaps_levels_are_ours():
    lines = ("--zap-level=error", "--zap-log-level 3", "--zap-log-level=INFO", "--log-level=warn")
    assert [parse(line)["log_level"] for line in lines] == ["error", "debug", "info", "warning"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--leader-elect=maybe", "--leader-elect"),
        ("--leader-elect false", "extra argument"),
        ("--stack-tags=a=1,b=", "'b=' is not KEY=VALUE"),
        ("--stack-tags=cfn-flux-controller/name=x", "is reserved"),
        ("--leader-election-leases=infra/", "is not [NAMESPACE/]NAME"),
        ("--allow-aws-role=arn:x", "NAMESPACE=IDENTITY"),
        ("--events-addr=host:80", "write a URL"),
        ("--watch-label-selector=a=(", "not a label requirement"),
        ("--watch-all-namespaces=false", "needs RUNTIME_NAMESPACE"),
        ("--leader-elekt", "No such option"),
        ("--zap-level=loud", "use debug, info"),
        ("--kube-api-timeout=5", "is not a duration"),
        ("--kube-api-timeout", "requires an argument"),
        ("--leader-election-lease-duration=45s", "shorter than the lease duration"),
    ],
)
def test_a_bad_command_line_is_explained(line, cause):
    with pytest.raises(click.UsageError) as raised:
        settings(line)
    assert cause in raised.value.format_message()


def test_tags_on_two_lines_are_refused():
    with pytest.raises(click.UsageError, match="on one line"):
        operator.make_context("operator", ["--stack-tags=a=1\nb=2"])


def test_the_manual_names_every_flag_and_variable():
    docs = Path(__file__).parents[2] / "docs"
    page = (docs / "reference/commands.md").read_text() + (
        docs / "operating/operator.md"
    ).read_text()
    names = {name for option in OPTIONS for name in (*option.opts, option.envvar) if name}
    assert (names | set(IGNORED_VARIABLES)) - set(re.findall(r"`([\w-]+)", page)) == set()
