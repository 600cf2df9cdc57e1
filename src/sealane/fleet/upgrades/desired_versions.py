"""How a cluster's orders change. They start at what is there, and never go down."""

from dataclasses import replace

from sealane.fleet.planner.model import ChildPhase, Connectivity
from sealane.fleet.upgrades.model import (
    COMPONENTS,
    ClusterVersions,
    Component,
    DesiredVersion,
    Upgrade,
)
from sealane.fleet.upgrades.record import Orders
from sealane.fleet.upgrades.versions import Version


def first_orders(site: ClusterVersions, start: Version | None) -> Orders:
    """`start` is for a cluster that is yet to be made."""
    if plane := site.reported.get("controlPlane"):
        found = {name: site.reported.get(name, plane) for name in COMPONENTS}
        return {
            name: DesiredVersion(site.dialect.of_report(version)) for name, version in found.items()
        }
    return dict.fromkeys(COMPONENTS, DesiredVersion(start)) if start else {}


def followed(site: ClusterVersions, now: float, *, sound: dict[Component, bool]) -> Orders:
    """Notes what has arrived, and rises with a cluster that someone else has upgraded."""
    orders, maker = dict(site.orders), site.provisioner
    held = maker is not None and maker.condition is ChildPhase.HELD
    for component, order in site.orders.items():
        if not held:
            orders[component] = order.resumed(now)
        elif order.held is None and order.is_under_way(now):
            orders[component] = replace(order, held=now)
    for component, order in list(orders.items()) if site.member.reach is Connectivity.UP else ():
        reported = site.reported.get(component)
        if order.reached is None:
            arrived = reported.reaches(order.value) if reported else component == "nodes"
            at_rest = maker is None or maker.condition is ChildPhase.READY
            if arrived and at_rest and sound[component]:
                orders[component] = replace(order, reached=now)
        elif reported and reported.passes(order.value):
            orders[component] = replace(order, value=site.dialect.of_report(reported))
    return orders


def renewed(site: ClusterVersions, upgrade: Upgrade, now: float) -> Orders:
    """A version that is started again has its whole deadline where it has yet to arrive."""
    orders = dict(site.orders)
    order = orders.get(upgrade.component)
    if order and order.reached is None and order.upgrade == upgrade.version.text:
        orders[upgrade.component] = order.put_off(int(now) - order.written)
    return orders


def ordered(site: ClusterVersions, upgrade: Upgrade, now: float, deadline: float) -> Orders:
    value, orders = site.target(upgrade.component, upgrade.version), dict(site.orders)
    assert value and not orders[upgrade.component].value.passes(value)
    before = orders["controlPlane"].value
    orders[upgrade.component] = DesiredVersion(
        value, upgrade.version.text, now, now + deadline, None
    )
    lags = orders["nodes"].value.minor < value.minor.plus(-site.max_skew)
    if upgrade.component == "controlPlane" and lags and "nodes" not in site.reported:
        # There is no Node to upgrade, and one made later must not be too old to join.
        orders["nodes"] = DesiredVersion(before)
    return orders
