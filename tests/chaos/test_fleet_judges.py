"""Each verdict on the election, rollouts, rollbacks and the upgrade can go either way."""

import pytest

from chaos import fleet_judges
from chaos.fleet_judges import CONTROL_PLANE, NODES, Ending, Write
from chaos.judges import Passage

LEASE = "/apis/coordination.k8s.io/v1/namespaces/a/leases/leader"
APPLY = "/api/v1/namespaces/a/configmaps/web"
STATUS = "/apis/sealane.dev/v1/namespaces/a/{}/web/status"


def only(findings, expected):
    assert [expected in each for each in findings] == ([True] if expected else [])


@pytest.mark.parametrize(
    ("at", "pid", "path", "finding"),
    [
        pytest.param(5, 1, APPLY, "", id="the first leader"),
        pytest.param(15, 2, APPLY, "", id="its successor"),
        pytest.param(5, 2, APPLY, "had never led", id="a standby"),
        pytest.param(15, 1, APPLY, "after process 2", id="a deposed leader"),
        pytest.param(15, 1, LEASE, "after process 2", id="it takes the Lease back"),
        pytest.param(15, 1, STATUS.format("rollouts"), "after process 2", id="it moves a rollout"),
        pytest.param(15, 1, STATUS.format("manifestsets"), "", id="it saves its run"),
    ],
)
def test_only_the_last_leader_acts(at, pid, path, finding):
    writes = [Write(0, 1, "POST", LEASE), Write(10, 2, "PUT", LEASE), Write(at, pid, "PUT", path)]
    only(fleet_judges.second_actors(writes), finding)


@pytest.mark.parametrize(
    ("state", "is_bad", "finding"),
    [
        ("COMPLETED", False, ""),
        ("FAILED", True, ""),
        ("COMPLETED", True, "is bad, and completed"),
        ("FAILED", False, "is good, and failed"),
    ],
)
def test_only_a_bad_rollout_may_fail(state, is_bad, finding):
    ending = Ending("web-1", state, is_bad, "failed in stage one")
    only(fleet_judges.wrong_endings([ending]), finding)


@pytest.mark.parametrize(
    ("returned", "finding"),
    [
        ({"three": 2, "two": 1, "one": 3}, ""),
        ({"one": 1}, ""),
        ({"two": 1, "one": 2, "three": 3}, "one went back before three"),
    ],
)
def test_the_last_stage_goes_back_first(returned, finding):
    only(fleet_judges.disordered_rollback(returned, [["one"], ["two", "three"]]), finding)


@pytest.mark.parametrize(
    ("member", "component", "asked", "finding"),
    [
        ("west", CONTROL_PLANE, 20, ""),
        ("west", CONTROL_PLANE, 5, "before east was Ready"),
        ("west", CONTROL_PLANE, 12, "soaked 2.0s of 6"),
        ("east", NODES, 11, ""),
        ("east", NODES, 9, "its nodes before its control plane"),
    ],
)
def test_an_upgrade_takes_members_in_order_and_nodes_last(member, component, asked, finding):
    passage = Passage({(member, component): asked}, {("east", CONTROL_PLANE): 10})
    only(fleet_judges.disordered_upgrade(passage, ["east", "west"], 6, []), finding)
