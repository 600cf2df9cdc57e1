import asyncio
import json
import stat
from datetime import timedelta

import pytest

from sealane.base import process
from sealane.base.errors import Deferred, SealaneError, TerminalError, Waiting
from sealane.clusters import child_kubeconfig
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.errors import Unreachable
from sealane.kube.resources import NAMESPACES
from sealane.tools.toolbox import Toolbox
from tests.support.members import Caller, Relay, StandIn, add_cluster, cluster, kubeconfig
from tests.support.waiting import until

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
FORGETFUL = {"deleteUnreachable": True}


async def who(client):
    return (await client.request("POST", REVIEW, body={}))["status"]["userInfo"]["username"]


async def identity(plane):
    async with KubeClient(load_connection(plane.kubeconfig)) as client:
        return (await client.get(NAMESPACES, "", "kube-system"))["metadata"]["uid"]


async def start(world, member, **spec):
    await add_cluster(world, member, **spec)
    await world.start()
    await world.settle()


async def recheck(world, state="Ready", saying=""):
    await world.request("cluster/member")
    await world.settle()
    await world.in_state("cluster/member", state, saying)


async def test_a_tenant_writes_to_the_hub_as_an_account_and_elsewhere_only_if_named(
    world, plane, member_plane
):
    await world.apply(cluster("hub"))
    await add_cluster(world, kubeconfig(member_plane, context={"namespace": "theirs"}))
    await world.start(trust_authors=False)
    account = f"system:serviceaccount:{world.namespace}:"
    for name in ("", "hub"):
        target = await Caller(world, name).connect()
        assert await who(target.client) == f"{account}default"
        assert (target.namespace, target.record.identity) == (
            world.namespace,
            await identity(plane),
        )
    plain = await Caller(world).connect()
    named = await Caller(world, serviceAccountName="ci", provider={"namespace": "mine"}).connect()
    assert not (await who(plain.client)).startswith(account)
    assert await who(named.client) == f"{account}ci"
    assert (plain.namespace, named.namespace) == ("theirs", "mine")
    assert plain.record.identity == named.record.identity == await identity(member_plane)
    assert plain.key == (await Caller(world).connect()).key != named.key


async def test_a_trusted_author_has_the_operators_rights_and_files(world, member_plane):
    world.env["KUBECONFIG"] = str(member_plane.kubeconfig)
    await world.start()
    assert await who((await Caller(world, "").connect()).client) == await who(world.client)
    context = json.loads(kubeconfig(member_plane))["current-context"]
    for provider in ({"kubeconfig": str(member_plane.kubeconfig)}, {"context": context}):
        target = await Caller(world, "", provider=provider).connect()
        assert target.record.identity == await identity(member_plane)


async def test_nothing_gets_a_tenant_the_operators_login_disk_or_a_command(world, member_plane):
    world.env["KUBECONFIG"] = str(world.kubeconfig)
    await world.start(trust_authors=False)
    ran, file = world.dir / "ran", str(world.dir / "file")
    refused = {
        "exec": kubeconfig(member_plane, {"exec": {"command": "touch", "args": [str(ran)]}}),
        "tokenFile": kubeconfig(member_plane, {"tokenFile": file}),
        "client-key": kubeconfig(member_plane, {"client-key": file}),
        "certificate-authority": kubeconfig(member_plane, **{"certificate-authority": file}),
    }
    providers = {name: {"kubeconfig": text} for name, text in refused.items()}
    for name, provider in (providers | {n: {n: "a"} for n in ("context", "cluster")}).items():
        with pytest.raises(TerminalError, match=f"{name} .*--trust-authors"):
            await Caller(world, "", provider=provider).connect()
    assert not ran.exists()
    with pytest.raises(TerminalError, match="serviceAccountName"):
        await Caller(world, "", serviceAccountName="other:admin").connect()
    async with StandIn() as server:
        await Caller(world, "", provider={"kubeconfig": server.with_user({})}).connect()
        assert server.logins == [""]


async def test_a_missing_cluster_is_waited_for_and_its_status_wakes_nobody(world):
    await world.start()
    caller = Caller(world)
    with pytest.raises(Waiting, match="no Cluster member"):
        await caller.connect()
    async with StandIn() as server:
        await add_cluster(world, server)
        await world.ready("cluster/member")
        assert caller.wakings == 1
        asked = len(server.logins)
        await caller.connect()
        assert len(server.logins) == asked
        assert caller.reader.redact("sent a-fixed-token") == "sent [secret]"
        await world.skip(2000)
        assert caller.wakings == 1


