"""The command line of `sealane operator`, in its own words and in the Pulumi operator's."""

import re
from pathlib import Path

import click
import pytest

from sealane.cli.operator import IGNORED_VARIABLES, OPTIONS, operator, settings_from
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
    assert (chosen.namespaces, chosen.stack_workers) == (("a", "b"), 25)
    assert (chosen.graceful_shutdown, chosen.lease_timing) == (90, Timing(120, 45, 3))
    assert (chosen.metrics_address, chosen.health_address) == ("0", ":8081,:9440")
    assert parse("")["kube_api_timeout"] == 30


@pytest.mark.parametrize("value", ["1", "true", "", "0", "false", "yes"])
def test_only_upstreams_two_words_waive_isolation(monkeypatch, value):
    monkeypatch.setenv("INSECURE_NO_NAMESPACE_ISOLATION", value)
    assert settings().cross_namespace_secrets is (value in ("1", "true"))


def test_zaps_levels_are_ours():
    lines = ("--zap-level=error", "--zap-log-level 3", "--zap-log-level=INFO", "--log-level=warn")
    assert [parse(line)["log_level"] for line in lines] == ["error", "debug", "info", "warning"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--leader-elect=maybe", "--leader-elect"),
        ("--leader-elect false", "extra argument"),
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


def test_the_manual_names_every_flag_and_variable():
    page = (Path(__file__).parents[2] / "docs/operator.md").read_text()
    names = {name for option in OPTIONS for name in (*option.opts, option.envvar) if name}
    assert (names | set(IGNORED_VARIABLES)) - set(re.findall(r"`([\w-]+)", page)) == set()
