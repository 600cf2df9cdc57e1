"""The statuses that the simulated kubelet reports."""

from datetime import UTC, datetime, timedelta

import pytest

from sealane.local.simulated.pods import ANNOTATION, next_restart, pod_status

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def pod(behavior, policy="Always", status=None, **metadata):
    spec = {"restartPolicy": policy, "containers": [{"name": "app", "image": "app:1"}]}
    metadata["annotations"] = {ANNOTATION: behavior} if behavior else {}
    return {"metadata": metadata, "spec": spec, "status": status or {"phase": "Pending"}}


def summary(status):
    [(state, detail)] = status["containerStatuses"][0]["state"].items()
    ready = next(each["status"] for each in status["conditions"] if each["type"] == "Ready")
    return f"{status['phase']} {detail.get('reason', state)} {ready}"


@pytest.mark.parametrize(
    ("behavior", "policy", "expected"),
    [
        (None, "Always", "Running running True"),
        (None, "Never", "Succeeded Completed False"),
        (None, "OnFailure", "Succeeded Completed False"),
        ("running", "Never", "Running running True"),
        ("unready", "Always", "Running running False"),
        ("crash", "Always", "Running CrashLoopBackOff False"),
        ("crash", "OnFailure", "Running CrashLoopBackOff False"),
        ("crash", "Never", "Failed Error False"),
        ("carsh", "Always", "Pending CreateContainerConfigError False"),
    ],
)
def test_a_status_follows_the_annotation_and_then_rests(behavior, policy, expected):
    status = pod_status(pod(behavior, policy), NOW)
    assert summary(status) == expected
    assert pod_status(pod(behavior, policy, status), NOW + timedelta(seconds=9)) == status
    deleted = pod_status(pod(behavior, policy, status, deletionTimestamp="now"), NOW)
    assert deleted["phase"] in ("Succeeded", "Failed")


def test_a_crashing_container_restarts_with_the_kubelets_back_off():
    status, now, waits = None, NOW, []
    for restarts in range(1, 9):
        status = pod_status(pod("crash", status=status), now)
        assert status["containerStatuses"][0]["restartCount"] == restarts
        waits.append((next_restart(status) - now).total_seconds())
        now = next_restart(status)
    assert waits == [10, 20, 40, 80, 160, 300, 300, 300]
    assert summary(pod_status(pod(None, status=status), now)) == "Running running True"
