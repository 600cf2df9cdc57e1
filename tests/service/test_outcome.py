"""Which objects `sealane up --once` counts as failures."""

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.base.key import Key
from sealane.service.outcome import readiness_of


def unobserved(kind, spec, **labels):
    metadata = {"name": "web", "namespace": "default", "generation": 1, "labels": labels}
    return {"kind": kind, "metadata": metadata, "spec": spec}


def test_a_release_is_counted_and_its_children_and_rollouts_are_not():
    objects = [
        unobserved("FleetRelease", {}),
        unobserved("ManifestSet", {}, **{RELEASE_LABEL: "web"}),
        unobserved("Rollout", {"releaseRef": {"name": "web"}}),
    ]
    readiness = readiness_of(objects)
    assert readiness.failures == {Key("FleetRelease", "default", "web"): "Pending"}
    assert readiness.total == 1
