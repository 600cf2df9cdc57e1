"""Limits for each engine and each namespace, and namespaces that are served in turn."""

import asyncio
import random
from collections import Counter

import pytest

from sealane.base.clock import Clock
from sealane.base.key import Key
from sealane.cli.go_flags import kind_list
from sealane.reconciler.runs.worker_pool import WorkerPool
from sealane.registry import enabled_kinds
from sealane.runtime.queue import WorkQueue
from tests.support.api_proxy import running
from tests.support.aws import cloudformation_stack
from tests.support.manifests import Sets, config_map
from tests.support.waiting import until
from tests.support.world import World, git_source

MANY = [Key("Stack", "clients", str(n)) for n in range(1000)]
SINGLE = Key("Stack", "loner", "app")


@pytest.mark.parametrize(("limit", "ahead"), [(1, 1), (10, 0)])
def test_one_namespaces_thousand_runs_do_not_keep_a_worker_from_anothers_one(limit, ahead):
    enqueued, order = [], []
    pool = WorkerPool(limit, enqueued.append)
    under_way = [key for key in [*MANY, SINGLE] if pool.acquire(key, "")]
    while under_way:
        pool.release(under_way.pop(0))
        if enqueued:
            order.append(enqueued.pop())
            assert pool.acquire(order[-1], "")
            under_way.append(order[-1])
    assert order.index(SINGLE) == ahead
    assert [key for key in order if key != SINGLE] == MANY[limit:]


async def test_one_namespaces_thousand_reconciles_do_not_hold_up_anothers_one():
    order = []

    async def reconcile(key):
        order.append(key)

    queue = WorkQueue(reconcile, Clock())
    for key in [*MANY, SINGLE]:
        queue.enqueue(key)
    async with running(queue.run()):
        await until(lambda: queue.idle)
    assert order == [MANY[0], SINGLE, *MANY[1:]]


class RandomClients:
    """Objects that ask, give up, change their target and finish, in any order."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.limit, self.each = (self.random.choice([None, 1, 2, 3]) for _ in range(2))
        self.enqueued, self.waiting, self.running = {}, {}, {}
        self.pool = WorkerPool(self.limit, self.enqueued.setdefault, self.each)

    def may_run(self, key, target):
        held = Counter(each.namespace for each in self.running)
        room = len(self.running) < (self.limit or 99) and held[key.namespace] < (self.each or 99)
        return room and not (target and target in self.running.values())

    def ask(self, key, target):
        self.enqueued.pop(key, None)
        self.running.pop(key, None)
        self.waiting[key] = target
        if self.pool.acquire(key, target):
            assert self.may_run(key, target)
            self.running[key] = self.waiting.pop(key)

    def leave(self, key):
        for each in (self.enqueued, self.waiting, self.running):
            each.pop(key, None)
        self.pool.release(key)

    def step(self):
        choose = self.random.choice
        key = Key("Stack", choose("abc"), choose("1234"))
        match choose(["ask", "ask", "leave", "answer"]):
            case "ask":
                self.ask(key, choose(["", "", "x", "y"]))
            case "leave":
                self.leave(key)
            case "answer":
                self.answer_all()

    def answer_all(self):
        for _ in range(100):
            if not self.enqueued:
                assert not any(self.may_run(*each) for each in self.waiting.items())
                return
            key = self.random.choice(list(self.enqueued))
            self.ask(key, self.waiting[key])
        pytest.fail("the waiters enqueue each other forever")


def test_no_limit_is_exceeded_and_every_waiter_that_could_run_is_enqueued():
    for seed in range(300):
        clients = RandomClients(seed)
        for _ in range(80):
            clients.step()
        while clients.running or clients.enqueued:
            clients.answer_all()
            clients.leave(next(iter(clients.running), SINGLE))
        assert (clients.waiting, clients.pool.waiting, len(clients.pool)) == ({}, 0, 0), seed


async def test_a_namespace_at_its_limit_leaves_the_other_workers_to_the_rest(world):
    other = World(world.client, world.kubeconfig, world.dir)
    await other.open()
    sets, names = Sets(world), [f"set-{n}" for n in range(12)]
    await sets.push(**{name: [config_map(name)] for name in names})
    await other.apply(git_source(sets.repo.url), sets.set(names[0]))
    both = (world.namespace, other.namespace)
    await sets.start(*map(sets.set, names), namespaces=both, namespace_workers=1)
    await asyncio.gather(*map(sets.ready, names), other.ready(f"manifestset/{names[0]}"))
    await world.settle()
    under_way, started = set(), []
    for obj in sorted(world.seen, key=lambda obj: int(obj["metadata"]["resourceVersion"])):
        who = (obj["metadata"]["namespace"], obj["metadata"]["name"])
        if "run" not in obj.get("status", {}):
            under_way.discard(who)
        elif who not in under_way:
            assert who[0] not in dict(under_way)
            under_way.add(who)
            started.append(who[0])
    assert Counter(started) == {world.namespace: 12, other.namespace: 1}
    assert started[-1] == world.namespace


async def test_only_the_chosen_kinds_are_acted_on_and_a_need_for_another_is_explained(world):
    sets = Sets(world)
    await sets.push(app=[config_map("app")], needy=[config_map("needy")])
    foreign = await world.apply(cloudformation_stack("other"))
    needy = sets.set("needy", dependsOn=[{"kind": "CloudFormationStack", "name": "other"}])
    await sets.start(sets.set(), needy, kinds=("ManifestSet",), cloudformation_workers=3)
    await sets.ready()
    await sets.fails("--kinds", "needy", "Waiting")
    assert await world.get("cloudformationstack/other") == foreign
    value = world.operator.mgr.metrics.registry.get_sample_value
    most = "controller_runtime_max_concurrent_reconciles"
    assert value(most, {"controller": "cloudformationstack"}) == 3


def test_a_kind_brings_those_that_it_needs_and_an_unknown_one_is_refused():
    chosen = {kind.kind for kind in enabled_kinds(kind_list("stacks, "))}
    assert chosen == {"Stack", "Program", "GitSource"}
    with pytest.raises(ValueError, match=r"Stak is not one of .*Stack"):
        kind_list("Stak")
