"""Argo CD's hooks and sync waves on a ManifestSet."""

import json

import pytest

from sealane.api.view import View
from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.clusters import render_directory
from sealane.clusters.inventory import id_of, inventory_of
from sealane.clusters.ownership import Owner
from sealane.kinds.manifests import hooks, run, waves
from sealane.kinds.manifests.delete_hooks import DeleteHooks
from sealane.reconciler.fingerprint import Fingerprints
from tests.cli.commands import sealane
from tests.support import previews
from tests.support.git import Repo
from tests.support.hooks import end_job, job, job_names, run_job, running_job
from tests.support.manifests import config_map, crd, manifest
from tests.support.waiting import until

APP = "manifestset/app"
DEPENDS_ON = "config.kubernetes.io/depends-on"


def argo(hook=None, wave=None, policy=None):
    given = {hooks.HOOK: hook, hooks.WAVE: wave, hooks.DELETE_POLICY: policy}
    return {name: str(value) for name, value in given.items() if value is not None}


def by_id(*objects):
    return {id_of(obj): obj for obj in objects}


def uid(live):
    return live["metadata"]["uid"]


async def waiting(world, saying):
    return await world.wait(APP, lambda obj: saying in View(obj).message, timeout=60)


def test_waves_go_by_phase_and_number_and_take_what_they_need_along():
    objects = by_id(
        config_map("late", argo(wave=10)),
        config_map("needed", argo(wave=5), "new"),
        config_map("early", argo(wave=-2) | {DEPENDS_ON: "/namespaces/new/ConfigMap/needed"}),
        config_map("plain"),
        config_map("skipped", argo("Skip")),
        job("both", argo("PostSync, PreSync", 9), "new"),
        job("during", argo("Sync")),
        manifest("ServiceAccount", "z", annotations=argo("Sync")),
        manifest("Widget", "w", "a.example/v1", argo("PreSync", -1)),
        manifest("Namespace", "new"),
        crd("a.example"),
    )
    ordinary, found = hooks.split(objects, {})
    assert [
        (wave.phase, [id.name for id in wave.objects], [hook.name for hook in wave.hooks])
        for wave in waves.of_apply(ordinary, found.hooks)
    ] == [
        ("PreSync", ["widgets.a.example"], ["w"]),
        ("PreSync", ["new"], ["both"]),
        ("Sync", ["needed", "early"], []),
        ("Sync", ["plain"], ["z", "during"]),
        ("Sync", ["late"], []),
        ("PostSync", [], ["both"]),
    ]


@pytest.mark.parametrize(
    ("annotations", "saying"),
    [
        (argo("presync"), "hook: 'presync' is unknown; use PreSync, "),
        (argo(""), "hook is empty"),
        (argo("Sync", policy="hook-succeeded"), "'hook-succeeded' is unknown; use BeforeHook"),
        (argo(wave="1.5"), "sync-wave: '1.5' is not a whole number"),
        ({DEPENDS_ON: "batch/Job/last"}, "names the hook Job last, which does not run before"),
        ({DEPENDS_ON: "batch/Job/none"}, "names Job none, which is not among"),
    ],
)
def test_a_bad_annotation_is_refused(annotations, saying):
    with pytest.raises(TerminalError, match=f"ConfigMap a: .*{saying}"):
        waves.check(by_id(config_map("a", annotations), job("last", argo("PostSync"))))


def test_delete_hooks_open_only_for_their_own_set():
    keys, hook = Fingerprints(b"k" * 32), hooks.as_hook(job("a", argo("PreDelete")), "a.yaml:1")
    ours, theirs = (DeleteHooks(keys, Owner("hub", Key("ManifestSet", "a", n))) for n in "xy")
    assert ours.decrypt(ours.encrypt([hook])) == {"PreDelete": [hook]}
    with pytest.raises(TerminalError, match="skip-delete-hooks"):
        theirs.decrypt(ours.encrypt([hook]))