async def test_rotated_credentials_get_a_new_client_and_the_old_lasts_while_held(world):
    async with StandIn() as server:
        await start(world, server)
        caller, links = Caller(world), world.operator.connector.clients
        old = await caller.connect()
        await world.secret("member-kubeconfig", value=server.with_user({"token": "rotated"}))
        await until(lambda: caller.wakings and "rotated" in server.logins)
        new = await caller.connect()
        assert new.key != old.key and new.record == old.record
        held = old.client.view()
        del old
        await world.skip(6)
        assert await held.request("GET", "/version") and len(links) == 2
        del held
        await world.skip(6)
        assert len(links) == 1


async def test_a_lost_cluster_fails_at_once_and_wakes_its_users_when_back(world, member_plane):
    async with Relay(member_plane) as relay:
        await start(world, relay, interval="24h")
        caller = Caller(world)
        target = await caller.connect()
        relay.cut()
        with pytest.raises(Unreachable):
            await who(target.client)
        await world.in_state("cluster/member", "Failed", "cannot reach")
        await world.settle()
        relay.mend()
        with pytest.raises(Unreachable):
            await caller.connect()
        await world.skip(61)
        await until(lambda: caller.wakings == 2)
        assert (await caller.connect()).record == target.record


async def test_a_slow_cluster_holds_up_one_pass_and_no_other_cluster(world, member_plane):
    async with Relay(member_plane) as relay:
        relay.stall()
        await start(world, member_plane)
        first, second = (
            Caller(world, "", name, provider={"kubeconfig": relay.kubeconfig}) for name in "ab"
        )
        waiting = asyncio.create_task(first.connect())
        await asyncio.sleep(0)
        with pytest.raises(Deferred):
            await second.connect()
        assert await who((await Caller(world).connect()).client) and not waiting.done()
        relay.cut()
        with pytest.raises(Unreachable):
            await waiting
        assert second.wakings == 1


async def test_a_rebuilt_cluster_is_noticed_and_never_taken_for_the_old(world):
    async with StandIn() as server:
        await start(world, server, provider=FORGETFUL)
        caller, named = Caller(world), Caller(world, name="b", provider={"clusterIdentifier": "x"})
        old, identified = await caller.connect(), await named.connect()
        server.uid = "second"
        await recheck(world)
        new = await caller.connect()
        assert (caller.wakings, new.record.identity) == (1, "second") and new.key != old.key
        with pytest.raises(SealaneError, match=r"not the one.*ABANDON"):
            await caller.reconnect(old.record)
        assert await caller.reconnect(old.record, moved=True) is None
        assert (await named.reconnect(identified.record)).record.identity == "second"


async def test_without_the_right_to_read_it_identity_does_not_follow_the_user(world, member_plane):
    await world.start()
    admin = json.loads(kubeconfig(member_plane))["users"][0]["user"]
    one, other = [
        await Caller(world, "", provider={"kubeconfig": text}).connect()
        for text in (kubeconfig(member_plane, admin | {"as": name}) for name in "ab")
    ]
    assert one.record == other.record and one.record.identity.startswith("address-")
    promoted = Caller(world, "", provider={"kubeconfig": kubeconfig(member_plane)})
    assert await promoted.reconnect(one.record)
    assert await promoted.reconnect(one.record, moved=True) is None


async def test_a_move_reaches_the_old_cluster_for_as_long_as_it_can_be_named(world, member_plane):
    await start(world, member_plane)
    on_member, on_hub = await Caller(world).connect(), await Caller(world, "").connect()
    inline = Caller(world, "", provider={"kubeconfig": kubeconfig(member_plane)})
    assert (await inline.reconnect(on_hub.record, moved=True)).key == on_hub.key
    assert (await Caller(world, "").reconnect(on_member.record, moved=True)).key == on_member.key
    await world.delete("cluster/member")
    await world.gone("cluster/member")
    await world.settle()
    assert await Caller(world, "").reconnect(on_member.record, moved=True) is None
    assert await Caller(world, provider=FORGETFUL).reconnect(on_member.record) is None
    with pytest.raises(Waiting, match=r"Cluster member is gone.*ABANDON"):
        await Caller(world).reconnect(on_member.record)


