"""When a custom resource with no Ready condition is ready. The kinds are shaped like real ones."""

import time
from email.utils import formatdate

import pytest
from pytest import param

from sealane.kube.config import ServerClock
from sealane.kube.expected_status import STATUS_SECONDS, decide, expected_of
from sealane.kube.openapi import Schema
from sealane.kube.readiness import readiness
from sealane.kube.resources import Resource
from sealane.registry import KINDS

CONDITIONS = {"properties": {"conditions": {"type": "array"}}}
BINDINGS = {"properties": {"bindings": {"type": "array"}}}
ENUM = {"properties": {"conditions": {"items": {"properties": {"type": {"enum": ["Ready"]}}}}}}
SYNCED = {"conditions": [{"type": "Synced", "status": "True"}]}
PENDING = {"conditions": [{"type": "Programmed", "status": "Unknown"}]}


def column(type="string", **more):
    return [{"name": "Ready", "type": type, **more}]


def kind(status=None, columns=(), subresource=True, group="example.com"):
    resource = Resource(f"{group}/v1", "Widget", "widgets", has_status=subresource)
    return expected_of(resource, Schema({"properties": {"status": status}}), list(columns))


def when_ready(expected, status):
    verdict = readiness({"apiVersion": "a.b/v1", "kind": "W", "metadata": {}, "status": status})
    ages = {"at once": 0, "soon": STATUS_SECONDS}
    return next((name for name, age in ages.items() if decide(verdict, expected, age).ready), "no")


CERTIFICATE = kind(CONDITIONS, column(jsonPath='.status.conditions[?(@.type == "Ready")].status'))
CROSSPLANE = kind(CONDITIONS, column(jsonPath=".status.conditions[?(@.type=='Ready')].status"))
PROMETHEUS = kind(CONDITIONS, column("integer", jsonPath=".status.availableReplicas"))
DESCRIBED = kind(CONDITIONS, column(description="The state of the resource"))


@pytest.mark.parametrize(
    ("expected", "status", "ready"),
    [
        param(kind(subresource=False), None, "at once", id="no status declared"),
        param(kind(BINDINGS), None, "soon", id="ServiceMonitor"),
        param(kind(BINDINGS), {"bindings": []}, "soon", id="a default"),
        param(kind(BINDINGS), {"bindings": [{}]}, "at once", id="reported"),
        param(kind(BINDINGS, subresource=False), None, "soon", id="AppProject"),
        param(kind(), None, "soon", id="only a subresource"),
        param(kind(CONDITIONS), {"phase": "New"}, "soon", id="no conditions yet"),
        param(kind(CONDITIONS), PENDING, "soon", id="Gateway with no controller"),
        param(PROMETHEUS, None, "soon", id="a Ready column that counts"),
        param(PROMETHEUS, SYNCED, "at once", id="other conditions"),
        param(CERTIFICATE, None, "no", id="Certificate"),
        param(CROSSPLANE, SYNCED, "no", id="synced, and not yet Ready"),
        param(kind(ENUM), SYNCED, "no", id="promised by the schema"),
        param(DESCRIBED, None, "no", id="a Ready column of unknown path"),
        param(DESCRIBED, SYNCED, "at once", id="which may show another field"),
    ],
)
def test_waits_for_what_the_kind_declares(expected, status, ready):
    assert when_ready(expected, status) == ready


@pytest.mark.parametrize("own", [k for k in KINDS if k.kind != "Program"], ids=lambda k: k.kind)
def test_our_own_kinds_wait_for_their_status(own):
    columns = [{"name": c.name, "type": c.type, "jsonPath": c.path} for c in own.columns]
    assert when_ready(kind(columns=columns, group=own.group), None) == "no"


def test_the_servers_clock_comes_from_its_date_header():
    clock = ServerClock()
    clock.observe(formatdate(time.time() - 3600, usegmt=True))
    clock.observe("")
    assert clock.ahead == pytest.approx(-3600, abs=60)
