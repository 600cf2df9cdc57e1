"""An object is destroyed before the writer of any Secret or ConfigMap that it refers to."""

import pytest

from sealane.api.references import Role
from sealane.base.key import Key
from sealane.reconciler.ordering.deletion_order import DeletionOrder
from sealane.registry import DEPLOYABLES

WRITER = Key("ManifestSet", "team", "writer")
VALUE_FIELDS = [
    pytest.param(kind, field, id=f"{name}.{field.path}")
    for name, kind in DEPLOYABLES.items()
    for field in kind.reference_fields
    if field.role is Role.INPUT and field.kind in ("Secret", "ConfigMap")
]


def dependents_of_writer(kind, spec):
    order, reader = DeletionOrder(), Key(kind.kind, "team", "reader")
    outputs = {"writeOutputs": {"secret": "out", "configMap": "out"}}
    order.set(WRITER, DEPLOYABLES[WRITER.kind].references(outputs, WRITER))
    order.set(reader, kind.references(spec, reader))
    return [each.name for each in order.dependents(WRITER)]


@pytest.mark.parametrize("key", ["config", "values", "template", "secret", "name"])
@pytest.mark.parametrize(("kind", "field"), VALUE_FIELDS)
def test_a_reference_counts_whatever_key_the_user_gave_it(kind, field, key):
    spec = {"name": "out"}
    for step in reversed(field.path.split(".")):
        spec = {key if "*" in step else step: spec}
    assert dependents_of_writer(kind, spec) == ["reader"]


@pytest.mark.parametrize("kind", DEPLOYABLES.values(), ids=DEPLOYABLES)
def test_free_form_values_that_look_like_a_reference_are_not_one(kind):
    lookalike = {"secretRef": {"name": "out"}, "secret": {"name": "out"}}
    assert dependents_of_writer(kind, dict.fromkeys(("values", "config"), lookalike)) == []


def test_a_secret_of_that_name_in_another_namespace_is_another_secret():
    elsewhere = {"type": "Secret", "secret": {"name": "out", "key": "k", "namespace": "other"}}
    assert dependents_of_writer(DEPLOYABLES["Stack"], {"envRefs": {"A": elsewhere}}) == []