async def test_a_sync_runs_in_order_survives_restarts_and_leaves_nothing(world, sets):
    new = f"{world.namespace}-new"
    first, second = job("first", argo(wave=-1)), config_map("second", v="1")
    skipped, claim = config_map("skipped", argo("Skip")), {"storage": "1Gi"}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": claim}}
    claim = manifest("PersistentVolumeClaim", "data", annotations=argo("PreSync"), spec=spec)
    claim["metadata"]["annotations"]["pulumi.com/skipAwait"] = "true"
    migrate = job("migrate-", argo("PreSync"), new, ttlSecondsAfterFinished=0)
    smoke = job("smoke", argo("PostSync", policy="HookSucceeded"))
    rest = [manifest("Namespace", new), claim, migrate, first, skipped, smoke]
    await sets.push(app=[*rest, second])
    await sets.start(sets.set(skipAwait=False))

    migration = await running_job(world, "migrate-", new)
    await waiting(world, "PreSync hook Job")
    await world.stop(interrupt=True)
    await world.start()
    await world.wait(APP, lambda obj: obj["status"]["runCount"] == 2)
    assert await sets.get(first) is None
    assert (await sets.get(migration))["spec"]["ttlSecondsAfterFinished"] > 0
    await world.stop(interrupt=True)
    await end_job(world, migration)
    await world.start()
    await running_job(world, "first")
    assert await job_names(world, new) == [migration["metadata"]["name"]]
    assert await sets.uid(migration) == uid(migration)
    assert (await sets.get(migration))["spec"]["ttlSecondsAfterFinished"] == 0

    await sets.delete(migration)  # As the TTL controller would.
    await world.stop(interrupt=True)
    await world.start()
    await world.wait(APP, lambda obj: obj["status"]["runCount"] == 4)
    assert await sets.get(second) is None
    await run_job(world, "first")
    await running_job(world, "smoke")
    assert await sets.get(second)
    await run_job(world, "smoke")
    done = await sets.ready()
    assert (await job_names(world), await job_names(world, new)) == (["first"], [])
    assert {id.name for id in inventory_of(done)} == {new, "first", "second"}
    assert not done["status"].get("attempt")
    assert await sets.get(skipped) is None

    await sets.delete(second)
    await until(lambda: sets.get(second), timeout=60)
    await sets.ready()
    assert (await job_names(world), await job_names(world, new)) == (["first"], [])
    planned = previews.actions(await previews.ask(world, APP))
    assert planned == dict.fromkeys(("data", "migrate-*", "smoke"), "Update")

    claim_uid = await sets.uid(claim)
    for version in "23":
        await sets.push(app=[*rest, config_map("second", v=version)])
        migration = await run_job(world, "migrate-", new)
        await run_job(world, "smoke")
        await sets.ready()
        assert await job_names(world, new) == [migration["metadata"]["name"]]
    assert await sets.uid(claim) == claim_uid
    await sets.patch(claim, {"metadata": {"finalizers": None}})
    await sets.patch(claim, {"metadata": {"annotations": {"sealane.dev/prune": "enabled"}}})
    await world.edit(APP, skipAwait=True, suspend=True)
    await world.delete(APP)
    await world.edit(APP, suspend=False)
    await world.gone(APP)
    assert await sets.get(claim) is None


@pytest.mark.long
async def test_a_failed_hook_stops_the_sync_and_a_new_commit_waits_for_a_running_one(
    world, sets, monkeypatch
):
    monkeypatch.setattr(run, "SUPERSEDED_SECONDS", 0.1)
    app, notify = config_map("app"), job("notify", argo("SyncFail"))

    def commit(name):
        return sets.push(app=[app, notify, job(name, argo("PreSync", policy="HookFailed"))])

    await commit("one-")
    await sets.start()
    one = await running_job(world, "one-")
    await commit("two")
    await waiting(world, "a hook of an earlier run, to finish")
    assert await job_names(world) == [one["metadata"]["name"]]
    await end_job(world, one)

    await run_job(world, "two", fails=True)
    await run_job(world, "notify")
    failed = await world.wait(APP, lambda obj: "too many failures" in View(obj).message)
    assert f"PreSync hook Job {world.namespace}/two (app/all.yaml:5 at " in View(failed).message
    assert "HookFailed" in await world.reasons(APP)
    assert await sets.get(app) is None

    await run_job(world, "two")
    await sets.ready()
    assert await job_names(world) == ["notify", "two"]
    await sets.push(app=[app])
    await sets.ready()
    assert await job_names(world) == []


