"""Versions in each vendor's spelling, and the ConfigMap that holds them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sealane.fleet.upgrades.model import DesiredVersion
from sealane.fleet.upgrades.versions import VendorFormat, read_version
from sealane.fleet.upgrades.versions import parse_version as v
from sealane.fleet.upgrades.versions_configmap import (
    ANNOTATION,
    as_config_map,
    is_up_to_date,
    read_desired,
)

GKE = VendorFormat(
    builds=(v("1.34.1-gke.900"), v("1.34.3-gke.99"), v("1.34.3-gke.1000")), vendor="gke"
)
EKS, PLAIN, K3S = VendorFormat(minors_only=True), VendorFormat(), VendorFormat(vendor="k3s")


@pytest.mark.parametrize(
    ("text", "numbers", "vendor"),
    [
        ("1.34", (1, 34), ""),
        ("1.30", (1, 30), ""),
        (" v1.34.6\n", (1, 34, 6), ""),
        ("1.34.7-gke.1055000", (1, 34, 7, 1055000), "gke"),
        ("1.34.7-gke.045000", (1, 34, 7, 45000), "gke"),
        ("v1.34.6-eks-bbe087e", (1, 34, 6), ""),
        ("v1.34.1+k3s1", (1, 34, 1, 1), "k3s"),
        ("v1.34.1+rke2r2", (1, 34, 1, 2), "rke2"),
        ("v1.34.1+k0s", (1, 34, 1), "k0s"),
        ("v1.34.1+vmware.1-fips", (1, 34, 1), ""),
        ("v1.34.1-aliyun.1", (1, 34, 1), ""),
        ("v1.34.0-rc.1", (1, 34, 0), ""),
    ],
)
def test_reads_every_vendors_spelling(text, numbers, vendor):
    version = v(text)
    assert (version.numbers, version.vendor) == (numbers, vendor)
    assert str(version) == text.strip().removeprefix("v")


@pytest.mark.parametrize(
    "text",
    [
        *("", "latest", "-", "1", "1.", "1.x", "1.34.", "1.34.x", "1.34.1.2", "1.34-gke.1", "1,34"),
        *("1.34.1-", "1.34.1 x", ">=1.34", "1.34.1-gke.", "1.34.1-gke.x", "1.\u0663", "9" * 999),
    ],
    ids=lambda text: text[:16],
)
def test_refuses_what_is_no_version_and_says_how_to_write_one(text):
    with pytest.raises(ValueError, match=r"write it like 1\.34") as raised:
        v(text)
    assert text[:20] in str(raised.value)
    assert len(str(raised.value)) < 200
    assert read_version(text) is None


@pytest.mark.parametrize(
    ("has", "wanted", "reaches", "passes"),
    [
        ("1.34.7", "1.34", True, False),
        ("1.34", "1.34.0", False, False),
        ("1.35", "1.34.7", True, True),
        ("1.9.9", "1.10", False, False),
        ("1.34.10", "1.34.9", True, True),
        ("v1.34.6-eks-bbe087e", "1.34.6", True, False),
        ("v1.34.6-eks-000", "1.34.6-eks-fff", True, False),
        ("1.34.7-gke.1", "1.34.7", True, False),
        ("1.34.7", "1.34.7-gke.1", False, False),
        ("1.34.7-gke.1000", "1.34.7-gke.999", True, True),
        ("1.34.7-gke.045000", "1.34.7-gke.45000", True, False),
        ("1.34.7+k3s1", "1.34.7+k3s2", False, False),
        ("1.34.7+k3s10", "1.34.7-k3s9", True, True),
        ("1.34.7+k3s2", "1.34.7", True, False),
        ("1.34.7+rke2r1", "1.34.7+rke2r2", False, False),
        ("1.34.7+k0s", "1.34.7+k0s.1", True, False),
        ("1.34.8-gke.1", "1.34.7-gke.999", True, True),
    ],
)
def test_compares_at_the_precision_that_was_written(has, wanted, reaches, passes):
    assert (v(has).reaches(v(wanted)), v(has).passes(v(wanted))) == (reaches, passes)


@pytest.mark.parametrize(
    ("vendor_format", "target", "told"),
    [
        (PLAIN, "1.34.3", "1.34.3"),
        (PLAIN, "1.34", "1.34"),
        (PLAIN, "1.34.3-gke.99", "1.34.3"),
        (PLAIN, "1.34.3-eks-abc", "1.34.3"),
        (EKS, "1.34.3-gke.99", "1.34"),
        (K3S, "1.34.3+k3s1", "1.34.3+k3s1"),
        (GKE, "1.34", "1.34.3-gke.1000"),
        (GKE, "1.34.3", "1.34.3-gke.1000"),
        (GKE, "1.34.3-gke.500", "1.34.3-gke.99"),
        (GKE, "1.34.2", "1.34.1-gke.900"),
        (GKE, "1.34.0", None),
        (GKE, "1.35.3", None),
    ],
)
def test_a_cluster_is_told_in_its_own_spelling(vendor_format, target, told):
    assert vendor_format.of_target(v(target)) == read_version(told)


@pytest.mark.parametrize(
    ("vendor_format", "reported", "value"),
    [
        (PLAIN, "v1.34.3", "1.34.3"),
        (PLAIN, "v1.34.3+vmware.1", "1.34.3"),
        (EKS, "v1.34.3-eks-abc", "1.34"),
        (K3S, "v1.34.3+k3s1", "1.34.3+k3s1"),
        (GKE, "v1.34.3-gke.045000", "1.34.3-gke.045000"),
    ],
)
def test_what_a_cluster_reports_is_spelled_as_its_provisioner_needs(vendor_format, reported, value):
    assert vendor_format.of_report(v(reported)).text == value


NUMBERS = st.lists(st.integers(0, 12), min_size=2, max_size=4).map(tuple)


def spell(numbers):
    return ".".join(map(str, numbers[:3])) + "".join(f"-gke.{n:03}" for n in numbers[3:])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(NUMBERS, NUMBERS)
def test_comparisons_agree_with_each_other(one, other):
    a, b = v(spell(one)), v(f"v{spell(other)}")
    assert (a.numbers, b.numbers) == (one, other)
    assert (a < b) == (one < other)
    assert a.reaches(b) or b.reaches(a)
    assert not (a.passes(b) and b.reaches(a))
    for vendor_format in (PLAIN, EKS):
        assert a.reaches(vendor_format.of_report(a))
        assert a.reaches(vendor_format.of_target(a))


ORDERS = {
    "controlPlane": DesiredVersion(v("1.34.2"), "1.34.2", 10, 20, None),
    "nodes": DesiredVersion(v("1.33.1")),
}


def test_the_config_map_gives_back_what_was_written():
    record = as_config_map("fleet", "a", ORDERS)
    assert record["metadata"]["name"] == "a-versions"
    assert record["data"] == {"controlPlane": "1.34.2", "nodes": "1.33.1"}
    assert read_desired(record) == ORDERS


@pytest.mark.parametrize("edit", ["1.33.9", "1.34.1", "1.34", "latest", ""])
def test_an_edit_that_lowers_or_spoils_a_value_is_put_right(edit):
    record, wanted = as_config_map("fleet", "a", ORDERS), as_config_map("fleet", "a", ORDERS)
    record["data"]["controlPlane"] = edit
    assert read_desired(record) == ORDERS
    assert not is_up_to_date(record, read_desired(wanted))


def test_an_edit_that_raises_a_value_stands():
    record = as_config_map("fleet", "a", ORDERS)
    record["data"]["nodes"] = "1.34.2"
    assert read_desired(record)["nodes"] == DesiredVersion(v("1.34.2"))


@pytest.mark.parametrize("note", ["", "[]", "7", json.dumps({"nodes": {"value": 1.3}})])
def test_the_values_outlive_a_spoiled_annotation(note):
    record = as_config_map("fleet", "a", ORDERS)
    record["metadata"]["annotations"][ANNOTATION] = note
    assert [str(order.value) for order in read_desired(record).values()] == ["1.34.2", "1.33.1"]
