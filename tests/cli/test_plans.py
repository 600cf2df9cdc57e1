"""`sealane diff` and `sealane approve`, against a real operator and API server."""

import asyncio
import json
import re
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sealane.api.fleet_release import RELEASE_LABEL, ROLLOUT_ANNOTATION
from sealane.api.plan import APPROVE, Changes, PlannedChange, PlannedField
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key
from sealane.cli.commands.daily import approve
from sealane.cli.commands.daily.diff.report import MAX_BYTES, markdown, print_text
from sealane.cli.main import sealane
from sealane.kube.errors import ApiError
from sealane.kube.resources import CONFIG_MAPS
from sealane.service import plans
from sealane.service.diff import Report
from sealane.service.diff.read_only import ReadOnlyClient
from sealane.service.errors import Refused
from tests.cli import commands
from tests.support.fleet import release
from tests.support.manifests import Sets, config_map, manifest
from tests.support.world import git_source

APP = "manifestset/app"
HOSTILE = "\x1b[2J\n```\n@everyone <img src=x> [a](b) \u202e````"


@pytest.fixture
def sets(world):
    return Sets(world)


@pytest.fixture
def run(world):
    async def run(line, stdin=None):
        words = [*line.split(), "--kubeconfig", str(world.kubeconfig), "-n", world.namespace]
        words += ["--hub-name", "default"] if "--path" in words else []
        done = await asyncio.to_thread(CliRunner().invoke, sealane, words, stdin)
        code, error = done.exit_code, done.exception
        if isinstance(error, SealaneError):
            code = getattr(error, "code", 1)
        elif error and not isinstance(error, SystemExit):
            raise error
        err = "\n".join([done.stderr, str(error or ""), *getattr(error, "details", ())])
        return SimpleNamespace(code=code, out=done.stdout, err=err)

    return run


async def waits(world, name=APP, other_than=""):
    def check(obj):
        return (plan := plans.waiting_plan(obj)) and plan.id != other_than

    return (await world.wait(name, check))["status"]["plan"]["id"]


def write(sets, name, *objects):
    (file := sets.repo.path / name).parent.mkdir(exist_ok=True)
    file.write_text("\n---\n".join(map(json.dumps, objects)))


async def test_only_the_plan_that_was_shown_is_approved(world, sets, run, monkeypatch):
    await sets.push(app=[config_map("one", colour="red")])
    await sets.start(sets.set(approval="Always"))
    first, seen = await waits(world), await world.get(APP)
    done = await run(f"diff {APP}")
    assert (done.code, f"plan {first} waits for approval" in done.out) == (1, True)
    assert re.search(f"Waiting .*{first}", (await run("get manifestsets")).out)
    done = await run(f"approve {APP}", "y\n")
    assert (done.code, f"give --plan {first}, or --yes" in done.err) == (2, True)

    await sets.push(app=[config_map("two", colour="red")])
    second = await waits(world, other_than=first)
    with pytest.raises(Refused, match=f"plan {second} has taken its place"):
        await plans.approve(world.client, seen, first)
    done = await run(f"approve {APP} --plan {first}")
    assert (done.code, second in done.err) == (1, True)
    monkeypatch.setattr(approve, "has_terminal", lambda: True)
    assert (await run(f"approve {APP}", "n\n")).code == 1
    assert APPROVE not in (await world.get(APP))["metadata"].get("annotations", {})

    done = await run(f"approve {APP} --timeout 1m", "y\n")
    assert (done.code, "is Ready" in done.out) == (0, True), done
    assert await sets.get(config_map("two"))
    assert "no plan of ManifestSet/app waits" in (await run(f"approve {APP} --yes")).err

    await world.delete(APP)
    done = await run(f"approve {APP} --plan {await waits(world)} --timeout 1m")
    assert (done.code, "to destroy it" in done.out, "is gone" in done.out) == (0, True, True), done