async def test_delete_hooks_run_without_the_source_around_a_deletion_in_reverse_waves(world, sets):
    secret = manifest("Secret", "login", annotations=argo("PreDelete"), stringData={"a": "s3cr3t"})
    first, last = config_map("first", argo(wave=-1)), manifest("ServiceAccount", "last")
    last["metadata"]["finalizers"] = ["example.com/hold"]
    nowhere = job("nowhere", argo("PostDelete"), "no-such-namespace")
    jobs = [job("backup", argo("PreDelete")), job("report-", argo("PostDelete")), nowhere]
    await sets.push(app=[secret, first, last, *jobs])
    await sets.start(sets.set(skipAwait=False))
    status = json.dumps((await sets.ready())["status"])
    assert "s3cr3t" not in status
    assert await job_names(world) == []

    await world.delete("gitsource/source", APP)
    backup = await running_job(world, "backup")
    assert await sets.get(secret)
    assert "deletionTimestamp" not in (await sets.get(last))["metadata"]
    await end_job(world, backup)

    async def held():
        return "deletionTimestamp" in (await sets.get(last))["metadata"]

    await until(held)
    assert await sets.get(first)
    await sets.patch(last, {"metadata": {"finalizers": None}})
    report = await running_job(world, "report-")
    assert await sets.get(first) is None
    await end_job(world, report)
    await world.gone(APP)
    assert (await job_names(world), await sets.get(secret)) == ([], None)


async def test_a_hook_that_the_account_may_not_read_does_not_hold_up_the_fix(world, sets):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]
    rbac, role = "rbac.authorization.k8s.io/v1", {"kind": "Role", "name": "narrow"}
    subjects = [{"kind": "ServiceAccount", "name": "narrow", "namespace": world.namespace}]
    await sets.create(manifest("ServiceAccount", "narrow"))
    await sets.create(manifest("Role", "narrow", rbac, rules=rules))
    await sets.create(manifest("RoleBinding", "narrow", rbac, roleRef=role, subjects=subjects))
    await sets.push(app=[config_map("app"), job("a-", argo("PreSync")), job("b", argo("Sync"))])
    await sets.start(sets.set(serviceAccountName="narrow"))
    await sets.fails("forbidden")
    await sets.push(app=[config_map("app")])
    await sets.ready()


async def test_objects_that_were_applied_as_ordinary_ones_are_not_lost(world, sets, monkeypatch):
    token = manifest("Secret", "token", annotations=argo("PreSync", policy="HookSucceeded"))
    kept = [token, config_map("skipped", argo("Skip"))]
    migrate, app = job("migrate", argo("PreSync")), config_map("app")
    await sets.push(app=[*kept, migrate, app])
    with monkeypatch.context() as patch:
        patch.setattr(hooks, "events_of", lambda _: frozenset())
        await sets.start()
        await run_job(world, "migrate")
        await sets.ready()
        await world.stop()
    before = [await sets.uid(each) for each in (*kept, migrate)]

    await world.start()
    await world.settle()
    assert (await sets.ready())["status"]["runCount"] == 1
    await sets.delete(app)
    await until(lambda: sets.get(app), timeout=60)
    await sets.ready()
    assert [await sets.uid(each) for each in (*kept, migrate)] == before

    await sets.push(app=[*kept, migrate, config_map("app", v="2")])
    await run_job(world, "migrate")
    await sets.ready()
    assert [await sets.uid(each) for each in kept] == before[:2]


async def test_render_mode_writes_hooks_as_files(world, sets):
    directory = world.dir / "rendered"
    await sets.push(app=[job("migrate-", argo("PreSync")), config_map("app", argo(wave=1))])
    await sets.start(sets.set(provider={"renderYamlToDirectory": str(directory)}))
    await sets.ready()
    assert sorted(id.kind for id in render_directory.read(str(directory))) == ["ConfigMap", "Job"]
    assert await job_names(world) == []


def test_validate_takes_a_generated_hook_and_names_the_file_of_a_bad_annotation(tmp_path):
    Repo(tmp_path)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/a.yaml").write_text(json.dumps(job("migrate-", argo("PreSync"))))
    (tmp_path / "app/b.yaml").write_text(json.dumps(config_map("b", argo(wave="first"))))
    spec = {"sourceRef": {"kind": "GitSource", "name": "source"}, "path": "app"}
    declared = manifest("ManifestSet", "app", "sealane.dev/v1", spec=spec)
    (tmp_path / "set.yaml").write_text(json.dumps(declared))
    done = sealane(tmp_path, "validate", "set.yaml")
    assert done.returncode == 2
    assert "app/b.yaml:1: ConfigMap" in done.stdout + done.stderr
    assert "a.yaml" not in done.stdout + done.stderr