async def test_a_destroy_outlives_the_secret(world, member_plane):
    await start(world, member_plane)
    caller = Caller(world)
    target = await caller.connect()
    await world.delete("secret/member-kubeconfig")
    await world.in_state("cluster/member", "Failed", "no Secret member-kubeconfig")
    assert await who((await caller.reconnect(target.record)).client)


async def test_only_an_hour_of_silence_forgets_and_a_restart_keeps_the_count(world, member_plane):
    async with Relay(member_plane) as relay:
        await start(world, relay, provider=FORGETFUL)
        record = (await Caller(world).connect()).record
        await world.skip(7200)
        relay.cut()
        await recheck(world, "Failed")
        await world.skip(3500)
        await world.restart()
        await world.settle()
        await world.skip(200)
        with pytest.raises(Unreachable, match="ABANDON"):
            await Caller(world).reconnect(record)
        await world.skip(101)
        assert await Caller(world).reconnect(record) is None
        with pytest.raises(Unreachable):
            await Caller(world, provider={"deleteUnreachable": False}).reconnect(record)


async def test_a_step_of_the_wall_clock_is_no_silence(world, member_plane, monkeypatch):
    async with Relay(member_plane) as relay:
        await start(world, relay, provider=FORGETFUL)
        record = (await Caller(world).connect()).record
        relay.cut()
        await recheck(world, "Failed")
        tomorrow = world.clock.now() + timedelta(days=1)
        monkeypatch.setattr(world.clock, "now", lambda: tomorrow)
        with pytest.raises(Unreachable):
            await Caller(world).reconnect(record)


@pytest.mark.parametrize("fault", ["401", "certificate"])
async def test_a_refusal_or_a_wrong_certificate_never_forgets(world, plane, member_plane, fault):
    await start(world, member_plane, provider=FORGETFUL)
    record = (await Caller(world).connect()).record
    entry = json.loads(kubeconfig(member_plane))["clusters"][0]["cluster"]
    broken, saying = {
        "401": (kubeconfig(member_plane, {"token": "expired"}), "refuses the credentials"),
        "certificate": (kubeconfig(plane, server=entry["server"]), "certificate"),
    }[fault]
    await world.secret("member-kubeconfig", value=broken)
    await world.in_state("cluster/member", "Failed", saying)
    await world.skip(86400)
    with pytest.raises(SealaneError, match=f"{saying}.*ABANDON"):
        await Caller(world).reconnect(record)


async def test_a_child_process_gets_the_same_login_and_account(world):
    await world.start(trust_authors=False)
    target = await Caller(world, "").connect()
    async with target.kubeconfig_file(world.dir) as path:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        argv = [str(await Toolbox().path("kubectl")), f"--kubeconfig={path}", "auth", "whoami"]
        done = await process.run(argv, env={"HOME": str(world.dir)}, timeout=60)
    assert f"system:serviceaccount:{world.namespace}:default" in str(done.stdout)
    assert not path.parent.exists()


async def test_a_childs_token_is_kept_fresh(world, monkeypatch):
    monkeypatch.setattr(child_kubeconfig, "_REFRESH_SECONDS", 0.01)
    source = world.dir / "token"
    source.write_text("first")
    async with StandIn() as server:
        await start(world, server.with_user({"tokenFile": str(source)}))
        target = await Caller(world).connect()
        async with target.kubeconfig_file(world.dir) as path:
            token = path.parent / json.loads(path.read_text())["users"][0]["user"]["tokenFile"]
            assert token.read_text() == "first"
            source.write_text("second")
            target.client.connection.auth.refused()
            await until(lambda: token.read_text() == "second")


async def test_the_timeout_of_a_request_can_be_set(world, member_plane):
    async with Relay(member_plane) as relay:
        await start(world, relay, provider={"kubeClientSettings": {"timeout": 1, "qps": 100}})
        target = await Caller(world).connect()
        relay.stall()
        await asyncio.sleep(0.05)
        with pytest.raises(Unreachable, match="no answer in time"):
            await asyncio.wait_for(who(target.client), 8)
