import pytest
from pytest import param

from sealane.base.errors import TerminalError
from sealane.kube.readiness import check_annotations, is_awaited, readiness, timeout_of

VERSIONS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "Job": "batch/v1",
    "Ingress": "networking.k8s.io/v1",
    "Role": "rbac.authorization.k8s.io/v1",
    "Gateway": "gateway.networking.k8s.io/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Widget": "example.com/v1",
    "HelmRepository": "source.toolkit.fluxcd.io/v1",
}


def live(kind, spec=None, notes=None, **status):
    annotations = {f"pulumi.com/{name}": value for name, value in (notes or {}).items()}
    return {
        "apiVersion": VERSIONS.get(kind, "v1"),
        "kind": kind,
        "metadata": {
            "namespace": "web",
            "name": "api",
            "generation": 2,
            "annotations": annotations,
        },
        "spec": spec or {},
        "status": {"observedGeneration": 2, **status},
    }


def said(type, status="True", **more):
    return [{"type": type, "status": status, **more}]


def undated(kind, conditions):
    """An object whose status has no observedGeneration of its own."""
    return live(kind) | {"status": {"conditions": conditions}}


def deployment(spec=None, **status):
    counts = {"replicas": 3, "updatedReplicas": 3, "availableReplicas": 3}
    return live("Deployment", {"replicas": 3, **(spec or {})}, **counts | status)


def stateful_set(updated, **strategy):
    spec = {"replicas": 3, "updateStrategy": strategy}
    return live("StatefulSet", spec, replicas=3, readyReplicas=3, updatedReplicas=updated)


def daemon_set(available, updated):
    counts = {"numberAvailable": available, "updatedNumberScheduled": updated}
    return live("DaemonSet", desiredNumberScheduled=2, **counts)


def pod(state, **more):
    container = {"name": "main", "image": "app", "state": state, **more}
    return live("Pod", phase="Running", containerStatuses=[container])


OVERDUE = said("Progressing", "False", reason="ProgressDeadlineExceeded")
CRASH = {"terminated": {"exitCode": 3}}
BALANCED = {"type": "LoadBalancer"}


@pytest.mark.parametrize(
    "obj",
    [
        param(deployment(), id="rolled out"),
        param(live("Deployment", {"replicas": 0}), id="scaled to nothing"),
        param(deployment({"paused": True}, updatedReplicas=0), id="paused and serving"),
        param(stateful_set(1, rollingUpdate={"partition": 2}), id="updated up to the partition"),
        param(stateful_set(0, type="OnDelete"), id="updated only on deletion"),
        param(daemon_set(2, 2), id="on every node"),
        param(live("Job", conditions=said("Complete")), id="complete"),
        param(live("Job", {"suspend": True}), id="suspended"),
        param(live("Pod", phase="Succeeded"), id="finished pod"),
        param(live("Service"), id="cluster IP"),
        param(live("Service", BALANCED, loadBalancer={"ingress": [{"ip": "x"}]}), id="address"),
        param(live("PersistentVolumeClaim", phase="Bound"), id="bound"),
        param(live("Widget", conditions=said("Ready")), id="custom resource"),
        param(live("HelmRepository", {"type": "oci"}), id="Flux gives it no status"),
        param(live("Job", notes={"skipAwait": "true", "waitFor": "condition=X"}), id="skipped"),
        param(live("Job", notes={"waitFor": "jsonpath={.status.active}"}, active=1), id="own rule"),
    ],
)
def test_is_ready(obj):
    assert readiness(obj).ready


@pytest.mark.parametrize(
    ("obj", "why"),
    [
        (deployment(availableReplicas=1), "1 of 3 replicas available"),
        (deployment(updatedReplicas=2), "2 of 3 replicas updated"),
        (deployment(replicas=4), "1 old replicas"),
        (deployment(observedGeneration=1), "has not seen"),
        (deployment(observedGeneration=1, availableReplicas=0, conditions=OVERDUE), "has not seen"),
        (live("DaemonSet") | {"status": {"desiredNumberScheduled": 0}}, "has not seen"),
        (stateful_set(0, rollingUpdate={"partition": 2}), "0 of 1 replicas updated"),
        (daemon_set(2, 1), "1 of 2 pods updated"),
        (live("Job", active=1), "0 of 1 pods succeeded"),
        (pod({"waiting": {"reason": "ErrImagePull"}}), "cannot pull app (ImagePullBackOff)"),
        (live("Service", BALANCED), "no address"),
        (live("Ingress"), "no address"),
        (live("PersistentVolumeClaim", phase="Pending"), "Pending"),
        (live("CustomResourceDefinition"), "not Established"),
        (live("Widget", observedGeneration=1), "has not seen"),
        (live("Widget", conditions=said("Ready", observedGeneration=1)), "has not seen"),
        (live("Widget", conditions=said("Ready", "False", message="no\nquota")), "no quota"),
        (live("Widget", conditions=said("Reconciling")), "Reconciling"),
        (live("Widget") | {"status": None}, "no status yet"),
        (live("Widget"), "no conditions yet"),
        (live("Widget") | {"status": "fine"}, "no status yet"),
        (live("Widget", conditions=["odd", None]), "no conditions yet"),
        (live("HelmRepository", observedGeneration=-1), "has not seen"),
        (undated("Gateway", said("Programmed", observedGeneration=1)), "has not seen"),
        (undated("Widget", said("Ready") + said("Synced", observedGeneration=1)), "has not seen"),
    ],
)
def test_says_what_it_waits_for(obj, why):
    verdict = readiness(obj)
    assert (verdict.ready, verdict.failed) == (False, False)
    assert why in verdict.why


