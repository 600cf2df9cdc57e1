"""An IngressController's fields become the values that the ingress-nginx chart needs."""

import base64
import copy

import pytest

from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.kinds.helm.ingress.adapter import INGRESS_CONTROLLER
from sealane.kinds.helm.ingress.model import IngressControllerSpec
from sealane.kinds.helm.ingress.values import get
from sealane.kinds.helm.ingress.variant import REPOSITORY, final_values, with_defaults
from sealane.kinds.helm.values import at_path, merge
from tests.support.manifests import manifest

C, HOOK = "controller", "controller.admissionWebhooks"
SOURCE = {"kind": "GitSource", "name": "source"}
SOCKET = {"tcpSocket": {"port": 80}}


def tree(fields):
    result = {}
    for path, value in fields.items():
        result = merge(result, at_path(path, value))
    return result


def finish(fields, base=None, name="edge"):
    return final_values(IngressControllerSpec.model_validate(tree(fields)), base or {}, name)


def test_nothing_is_sent_for_an_unset_field_and_false_and_zero_are():
    assert finish({}).values == {}
    given = {f"{C}.replicaCount": 0, "rbac.create": False}
    assert finish(given | {f"{C}.service": None}).values == tree(given)


def test_typed_fields_merge_deeply_over_values_and_leave_those_unchanged():
    base = tree({f"{C}.replicaCount": 1, f"{C}.config.a": "1", f"{C}.image.tag": "v2"})
    before = copy.deepcopy(base)
    values = finish({f"{C}.replicaCount": 3, f"{C}.config.b": "2"}, base).values
    image = {"tag": "v2", "digest": ""}
    assert values == {C: {"replicaCount": 3, "config": {"a": "1", "b": "2"}, "image": image}}
    assert base == before


@pytest.mark.parametrize(
    ("path", "value", "sent_at", "sent"),
    [
        (f"{C}.heathCheckHost", "::1", C, {"healthCheckHost": "::1"}),
        (f"{C}.terminateGracePeriodSeconds", 5, C, {"terminationGracePeriodSeconds": 5}),
        (f"{C}.autoscaling.controllerAutoscalingBehavior", {}, f"{C}.autoscaling.behavior", {}),
        (f"{HOOK}.service.loadBalancerIPs", "::1", f"{HOOK}.service.loadBalancerIP", "::1"),
        (f"{C}.podLabels.loadBalancerIPs", "a", f"{C}.podLabels", {"loadBalancerIPs": "a"}),
        (f"{HOOK}.patch.runAsUser", 7, f"{HOOK}.createSecretJob.securityContext.runAsUser", 7),
        (
            f"{HOOK}.patch.image.runAsUser",
            "7",
            f"{HOOK}.patchWebhookJob.securityContext.runAsUser",
            7,
        ),
        (
            f"{C}.addHeaders",
            {"g": {"X-A": 1}, "X-B": True},
            f"{C}.addHeaders",
            {"X-A": "1", "X-B": "true"},
        ),
        (f"{C}.tolerations", {"key": "a"}, f"{C}.tolerations", [{"key": "a"}]),
        (
            f"{C}.dnsConfig.options",
            "ndots:2",
            f"{C}.dnsConfig.options",
            [{"name": "ndots", "value": "2"}],
        ),
        (
            f"{C}.config",
            {"a": 10000000, "b": "{{x"},
            f"{C}.config",
            {"a": "10000000", "b": '{{ "{{" }}x'},
        ),
        (f"{C}.image", {"tag": "v2", "digest": "d"}, f"{C}.image.digest", "d"),
        (f"{C}.image.registry", "mirror.test", f"{C}.image.digest", None),
        (f"{HOOK}.patch.image.repository", "a/b", f"{HOOK}.patch.image.digest", ""),
        (f"{C}.livenessProbe", SOCKET, f"{C}.livenessProbe", SOCKET | {"httpGet": None}),
        (f"{C}.lifecycle.preStop.sleep", {}, f"{C}.lifecycle.preStop", {"sleep": {}, "exec": None}),
        (f"{C}.containerPort.http", 8080, f"{C}.extraArgs", {"http-port": "8080"}),
        (f"{C}.metrics.port", 9000, f"{C}.readinessProbe", {"httpGet": {"port": 9000}}),
        (f"{C}.healthCheckPath", "/up", f"{C}.livenessProbe", {"httpGet": {"path": "/up"}}),
        ("dhParam", "-----BEGIN x", "dhParam", base64.b64encode(b"-----BEGIN x").decode()),
    ],
)
def test_a_field_is_sent_as_the_chart_needs_it(path, value, sent_at, sent):
    result = finish({path: value})
    assert (get(result.values, sent_at), result.notices) == (sent, [])


def test_a_typed_handler_replaces_one_from_the_values():
    base = tree({f"{C}.livenessProbe.exec.command": ["true"]})
    values = finish({f"{C}.livenessProbe": SOCKET, f"{C}.metrics.port": 9000}, base).values
    assert values[C]["livenessProbe"] == SOCKET | {"httpGet": None}


