"""The redacted output of runs, as the operator keeps it and the command prints it."""

import asyncio

import pytest
from click.testing import CliRunner

from sealane.api.run_logs import CUT, KEPT_BYTES, log_name
from sealane.base.process import follow_log
from sealane.base.redaction import Redactor
from sealane.cli.commands.daily.logs import logs
from sealane.reconciler.runs import log as run_log
from sealane.reconciler.runs.old_logs import RUN_LOGS
from sealane.service.queries.logs import added_text, read_logs
from tests.support.drivers import TOKEN, ChartDriver, CloudFormationDriver
from tests.support.pulumi import Gate, secret_ref, yaml_project
from tests.support.waiting import until


async def showing(world, name, text):
    async def newest():
        kept = await read_logs(world.client, await world.get(name))
        return kept and text in kept[0].text and kept[0].text

    return await until(newest, timeout=20)


async def command(world, *words):
    where = ["--kubeconfig", str(world.kubeconfig), "-n", world.namespace]
    return await asyncio.to_thread(CliRunner().invoke, logs, [*words, *where])


async def test_a_stack_can_be_followed_live_and_read_after_a_restart(world, stacks, monkeypatch):
    monkeypatch.setattr(run_log, "FLUSH_SECONDS", 0.1)
    gate = Gate(world.dir / "gate")
    resources = {TOKEN: {"type": "pulumi:index:Stash", "properties": {"input": "${gate}"}}}
    stacks.repo.commit({"Pulumi.yaml": yaml_project(resources=resources, variables=gate.variables)})
    await world.secret("given", TOKEN=TOKEN)
    await world.apply(stacks.stack(envRefs={"TOKEN": secret_ref("given", "TOKEN")}))
    await world.start()
    await gate.reached()
    assert "[Succeeded]" not in await showing(world, "stack/app", "Updating (app)")
    following = asyncio.create_task(command(world, "-f", "stack/app"))
    await asyncio.sleep(0.2)
    gate.open()
    followed = (await following).stdout
    await world.restart()
    assert followed == (await command(world, "stack/app")).stdout
    assert "Stash [secret] created" in followed and followed.endswith("[Succeeded] 2 created\n")
    assert TOKEN not in followed
    assert "did you mean app?" in (await command(world, "stack/ap")).exception.message
    assert "keeps no run x" in (await command(world, "stack/app", "--run=x")).exception.message


@pytest.mark.parametrize(
    ("app", "text"),
    [
        (ChartDriver, "the install is done: 1 created"),
        (CloudFormationDriver, "executing change set"),
    ],
    indirect=["app"],
)
async def test_other_engines_keep_a_log_that_goes_with_the_object(world, app, text):
    await app.create()
    await app.ready()
    assert text in await showing(world, app.name, "[Succeeded]")
    await world.delete(app.name)
    await world.gone(app.name)
    await world.settle()
    assert not await world.client.list(RUN_LOGS, world.namespace)


async def test_what_is_kept_is_redacted_and_bounded(world, app):
    await app.create()
    [run] = (await app.ready())["history"]
    hub, obj = world.operator.mgr, await world.get(app.name)
    where = RUN_LOGS, world.namespace, log_name("ManifestSet", "app")
    assert not await world.client.find(*where), "a short run costs no request"
    assert (await command(world, app.name)).stdout == run["message"] + "\n"

    async def keep(id, *chunks):
        redactor = Redactor()
        redactor.add("one\ntwo", "joined-secret")
        log = run_log.RunLog(hub, obj, id, redactor)
        for chunk in chunks:
            log.write(chunk)
        log.close("Succeeded", "done")
        await asyncio.wait(hub.tasks.shutdown_writes)
        return (await world.client.get(*where))["runs"]

    await keep("long-forgotten", "old")
    kept = await keep(
        run["id"], "é line\n" * 50_000, "one\n", "two\n", "joined-\x1b[0msecret\u202e"
    )
    [text] = kept.values()
    assert text.startswith(CUT + "é line\n") and len(text.encode()) <= KEPT_BYTES
    assert text.endswith("[secret]\n[secret]\u202e\n[Succeeded] done\n")
    assert "\u202e" not in (await command(world, app.name, "--all")).stdout
    [refused] = await read_logs(world.client.view(user="viewer"), obj)
    assert "log-reader" in refused.text and refused.text.endswith(run["message"])


async def test_half_a_line_is_held_back(tmp_path):
    file, said = tmp_path / "log", []
    file.write_text("whole\nsec")
    async with follow_log(file, said.append):
        await until(lambda: said)
        file.write_text("whole\nsecret")
    assert said == ["whole\n", "secret"]


@pytest.mark.parametrize(
    ("shown", "text", "new"),
    [
        ("a\n", "a\nb\n", "b\n"),
        ("a\nb\n", f"{CUT}b\nc\n", "c\n"),
        ("a\n", f"{CUT}z\n", f"{CUT}z\n"),
    ],
)
def test_following_prints_each_line_once(shown, text, new):
    assert added_text(shown, text) == new


async def test_a_log_only_grows_though_its_last_line_ended_in_a_space(world, app, monkeypatch):
    monkeypatch.setattr(run_log, "FLUSH_SECONDS", 0.01)
    await app.create()
    [run] = (await app.ready())["history"]
    log = run_log.RunLog(world.operator.mgr, await world.get(app.name), run["id"], Redactor())
    log.write("creating (0s) \n")
    shown = await showing(world, app.name, "creating")
    log.write("created\n")
    assert added_text(shown, await showing(world, app.name, "created")) == "created\n"
