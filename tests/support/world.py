"""A namespace of one test's own on a real API server, with an operator that watches it."""

import asyncio
import contextlib
import json
import os
import secrets

from sealane.api.view import View, is_current
from sealane.base.key import Key, key_of
from sealane.kube.discovery import Discovery
from sealane.kube.errors import NotFound
from sealane.kube.resources import CONFIG_MAPS, EVENTS, NAMESPACES, SECRETS, Resource
from sealane.operator.main import Operator
from sealane.operator.settings import Settings
from sealane.registry import find_kind
from sealane.tools.toolbox import Toolbox
from tests.support.clock import SkippingClock
from tests.support.waiting import until


def condition(obj, type="Ready"):
    conditions = obj.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == type), None)


def check_status(obj):
    """Rules that every status must keep, whatever its kind."""
    ready, reconciling, stalled = (condition(obj, t) for t in ("Ready", "Reconciling", "Stalled"))
    if ready:
        assert [ready["status"] == "True", bool(reconciling), bool(stalled)].count(True) == 1, obj
        assert obj["status"]["observedGeneration"] <= obj["metadata"]["generation"], obj
        run = obj["status"].get("run")
        assert not (ready["status"] == "True" and run and "leftBehind" not in run), obj
        assert not (ready["status"] == "True" and "blockedBy" in obj["status"]), obj
    assert obj.get("status", {}).get("phase") in (None, "Suspended", View(obj).phase), obj