@pytest.mark.parametrize("field", ["ingressClassResource.name", "ingressClass"])
def test_controllers_of_different_classes_share_no_claim(field):
    one, other = (finish({f"{C}.{field}": name}).values for name in ("public", "private"))
    for path in (
        "ingressClass",
        "electionID",
        "ingressClassResource.name",
        "ingressClassResource.controllerValue",
    ):
        assert "public" in get(one[C], path)
        assert "private" in get(other[C], path)


@pytest.mark.parametrize(
    ("fields", "base", "saying"),
    [
        ({}, {C: {"kind": "daemonset"}}, "exactly Deployment or DaemonSet"),
        ({f"{C}.keda.enabled": True}, {C: {"autoscaling": {"enabled": True}}}, "turn one off"),
        ({"rbac.scope": True}, {}, "also set controller.scope.enabled"),
        ({"helmOptions.disableWebhooks": True}, {}, "no pod could start"),
        ({"fullnameOverride": "x" * 43}, {}, "something shorter"),
        ({f"{HOOK}.patch.runAsUser": 1, f"{HOOK}.patch.image.runAsUser": 2}, {}, "keep only"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(fields, base, saying):
    with pytest.raises(TerminalError, match=saying):
        finish(fields, base)


def test_a_release_name_is_too_long_only_when_a_service_name_would_be():
    assert finish({}, name="x" * 28).notices == []
    assert finish({f"{HOOK}.enabled": False}, name="x" * 29).notices == []
    with pytest.raises(TerminalError, match="fullnameOverride"):
        finish({}, name="x" * 29)


@pytest.mark.parametrize(
    "fields",
    [
        {"podSecurityPolicy.enabled": True},
        {f"{HOOK}.existingPsp": "old"},
        {"defaultBackend.autoscaling.controllerAutoscalingBehavior": {}},
        {"defaultBackend.livenessProbe.tcpSocket": {"port": 80}},
        {f"{C}.service.internal.enabled": True},
        {f"{C}.metrics.service.nodePort": "30100"},
        {f"{C}.service.nodePorts.tcp.9000": 30900},
        {f"{C}.containerPort.http": 81, f"{C}.extraArgs.http-port": 82},
        {f"{C}.image.registry": "a.test", f"{C}.image.repository": "b.test/c"},
        {f"{C}.keda.enabled": True, f"{C}.kind": "DaemonSet"},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_field_without_effect_is_named(fields):
    (notice,) = finish(fields).notices
    assert notice.startswith(f"spec.{next(iter(fields))} has no effect: ")


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        ({f"{C}.service.typ": "NodePort"}, "service.typ: unknown field; did you mean type?"),
        ({f"{C}.heathCheckHost": "a", f"{C}.healthCheckHost": "b"}, "remove heathCheckHost"),
        ({"tcp": {"9000": {"apps/db": "5432"}}}, "spec.tcp: each key must be a port"),
        ({f"{C}.sysctls": {"a": {"k": "1"}, "b": {"k": "2"}}}, "k is given twice"),
        ({f"{C}.metrics.serviceMonitor.metricRelabelings": ["drop"]}, "must be a mapping"),
        ({"dhParam": "a", "dhParamFrom": {"name": "b", "key": "c"}}, "not both"),
    ],
)
def test_a_bad_spec_is_refused_without_a_cluster(fields, saying):
    obj = manifest("IngressController", "edge", "sealane.dev/v1", spec=tree(fields))
    (problem,) = INGRESS_CONTROLLER.validate(obj)
    assert saying in str(problem)


@pytest.mark.parametrize(
    ("fields", "repository", "version"),
    [
        ({}, REPOSITORY, "4.15.1"),
        ({"sourceRef": SOURCE}, REPOSITORY, "4.15.1"),
        ({"helmOptions.version": "4.14.0"}, REPOSITORY, "4.14.0"),
        ({"sourceRef": SOURCE, "helmOptions.chart": "ingress-nginx"}, "", ""),
        ({"helmOptions.repositoryOpts.repo": "https://a.test"}, "https://a.test", "4.15.1"),
        ({"helmOptions.chart": "oci://a.test/ingress-nginx"}, "", "4.15.1"),
        ({"helmOptions.chart": "oci://a.test/fork"}, "", ""),
    ],
)
def test_the_defaults_apply_only_to_the_upstream_chart(fields, repository, version):
    release = with_defaults(IngressControllerSpec.model_validate(tree(fields)))
    assert (release.repository_opts.repo, release.version) == (repository, version)


def test_secrets_and_config_maps_of_extra_containers_are_references():
    sidecar = {
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "a"}}}],
        "envFrom": [{"secretRef": {"name": "all"}}, {"configMapRef": {"name": "settings"}}],
    }
    backend = {"extraEnvs": [{"valueFrom": {"configMapKeyRef": {"name": "pages", "key": "a"}}}]}
    spec = {
        "controller": {"extraInitContainers": [sidecar], "config": {"secret": "not-a-name"}},
        "defaultBackend": backend,
    }
    owner = Key("IngressController", "team", "edge")
    found = [
        ref for field in INGRESS_CONTROLLER.reference_fields for ref in field.find(spec, owner)
    ]
    assert {str(ref.key) for ref in found} == {
        "Secret/key",
        "Secret/all",
        "ConfigMap/settings",
        "ConfigMap/pages",
    }
