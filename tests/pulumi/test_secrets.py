"""No secret reaches logs, events, status or a command line."""

import json
import logging

import pytest

from tests.support.pulumi import files_project, literal, secret_ref, yaml_project

LEAKY_PROGRAM = """
import base64, json, os, sys, pulumi
config = pulumi.Config()
values = [v for v in os.environ.values() if "MARKER" in v and len(v) < 60]
values += [config.require(key) for key in ("inline", "referenced", "literal", "file")]
for value in values:
    print(value, file=sys.stderr)
raise Exception(json.dumps(values) + base64.b64encode(values[0].encode()).decode())
"""


@pytest.mark.parametrize("source", ["go", "conda-forge"])
@pytest.mark.long
async def test_a_failed_run_at_debug_level_shows_no_secret(world, stacks, caplog, source):
    await stacks.use(source)
    caplog.set_level(logging.DEBUG, logger="sealane")
    stacks.repo.commit(files_project() | {"__main__.py": LEAKY_PROGRAM})
    (world.dir / "mounted").write_text("MARKER-file\n")
    world.env |= {"OWN": "MARKER-own", "AWS_SECRET_ACCESS_KEY": "MARKER-inherited"}
    await world.secret("whole", WHOLE='MARKER-"whole"')
    await world.secret("keys", env="MARKER-env", config="MARKER-config", accessToken="MARKER-token")
    spec = {
        "accessTokenSecret": "keys",
        "envSecrets": ["whole"],
        "gitAuth": {"accessToken": literal("MARKER-git")},
        "secrets": {"inline": "MARKER-inline"},
        "secretsRef": {
            "referenced": secret_ref("keys", "config"),
            "literal": literal("MARKER-literal"),
            "file": {"type": "FS", "filesystem": {"path": str(world.dir / "mounted")}},
        },
        "envRefs": {
            "ONE": secret_ref("keys", "env"),
            "TWO": {"type": "Env", "env": {"name": "OWN"}},
            "PULUMI_CONFIG_PASSPHRASE": literal("MARKER-passphrase"),
        },
    }
    await world.apply(stacks.stack(**spec))
    await world.start()
    await world.in_state("stack/app", "Failed", "[secret]")
    statuses = [obj.get("status") for obj in world.seen]
    for shown in (statuses, await world.events(), caplog.text, stacks.take_lines()):
        assert shown
        assert "MARKER" not in json.dumps(shown)
        assert "TUFSS0VS" not in json.dumps(shown)


async def test_an_output_with_a_secret_anywhere_in_it_is_masked_whole(world, stacks):
    (world.dir / "token").write_text("known only to us")
    outputs = {
        "plain": {"a": [1, "b"]},
        "deep": {"a": [1, {"b": {"fn::secret": "hidden"}}]},
        "echo": {"text": {"fn::readFile": str(world.dir / "token")}},
    }
    stacks.repo.commit({"Pulumi.yaml": yaml_project(outputs)})
    await world.secret("login", token="known only to us")
    await world.apply(stacks.stack(envRefs={"LOGIN": secret_ref("login", "token")}))
    await world.start()
    shown = (await world.ready("stack/app"))["status"]["outputs"]
    assert shown == {"plain": {"a": [1, "b"]}, "deep": "[secret]", "echo": "[secret]"}
