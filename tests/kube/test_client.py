"""The client and discovery, against the real API server."""

import asyncio
import contextlib
import dataclasses

import pytest
from aiohttp import web

from sealane.base.errors import TerminalError
from sealane.kube.auth import TokenFileAuth
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError, Conflict, Gone, NotFound, Unreachable
from sealane.kube.resources import CONFIG_MAPS, NAMESPACES, Resource
from tests.support.api_proxy import proxy_to, refusal
from tests.support.git_servers import silent_server


@pytest.fixture
async def proxy(client):
    async with proxy_to(client.connection) as proxy:
        yield proxy


def config_map(world, name="map", **data):
    metadata = {"namespace": world.namespace, "name": name, "labels": {"name": name}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def throttled():
    return refusal(429, "slow down", **{"Retry-After": "0"})


async def test_a_stale_write_or_delete_changes_nothing(world, client):
    where = (CONFIG_MAPS, world.namespace, "map")
    first = await client.create(CONFIG_MAPS, config_map(world, a="1"))
    await client.patch(*where, {"data": {"b": "2"}})
    with pytest.raises(Conflict):
        await client.replace(CONFIG_MAPS, first)
    with pytest.raises(Conflict):
        await client.delete(*where, uid="an-earlier-object")
    assert (await client.get(*where))["data"] == {"a": "1", "b": "2"}
    await client.delete(*where, uid=first["metadata"]["uid"])
    assert await client.find(*where) is None
    with pytest.raises(NotFound, match='"map" not found'):
        await client.get(*where)


async def test_apply_takes_another_managers_field_only_by_force(world, client):
    await client.apply(CONFIG_MAPS, config_map(world, a="theirs"), manager="other")
    with pytest.raises(Conflict) as refused:
        await client.apply(CONFIG_MAPS, config_map(world, a="ours"))
    assert [cause["field"] for cause in refused.value.causes] == [".data.a"]
    tried = await client.apply(CONFIG_MAPS, config_map(world, a="ours"), force=True, dry_run=True)
    assert tried["data"] == {"a": "ours"}
    assert (await world.get("configmap/map"))["data"] == {"a": "theirs"}


async def test_a_list_spans_pages_and_takes_a_selector(world, client, monkeypatch):
    monkeypatch.setattr("sealane.kube.client.PAGE_SIZE", 2)
    await world.apply(*(config_map(world, name) for name in "abcde"))
    listed = await client.list(CONFIG_MAPS, world.namespace, selector="name notin (c)")
    assert [obj["metadata"]["name"] for obj in listed] == list("abde")
    assert {(obj["apiVersion"], obj["kind"]) for obj in listed} == {("v1", "ConfigMap")}


async def test_a_view_impersonates_and_reports_warnings(world, client):
    with pytest.raises(ApiError, match='User "nobody" cannot list') as refused:
        await client.view(user="nobody").list(CONFIG_MAPS, world.namespace)
    assert (refused.value.code, refused.value.reason) == (403, "Forbidden")
    warnings = []
    await client.view(on_warning=warnings.append).create(CONFIG_MAPS, config_map(world) | {"x": 1})
    assert warnings == ['unknown field "x"']


@pytest.mark.parametrize("name", ["", "..", "a/b", "a%2Fb"])
async def test_a_name_that_would_change_the_path_is_never_sent(proxy, name):
    with pytest.raises(TerminalError, match="cannot be the name"):
        await proxy.client.get(CONFIG_MAPS, "default", name)
    assert proxy.requests == []


async def test_throttling_is_waited_out_but_not_for_ever(proxy):
    proxy.answers += [throttled() for _ in range(3)]
    assert await proxy.client.find(NAMESPACES, "", "default")
    assert len(proxy.requests) == 4
    proxy.answers += [throttled() for _ in range(20)]
    with pytest.raises(ApiError, match="slow down"):
        await proxy.client.get(NAMESPACES, "", "default")


async def test_a_refused_token_is_read_again_once_even_after_throttling(proxy, tmp_path):
    (token := tmp_path / "token").write_text("old\n")
    async with KubeClient(proxy.connection(TokenFileAuth(token))) as client:
        await client.get(NAMESPACES, "", "default")
        token.write_text("new\n")
        proxy.answers += [throttled(), refusal(401)]
        await client.get(NAMESPACES, "", "default")
        sent = [request.headers["Authorization"] for request in proxy.requests]
        assert sent == ["Bearer old"] * 3 + ["Bearer new"]
        proxy.answers += [refusal(401, "who?") for _ in range(3)]
        with pytest.raises(ApiError, match="who"):
            await client.get(NAMESPACES, "", "default")
        assert len(proxy.answers) == 1


@pytest.mark.parametrize("body", ["<html>", "", "[]", '{"ok": true}'])
async def test_a_server_of_another_kind_is_named(proxy, body):
    proxy.answers.append(web.Response(text=body))
    with pytest.raises(Unreachable, match="is not a Kubernetes API server"):
        await proxy.client.list(NAMESPACES)


async def test_a_redirect_is_not_followed(proxy):
    proxy.answers.append(web.Response(status=302, headers={"Location": f"{proxy.url}/version"}))
    with pytest.raises(ApiError, match="answered 302"):
        await proxy.client.list(NAMESPACES)


async def test_a_create_that_got_no_answer_is_not_sent_again(world, proxy):
    proxy.down = True
    with pytest.raises(Unreachable, match=f"cannot reach {proxy.url}"):
        await proxy.client.create(CONFIG_MAPS, config_map(world))
    assert len(proxy.requests) == 1


async def test_a_request_to_a_silent_server_times_out(client):
    with silent_server() as address:
        connection = dataclasses.replace(client.connection, server=f"http://{address}")
        async with KubeClient(connection, timeout=0.1) as impatient:
            with pytest.raises(Unreachable, match="no answer in time"):
                await impatient.list(NAMESPACES)


async def test_discovery_asks_once_for_a_known_kind_and_again_for_an_unknown(proxy):
    discovery = Discovery(proxy.client)
    found = await asyncio.gather(*(discovery.resource("v1", "Namespace") for _ in range(3)))
    assert (found, len(proxy.requests)) == ([NAMESPACES] * 3, 1)
    assert await discovery.resource("v1", "Missing") is None
    assert len(proxy.requests) == 2
    stacks = Resource("pulumi.com/v1", "Stack", "stacks")
    assert await discovery.preferred("pulumi.com", "Stack") == stacks
    assert await discovery.preferred("missing.example", "Stack") is None
    assert await discovery.resource("missing.example/v1", "Stack") is None


async def test_discovery_never_takes_a_failure_for_a_missing_kind(proxy):
    proxy.answers.append(refusal(503, "unavailable"))
    with pytest.raises(ApiError, match="unavailable"):
        await Discovery(proxy.client).resource("apps/v1", "Deployment")
    with pytest.raises(TerminalError, match="is not an apiVersion"):
        await Discovery(proxy.client).resource("apps/v1/extra", "Deployment")


async def test_a_busy_server_is_asked_again_only_to_read(world, proxy):
    proxy.answers += [refusal(503, "starting", **{"Retry-After": "0"}) for _ in range(2)]
    with pytest.raises(ApiError, match="starting"):
        await proxy.client.create(CONFIG_MAPS, config_map(world))
    assert await proxy.client.find(CONFIG_MAPS, world.namespace, "map") is None
    assert [request.method for request in proxy.requests] == ["POST", "GET", "GET"]


async def test_a_list_whose_next_page_has_expired_starts_again(world, proxy):
    await world.apply(config_map(world, "a"), config_map(world, "b"))
    first = {"metadata": {"continue": "old"}, "items": [config_map(world, "a")]}
    proxy.answers += [web.json_response(first), refusal(410)]
    listed = await proxy.client.list(CONFIG_MAPS, world.namespace)
    assert [obj["metadata"]["name"] for obj in listed] == ["a", "b"]


@pytest.fixture
async def watch_from(world, monkeypatch):
    """Streams of one second, from so many versions after the newest."""
    monkeypatch.setattr("sealane.kube.client.WATCH_SECONDS", (1, 1))
    page = await anext(world.client.pages(CONFIG_MAPS, world.namespace))
    newest = int(page["metadata"]["resourceVersion"])
    return lambda client, ahead=0: client.watch(CONFIG_MAPS, world.namespace, str(newest + ahead))


async def test_a_quiet_watch_outlasts_its_streams(world, proxy, watch_from):
    async with contextlib.aclosing(watch_from(proxy.client)) as events:
        while len(proxy.watches()) < 2:
            assert (await anext(events))[0] == "BOOKMARK"
        await world.apply(config_map(world))
        assert await anext(type async for type, _ in events if type != "BOOKMARK") == "ADDED"


async def test_a_watch_from_beyond_a_restored_history_asks_for_a_list(client, watch_from):
    with pytest.raises(Gone, match="gone back"):
        await anext(watch_from(client, ahead=10**9))


async def test_a_watch_that_is_never_ended_is_taken_for_dead(client, watch_from, monkeypatch):
    monkeypatch.setattr("sealane.kube.client._WATCH_GRACE", -0.9)
    with silent_server() as address:
        connection = dataclasses.replace(client.connection, server=f"http://{address}")
        async with KubeClient(connection) as cut_off:
            with pytest.raises(Unreachable, match="no answer in time"):
                await anext(watch_from(cut_off))


async def test_what_is_served_has_every_kind_though_an_extension_is_down(client):
    class Server:
        async def request(self, method, path):
            if path == "/apis/batch/v1":
                raise ApiError(503, {})
            return await client.request(method, path)

    served = await Discovery(Server()).served()
    assert {"v1", "v1/Namespace", "batch/v1", "autoscaling/v1/HorizontalPodAutoscaler"} < served
    assert "batch/v1/Job" not in served


async def test_discovery_finds_a_kind_that_its_groups_best_version_lacks():
    def kinds(*names):
        return {"resources": [{"kind": n, "name": n.lower(), "namespaced": True} for n in names]}

    versions = [{"groupVersion": "g/v1"}, {"groupVersion": "g/v1alpha1"}]
    answers = {
        "/api/v1": kinds(),
        "/apis": {"groups": [{"versions": versions, "preferredVersion": versions[0]}]},
        "/apis/g/v1": kinds("Old"),
        "/apis/g/v1alpha1": kinds("Old", "New"),
    }

    class Server:
        async def request(self, _, path):
            return answers[path]

    found = [(each.api_version, each.kind) for each in await Discovery(Server()).namespaced()]
    assert found == [("g/v1", "Old"), ("g/v1alpha1", "New")]