async def test_diff_asks_for_a_plan_and_shows_drift_and_why_it_cannot(world, sets, run):
    await sets.push(app=[config_map("one", colour="red")])
    await sets.start(sets.set(drift={"repair": False}))
    await sets.ready()
    done = await run(f"diff {APP}")
    assert (done.code, "no changes" in done.out) == (0, True), done

    await sets.patch(config_map("one"), {"data": {"colour": "green"}})
    await world.wait(APP, lambda obj: obj["status"].get("drift", {}).get("changes"))
    done = await run(f"diff {APP}")
    assert (done.code, "drifted" in done.out, '"green"' in done.out) == (1, True, True), done
    assert " Drifted " in (await run("get manifestsets")).out
    assert (await world.get(APP))["status"]["runCount"] == 1

    await world.edit(APP, substituteFrom=[{"kind": "ConfigMap", "name": "absent"}])
    done = await run(f"diff {APP}")
    assert (done.code, "there is no ConfigMap absent" in done.out) == (2, True), done
    await world.stop()
    done = await run(f"diff {APP} --timeout 1s")
    assert (done.code, "operator is running" in done.out) == (2, True)
    for line in ("diff", "diff stacks", "diff stack/absent", "diff gitsource/source"):
        assert (await run(line)).code == 2


async def test_a_release_and_a_rollout_stand_for_their_children(world, sets, run):
    await sets.push(app=[config_map("one", colour="red")])
    child = sets.set(approval="Always", pinnedRevision=sets.commit)
    child["metadata"] |= {
        "labels": {RELEASE_LABEL: "web"},
        "annotations": {ROLLOUT_ANNOTATION: "2"},
    }
    await sets.start(child)
    id = await waits(world)
    await world.stop()
    await world.apply(release())
    for number in (1, 2):
        spec = {"releaseRef": {"name": "web"}, "number": number}
        await world.apply(manifest("Rollout", f"web-{number}", "sealane.dev/v1", spec=spec))
    for name, code in {"fleetrelease/web": 1, "rollout/web-2": 1, "rollout/web-1": 0}.items():
        done = await run(f"diff {name}")
        assert (done.code, id in done.out) == (code, bool(code)), done

    write(sets, "app/all.yaml", config_map("unpinned"))
    done = await run(f"diff --path {sets.repo.path}")
    assert (done.code, "unpinned" in done.out) == (1, True), done
    assert (await run("approve fleetrelease/web --yes")).code == 0
    assert (await world.get(APP))["metadata"]["annotations"][APPROVE] == id


async def test_a_working_copy_is_compared_and_nothing_is_written(world, sets, run):
    await world.config_map("settings", COLOUR="red")
    await sets.push(app=[config_map("one", colour="${COLOUR}"), config_map("two")])
    app = sets.set(substituteFrom=[{"kind": "ConfigMap", "name": "settings"}])
    await sets.start(app)
    await sets.ready()
    await world.stop()
    compare = f"diff --path {sets.repo.path}"

    async def everything():
        maps = await world.client.list(CONFIG_MAPS, world.namespace)
        return maps, await world.get(APP), await world.events()

    before = await everything()
    write(sets, "app/ignored.yaml", config_map("ignored"))
    (sets.repo.path / ".gitignore").write_text("ignored.yaml\n")
    done = await run(compare)
    assert (done.code, done.out) == (0, "ManifestSet/app: no changes\n"), done

    secret = manifest("Secret", "login", stringData={"password": "correct-horse"})
    write(sets, "app/all.yaml", config_map("one", colour="${COLOUR}"))
    write(sets, "fresh/all.yaml", secret)
    write(sets, "hub.yaml", app, sets.set("fresh"), config_map("settings", COLOUR="blue"))
    done = await run(f"{compare} -o json")
    old, new = json.loads(done.out)["items"]
    assert (done.code, old["plan"]["summary"]) == (1, "1 to delete, 1 to update"), done
    assert old["plan"]["changes"][1]["fields"][0]["after"] == '"blue"'
    assert (new["new"], new["plan"]["summary"]) == (True, "1 to create")
    assert "correct-horse" not in done.out
    assert (await run(f"{compare} {APP}")).out.startswith("ManifestSet/app: 1 to delete\n")

    (sets.repo.path / "fresh/all.yaml").write_text("{broken")
    done = await run(f"{compare} -o markdown")
    assert (done.code, "fresh/all.yaml" in done.out, "1 to delete" in done.out) == (2, True, True)
    write(sets, "hub.yaml", app, sets.set("b", sourceRef={"kind": "GitSource", "name": "other"}))
    assert "several sources" in (await run(compare)).err
    assert (await run(f"{compare} --source source")).code == 1
    write(sets, "hub.yaml", sets.set(pathh="app"))
    assert "did you mean path?" in (await run(compare)).err
    assert await everything() == before