class World:
    """Objects are named as `kind/name`."""

    def __init__(self, client, kubeconfig, directory):
        self.client, self.kubeconfig, self.dir = client, kubeconfig, directory
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.clock, self.discovery = SkippingClock(), Discovery(client)
        self.env = dict(os.environ)
        self.operator, self._running = None, None
        self.clock.is_early = lambda: self._running and not self.operator.mgr.queues.idle
        self._applied, self.seen = [], []
        """Every version of every object of ours that the operator saw."""

    async def open(self):
        await self.client.create(NAMESPACES, {"metadata": {"name": self.namespace}})

    async def close(self):
        await self.stop(interrupt=True)
        for obj in self.seen:
            check_status(obj)

    async def remove_objects(self):
        """Delete our kinds' objects, so that no later test on this server meets them."""

        async def remove(key):
            where = (Resource.of(find_kind(key.kind)), key.namespace, key.name)
            with contextlib.suppress(NotFound):
                await self.client.patch(*where, {"metadata": {"finalizers": None}})
                await self.client.delete(*where)

        keys = {key_of(obj) for obj in (*self.seen, *self._applied) if find_kind(obj["kind"])}
        await asyncio.gather(*map(remove, keys))

    async def start(self, **settings):
        defaults = {
            "cache_dir": self.dir / "cache",
            "namespaces": (self.namespace,),
            "namespace": self.namespace,
            "trust_authors": True,
            "env": self.env,
        }
        chosen = Settings.of(**defaults | settings)
        self.operator = Operator(chosen, self.client, Toolbox(env=self.env), self.clock)
        self.operator.on_change(self.seen.append)
        self._running = asyncio.create_task(self.operator.run())
        await self._beside_operator(self.operator.started())

    async def stop(self, *, interrupt=False):
        running, self._running = self._running, None
        if running:
            for _ in range(3 if interrupt else 1):
                self.operator.stop()
            await running

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    async def settle(self):
        """Returns once the operator has seen all earlier writes to our kinds, and is idle."""

        async def caught_up():
            for informer in list(self.operator.mgr.cache.informers.values()):
                listed = await self.client.list(informer.resource, self.namespace)
                cached = (o for k, o in informer.objects.items() if k.namespace == self.namespace)
                if _versions(listed) != _versions(cached):
                    return False
            return True

        await until(caught_up)
        await self._beside_operator(self.operator.settled())

    async def skip(self, seconds):
        """Skip while idle, since work still under way would start its timers after the skip."""
        await self.settle()
        await self.clock.skip(seconds)
        await self.settle()

    async def apply(self, *objects):
        for obj in objects:
            resource = await until(
                lambda o=obj: self.discovery.resource(o["apiVersion"], o["kind"])
            )
            where = {"namespace": self.namespace} if resource.namespaced else {}
            placed = obj | {"metadata": where | obj["metadata"]}
            applied = await self.client.apply(resource, placed, manager="test", force=True)
            self._applied.append(applied)
        return applied

    async def secret(self, name, **values):
        head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        await self.apply(head | {"stringData": values})

    async def config_map(self, name, **values):
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
        await self.apply(head | {"data": values})

    async def get(self, name):
        return await self.client.find(*self._locate(name))

    async def patch(self, name, patch, subresource=""):
        return await self.client.patch(*self._locate(name), patch, subresource=subresource)

    async def edit(self, name, /, **spec):
        return await self.patch(name, {"spec": spec})

    async def request(self, name, annotation="sealane.dev/reconcile"):
        await self.patch(name, {"metadata": {"annotations": {annotation: secrets.token_hex(4)}}})

    async def delete(self, *names):
        for name in names:
            await self.client.delete(*self._locate(name))

    async def until(self, name, check, **options):
        """For a `check` that reads one object. It runs seldom while the operator sees no change."""
        resource, namespace, name = self._locate(name)
        key, known = Key(resource.kind, namespace, name), None

        async def pause():
            nonlocal known
            informer = self._running and self.operator.mgr.cache.informers.get(key.kind)
            for _ in range(20 if informer else 3):
                await asyncio.sleep(0.02)
                if informer and informer.objects.get(key) is not known:
                    known = informer.objects.get(key)
                    return

        return await self._beside_operator(until(check, pause=pause, **options))

    async def wait(self, name, check, timeout=180):
        """The object, once its status is of its newest spec and `check` holds."""
        last = None

        async def holds():
            nonlocal last
            last = await self.get(name)
            return last and is_current(last) and check(last) and last

        def describe():
            return f"for {name}: {json.dumps((last or {}).get('status'), indent=1)}"

        return await self.until(name, holds, timeout=timeout, describe=describe)

    async def ready(self, name, revision=""):
        return await self.wait(name, lambda o: View(o).ready and revision in View(o).revision)

    async def in_state(self, name, state, saying=""):
        """`state` is one of a View's."""

        def check(obj):
            return View(obj).state == state and saying in View(obj).message

        return await self.wait(name, check)

    async def gone(self, *names):
        for name in names:
            last = None

            async def absent(name=name):
                nonlocal last
                last = await self.get(name)
                return last is None

            await self.until(name, absent, describe=lambda: json.dumps(last["status"]))  # noqa: B023

    async def events(self, name=""):
        if self._running:
            await self.operator.mgr.events.flush(10)
        events = await self.client.list(EVENTS, self.namespace)
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [e for e in events if name.rpartition("/")[2] in ("", e["involvedObject"]["name"])]

    async def reasons(self, name=""):
        return [event["reason"] for event in await self.events(name)]

    def _locate(self, name):
        kind, _, name = name.partition("/")
        built_in = {"secret": SECRETS, "configmap": CONFIG_MAPS}
        return built_in.get(kind) or Resource.of(find_kind(kind)), self.namespace, name

    async def _beside_operator(self, wait):
        """Fails at once, and with the cause, if the operator crashes."""
        task = asyncio.create_task(wait)
        both = [task, *([self._running] if self._running else [])]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        if not task.done() and self._running and self._running.exception():
            task.cancel()
            raise self._running.exception()
        return await task


def _versions(objects):
    return {obj["metadata"]["resourceVersion"] for obj in objects}


def git_source(url, name="source", **spec):
    head = {"apiVersion": "sealane.dev/v1", "kind": "GitSource", "metadata": {"name": name}}
    return head | {"spec": {"url": url, **spec}}