@pytest.mark.parametrize(
    ("obj", "why"),
    [
        (deployment(availableReplicas=0, conditions=OVERDUE), "ProgressDeadlineExceeded"),
        (live("Job", conditions=said("Failed", reason="BackoffLimitExceeded")), "BackoffLimit"),
        (pod({"waiting": {"reason": "CrashLoopBackOff"}}, lastState=CRASH), "exit code 3"),
        (pod(CRASH, restartCount=2), "CrashLoopBackOff, exit code 3"),
        (live("Pod", phase="Failed", reason="Evicted"), "Evicted"),
        (live("Widget", conditions=said("Stalled", message="bad size")), "bad size"),
        (live("Widget", notes={"waitFor": "soon"}), "waitFor"),
    ],
)
def test_fails_early(obj, why):
    verdict = readiness(obj)
    assert (verdict.ready, verdict.failed) == (False, True)
    assert why in verdict.why


def test_an_object_being_deleted_is_not_ready():
    obj = deployment()
    obj["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    assert readiness(obj).why == "it is being deleted"


@pytest.mark.parametrize(
    ("rule", "met"),
    [
        ("condition=synced", True),
        ("condition=Synced=false", False),
        ("condition=Old", False),
        ("condition=Absent=False", False),
        ("jsonpath={.status.phase}=Up", True),
        ("jsonpath={$.status.phase}='Up'", True),
        ("jsonpath={.status.phase}=Down", False),
        ("jsonpath={.status.absent}", False),
        ("jsonpath={.status.open}=false", True),
        ("jsonpath={.status.ports[-1].port}=443", True),
        ("jsonpath={.status.ports[1:].port}=443", True),
        ("jsonpath={.status.ports[*].port}=443", False),
        ("jsonpath={.status.ports[7]}", False),
        ("jsonpath={.status.ports[?(@.port>100)].port}=443", True),
        ('jsonpath={.status.conditions[?(@.type=="Synced")].status}=True', True),
        ("jsonpath={..port}=80", True),
        (r"jsonpath={.metadata.annotations.pulumi\.com/waitFor}", True),
        ("jsonpath={.metadata.annotations['pulumi.com/waitFor']}", True),
        ('["condition=Synced", "jsonpath={.status.phase}"]', True),
        ('["condition=Synced", "condition=Absent"]', False),
    ],
)
def test_wait_for_replaces_the_rule(rule, met):
    conditions = said("Synced") + said("Old", observedGeneration=1) + said("Ready", "False")
    status = {"phase": "Up", "open": False, "ports": [{"port": 80}, {"port": 443}]}
    obj = live("Widget", notes={"waitFor": rule}, conditions=conditions, **status)
    check_annotations(obj)
    assert readiness(obj).ready is met


@pytest.mark.parametrize(
    "rule",
    [
        *("Ready", "condition=", "[]", "[1]", "[oops", "x" * 5000),
        *(f"jsonpath={path}" for path in (".a", "{}", "{.a[}", "{.a}=", "{..a..b}", "{.a}{.b}")),
    ],
    ids=lambda rule: rule[:24],
)
def test_a_wait_for_that_does_not_parse_names_the_object(rule):
    with pytest.raises(TerminalError, match=r"Widget web/api: annotation pulumi\.com/waitFor"):
        check_annotations(live("Widget", notes={"waitFor": rule}))


def test_a_secrets_data_is_never_quoted():
    secret = live("Secret", notes={"waitFor": "jsonpath={.data.key}=bmV3"}) | {
        "data": {"key": "b2"}
    }
    assert readiness(secret).why == "waiting for {.data.key}"


def test_only_what_can_be_unready_is_awaited():
    assert not any(is_awaited(live(kind)) for kind in ("ConfigMap", "Secret", "Role", "Service"))
    assert all(is_awaited(live(kind)) for kind in ("Deployment", "Widget", "Gateway"))
    assert is_awaited(live("ConfigMap", notes={"waitFor": "jsonpath={.data.key}"}))
    assert not is_awaited(live("Deployment", notes={"skipAwait": "true"}))


@pytest.mark.parametrize(("text", "seconds"), [("30", 30), ("5m", 600), ("-1", 600), ("", 600)])
def test_a_timeout_that_is_no_whole_number_is_ignored(text, seconds):
    job = live("Job", notes={"timeoutSeconds": text})
    assert timeout_of(job) == readiness(job).timeout == seconds
