"""The metrics, events and namespace isolation that users of the Pulumi operator rely on."""

from tests.support.endpoints import free_addresses, samples
from tests.support.pulumi import secret_ref, yaml_project
from tests.support.world import World, condition


async def test_events_and_metrics_have_upstreams_names(world, stacks):
    address = free_addresses(1)[0]
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    cases = {
        "good": ({}, "StackCreated"),
        "invalid": ({"branch": None}, "StackConfigInvalid"),
        "no-login": ({"gitAuthSecret": "absent"}, "StackGitAuthenticationFailure"),
        "no-secret": ({"envSecrets": ["absent"]}, "StackInitializationFailure"),
        "no-stack": ({"useLocalStackOnly": True}, "StackNotFound"),
    }
    await world.apply(*(stacks.stack(name, **spec) for name, (spec, _) in cases.items()))
    await world.start(metrics_address=address)
    for name in cases:
        await world.wait(f"stack/{name}", lambda o: "lastUpdate" in o["status"])
    await world.settle()
    values = await samples(address)
    for name, (_, reason) in cases.items():
        events, failed = await world.events(name), name != "good"
        wanted = {reason, "StackUpdateFailure" if failed else "StackUpdateDetected"}
        assert wanted <= {event["reason"] for event in events}
        assert {event["source"]["component"] for event in events} == {"stack-controller"}
        assert values["stacks_failing", name, world.namespace] == failed
    assert (values["stacks_active",], values["programs_active",]) == (5, 0)
    assert values["stacks_reconciling", "good", world.namespace] == 0
    assert ("controller_runtime_active_workers", "stack-controller") in values
    await world.delete("stack/invalid")
    await world.gone("stack/invalid")
    await world.settle()
    assert ("stacks_failing", "invalid", world.namespace) not in await samples(address)


async def test_another_namespaces_secret_is_refused_until_isolation_is_waived(world, stacks):
    other = World(world.client, world.kubeconfig, world.dir)
    await other.open()
    await other.secret("shared", key="a shared value")
    unwatched = await other.apply(stacks.stack("unwatched"))
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    ref = secret_ref("shared", "key", namespace=other.namespace)
    await world.apply(stacks.stack("env", envRefs={"SHARED": ref}))
    await world.apply(stacks.stack("config", secretsRef={"shared": ref}))
    await world.start()
    for name in ("stack/env", "stack/config"):
        stalled = condition(await world.wait(name, lambda o: condition(o, "Stalled")), "Stalled")
        assert stalled["reason"] == "CrossNamespaceRefForbidden"
        assert "INSECURE_NO_NAMESPACE_ISOLATION" in stalled["message"]
    assert stacks.take_calls() == []
    await world.restart(cross_namespace_secrets=True)
    await world.ready("stack/env")
    await world.ready("stack/config")
    assert await other.get("stack/unwatched") == unwatched