async def test_the_comparing_client_sends_dry_runs_and_no_write(world):
    obj = config_map("one", namespace=world.namespace)
    view = ReadOnlyClient(world.client).view(timeout=5)
    assert await view.apply(CONFIG_MAPS, obj, dry_run=True)
    for write in (view.apply(CONFIG_MAPS, obj), view.delete(CONFIG_MAPS, world.namespace, "a")):
        with pytest.raises(TerminalError, match="changes nothing"):
            await write
    with pytest.raises(ApiError, match="stranger"):
        await ReadOnlyClient(world.client.view(user="stranger")).list(CONFIG_MAPS, world.namespace)
    assert await world.get("configmap/one") is None


def hostile_report(number, changes):
    field = PlannedField(path=HOSTILE, before=HOSTILE, after="é" * 300, manager=HOSTILE)
    change = PlannedChange(action="Update", resource=HOSTILE, fields=[field])
    plan = Changes(summary=HOSTILE, changes=[change] * changes)
    return Report(Key("Stack", HOSTILE, f"{number}{HOSTILE}"), plan, error=HOSTILE, remark=HOSTILE)


@pytest.mark.parametrize(("objects", "changes"), [(1, 1), (3, 200), (300, 5)])
def test_markdown_is_bounded_and_keeps_what_objects_say_inside_code(objects, changes):
    text = markdown([hostile_report(number, changes) for number in range(objects)])
    assert len(text.encode()) <= MAX_BYTES
    assert text.count("```") == 2 * text.count("#### ") >= 2 * min(objects, 3)
    outside = re.sub(r"(?ms)^```diff\n.*?^```$|`[^`\n]+`", "", text)
    assert re.fullmatch(r"[#\w\s:;.]*", outside)
    assert "\x1b" not in text and "\u202e" not in text
    assert ("Left out for length" in text) == (objects == 300)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_only_escapes_on_a_terminal_are_our_colours(capsys, monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_text([hostile_report(1, 1)])
    out = capsys.readouterr().out
    assert ("\x1b[31m" in out) != bool(no_color)
    assert "\x1b" not in re.sub(r"\x1b\[\d+m", "", out)


@pytest.mark.slow
def test_validate_takes_a_value_that_another_object_writes(tmp_path):
    sets = Sets(SimpleNamespace(client=None, namespace="default", dir=tmp_path))
    write(sets, "app/all.yaml", config_map("one", arn="${QueueArn}"))
    write(sets, "first/all.yaml", config_map("two"))
    reader = sets.set(substituteFrom=[{"kind": "ConfigMap", "name": "outputs"}])
    for name, code in (("outputs", 0), ("another", 2)):
        write(sets, "hub.yaml", reader, sets.set("first", writeOutputs={"configMap": name}))
        done = commands.sealane(tmp_path, "validate", sets.repo.path / "hub.yaml")
        assert done.returncode == code, done.stderr


@pytest.mark.server
@pytest.mark.long
def test_up_once_stops_at_a_plan_that_waits_for_approval(tmp_path):
    sets = Sets(SimpleNamespace(client=None, namespace="default", dir=tmp_path))
    sets.repo.commit({"app/all.yaml": json.dumps(config_map("one"))})
    write(sets, "hub.yaml", git_source(sets.repo.url), sets.set(approval="Always"))
    file = sets.repo.path / "hub.yaml"
    done = commands.sealane(tmp_path, "up", "--once", "--timeout", "2m", "-f", file)
    assert done.returncode == 1
    assert "ManifestSet/app: Waiting: plan " in done.stderr
    assert "1 plan waiting for approval" in done.stderr
