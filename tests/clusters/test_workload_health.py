"""What real kubelets report and simulated nodes do not, and how a rolled-out workload is judged."""

from datetime import UTC, datetime

import pytest

from sealane.base.clock import timestamp
from sealane.clusters.workload_health import Moment, judge
from sealane.kube.pods import PodHealth
from sealane.kube.workloads import History, Workload

SINCE, NOW = 1000, 2000


def at(seconds):
    return timestamp(datetime.fromtimestamp(seconds, UTC))


def pod(state, last=None, *, created=100, ready=False, changed=1990, disrupted=False, **status):
    container = {"name": "main", "image": "app", "ready": ready, "state": state}
    conditions = [
        {"type": type, "status": str(ready), "lastTransitionTime": at(changed)}
        for type in ("Ready", "ContainersReady")
    ] + [{"type": "DisruptionTarget", "status": "True"}] * disrupted
    status |= {"conditions": conditions, "containerStatuses": [container | {"lastState": last}]}
    return {"metadata": {"creationTimestamp": at(created)}, "spec": {}, "status": status}


def waiting(reason):
    return {"waiting": {"reason": reason}}


def ended(reason, code):
    return {"terminated": {"reason": reason, "exitCode": code, "finishedAt": at(1990)}}


def history(*versions):
    """Each is (time, wanted, available, updated), and then False if the status is stale."""
    found = None
    for now, wanted, available, updated, *stale in versions:
        counts = Workload("r", not stale, wanted, available, available, updated, 0)
        complete = not stale and wanted == available == updated
        found = History.after(found, counts, complete=complete, now=now)
    return found


def verdict(history, *pods):
    healths = {str(n): health for n, each in enumerate(pods) if (health := PodHealth.of(each))}
    now = Moment(NOW, NOW)
    found = judge(history, healths, since=SINCE, checked_at=SINCE, timeout=600, now=now)
    return "broken" if found.fault else "held" if found.doubt else "goes on"


EVICTED = {"state": ended("Error", 137), "phase": "Failed", "reason": "Evicted"}
REBOOTED = ended("Unknown", 255)


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (pod(waiting("ContainerCreating"), created=1990), "goes on"),
        (pod(waiting("ErrImagePull"), created=1990), "held"),
        (pod(waiting("ImagePullBackOff"), created=1990), "held"),
        (pod(waiting("ImagePullBackOff"), created=1300), "broken"),
        (pod(waiting("CrashLoopBackOff"), created=1990), "broken"),
        (pod(waiting("RunContainerError"), ended("StartError", 128), created=1990), "broken"),
        (pod(waiting("CrashLoopBackOff"), REBOOTED), "goes on"),
        (pod({"running": {"startedAt": at(1995)}}, REBOOTED), "goes on"),
        (pod({"running": {"startedAt": at(1991)}}, ended("OOMKilled", 137), ready=True), "broken"),
        (pod(**EVICTED), "broken"),
        (pod(**EVICTED, changed=SINCE - 1), "goes on"),
        (pod(**EVICTED, disrupted=True), "goes on"),
    ],
)
def test_one_pod_of_an_available_workload(seen, expected):
    assert verdict(history((SINCE, 3, 3, 3), (1990, 3, 2, 3)), seen) == expected


def test_a_scale_from_zero_has_time_to_start_but_not_to_be_stuck():
    scaled = history((SINCE, 0, 0, 0), (1990, 1, 0, 1))
    assert verdict(scaled, pod(waiting("ContainerCreating"), created=1990)) == "goes on"
    assert verdict(scaled, pod(waiting("ErrImagePull"), created=1990)) == "broken"


def test_replacing_a_pod_that_never_starts_is_no_progress():
    rejected = [(now, 3, 2, 2 + now // 100 % 2) for now in range(1100, NOW, 100)]
    assert verdict(history((SINCE, 3, 3, 3), *rejected)) == "broken"


def test_a_long_restart_that_surges_is_progress():
    restarted = [(1100 + 100 * n, 20, 20, n) for n in range(9)]
    assert verdict(history((SINCE, 20, 20, 20), (1050, 20, 20, 20, False), *restarted)) == "goes on"
