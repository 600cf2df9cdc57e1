"""Plans and drift reports as tests like to read them."""

import secrets

from tests.support.world import condition


def actions(report):
    """By the object's name alone."""
    return {c["resource"].replace("/", " ").split()[-1]: c["action"] for c in changes(report)}


def fields(report, name):
    found = (c for c in changes(report) if c["resource"].replace("/", " ").split()[-1] == name)
    return {each["path"]: each for change in found for each in change.get("fields", ())}


def changes(report):
    assert not report.get("error"), report
    return report.get("changes", ())


async def ask(world, name):
    """A plan that is made now."""
    token = secrets.token_hex(4)
    await world.patch(name, {"metadata": {"annotations": {"sealane.dev/plan": token}}})
    obj = await world.wait(name, lambda o: o["status"].get("planRequest") == token, timeout=30)
    return obj["status"]["plan"]


async def approve(world, name, plan):
    before = (await world.get(name))["status"].get("runCount", 0)
    await world.patch(name, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})
    await world.wait(name, lambda o: o["status"].get("runCount", 0) > before, timeout=30)
    return await world.ready(name)


async def drifted(world, name, truth="True", count=None):
    def check(obj):
        found = changes(obj["status"].get("drift", {}))
        return (condition(obj, "Drifted") or {}).get("status") == truth and (
            count in (None, len(found))
        )

    return (await world.wait(name, check, timeout=30))["status"].get("drift", {})
