"""How `diff --path` tells sources apart, for every kind, alone and as a template."""

import pytest

from sealane.registry import ADAPTERS
from sealane.service.diff.select import filter_by_source
from sealane.service.errors import Refused


def deployable(kind, namespace, spec):
    return {"kind": kind, "metadata": {"name": "web", "namespace": namespace}, "spec": spec}


def release(kind, namespace, spec):
    return deployable("FleetRelease", namespace, {"template": {"kind": kind, "spec": spec}})


def source(kind="GitSource", **more):
    return {"sourceRef": {"kind": kind, "name": "infra", **more}}


@pytest.mark.parametrize("kind", ADAPTERS)
@pytest.mark.parametrize("make", [deployable, release])
@pytest.mark.parametrize(
    ("namespace", "spec", "names"),
    [
        ("a", source("OCIRepository"), ["GitSource/infra", "OCIRepository/infra"]),
        ("b", source(), ["a/GitSource/infra", "b/GitSource/infra"]),
        ("a", source(namespace="b"), ["a/GitSource/infra", "b/GitSource/infra"]),
    ],
)
def test_two_sources_of_one_name_are_told_apart(kind, make, namespace, spec, names):
    objects = [make(kind, "a", source()), make(kind, namespace, spec)]
    for ambiguous in (None, "infra"):
        with pytest.raises(Refused, match="several sources") as refused:
            filter_by_source(objects, ambiguous)
        assert refused.value.choices == names
    for obj, name in zip(objects, names, strict=True):
        assert filter_by_source(objects, name) == filter_by_source(objects, name.lower()) == [obj]


@pytest.mark.parametrize("kind", ADAPTERS)
def test_one_source_needs_no_name_and_a_pinned_object_follows_none(kind):
    following = [deployable(kind, "a", source()), release(kind, "b", source(namespace="a"))]
    pinned = deployable(kind, "c", source() | {"pinnedRevision": "abc"})
    assert filter_by_source([*following, pinned], None) == [*following, pinned]
    assert filter_by_source([*following, pinned], "infra") == following


def test_a_repository_in_the_spec_is_named_by_its_url_without_credentials():
    inline = deployable("Stack", "a", {"projectRepo": "https://me:hunter2@example.com/infra"})
    program = deployable("Stack", "a", {"programRef": {"name": "code"}})
    assert filter_by_source([inline, program], None) == [inline, program]
    with pytest.raises(Refused) as refused:
        filter_by_source([inline, deployable("Stack", "a", source())], None)
    assert refused.value.choices == ["https://example.com/infra", "infra"]
    assert filter_by_source([inline, program], "https://example.com/infra") == [inline]
