"""Pulumi programs for tests, and the real CLI behind a script that notes each call."""

import asyncio
import json
import os
import shlex
import subprocess
import sys

from sealane.tools.toolbox import Toolbox
from tests.support.git import Repo
from tests.support.waiting import until

PASSPHRASE = "correct horse battery"

# A resource is a file in `folder`. A file named `hold-<step>` there keeps that step waiting, and
# one named `fail-<step>` makes it fail. Each step is appended to `journal` as it begins.
FILES_PROGRAM = """
import json, os, time
import pulumi
from pulumi.dynamic import *

def step(name, folder):
    with open(f"{folder}/journal", "a") as journal:
        journal.write(name + "\\n")
    while os.path.exists(f"{folder}/hold-{name}"):
        time.sleep(0.05)
    if os.path.exists(f"{folder}/fail-{name}"):
        raise Exception(f"{name} was told to fail")

class Files(ResourceProvider):
    def write(self, props):
        with open(props["path"], "w") as file:
            file.write(props["text"])

    def create(self, props):
        self.write(props)
        step("create", os.path.dirname(props["path"]))
        return CreateResult(props["path"], props)

    def diff(self, id, old, new):
        return DiffResult(changes=old["text"] != new["text"])

    def update(self, id, old, new):
        step("update", os.path.dirname(id))
        self.write(new)
        return UpdateResult(new)

    def read(self, id, props):
        return ReadResult(id, {**props, "text": open(id).read()})

    def delete(self, id, props):
        step("delete", os.path.dirname(id))
        if os.path.exists(id):
            os.remove(id)

class File(Resource):
    pass

config = pulumi.Config()
for name, text in config.require_object("files").items():
    File(Files(), name, {"path": f"{config.require('folder')}/{name}", "text": text})
pulumi.export("files", sorted(config.require_object("files")))
"""


def yaml_project(outputs=None, name="app", **more):
    return json.dumps({"name": name, "runtime": "yaml", "outputs": outputs or {}, **more})


def files_project(virtualenv=sys.prefix):
    """It runs on the test suite's own packages, so nothing is installed."""
    runtime = {"name": "python", "options": {"virtualenv": virtualenv}}
    project = json.dumps({"name": "app", "runtime": runtime})
    return {"Pulumi.yaml": project, "__main__.py": FILES_PROGRAM}


def literal(value):
    return {"type": "Literal", "literal": {"value": value}}


def secret_ref(name, key, **more):
    return {"type": "Secret", "secret": {"name": name, "key": key, **more}}


class Gate:
    """A YAML program that reads `path` holds its run, and its lock, until the gate is opened."""

    def __init__(self, path):
        self.path, self._writer = path, None
        self.variables = {"gate": {"fn::readFile": str(path)}}
        self.shut()

    def shut(self):
        self.path.unlink(missing_ok=True)
        os.mkfifo(self.path)

    async def reached(self):
        def has_reader():
            try:
                self._writer = os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return False
            return True

        await until(has_reader)

    def open(self):
        """For the runs that wait, and for all later ones."""
        writer = self._writer or os.open(self.path, os.O_RDWR)
        self.path.with_suffix(".new").write_text("")
        self.path.with_suffix(".new").replace(self.path)
        os.close(writer)
        self._writer = None


class Stacks:
    """A repository, a file backend, and a folder for the resources of `FILES_PROGRAM`."""

    def __init__(self, world):
        self.world = world
        self.repo = Repo(world.dir / "repo")
        self.state, self.folder = world.dir / "state", world.dir / "resources"
        self.backend = self.state.as_uri()
        self._calls = world.dir / "calls"
        for directory in (self.state, self.folder, world.dir / "bin"):
            directory.mkdir()
        world.env["PATH"] = f"{world.dir / 'bin'}:{os.environ['PATH']}"

    async def use(self, source="go"):
        env = {"SEALANE_PULUMI_SOURCE": source}
        real = await Toolbox(env=os.environ | env).pulumi("python")
        self._path = ":".join([*map(str, real.bin_dirs), os.environ["PATH"]])
        self._real, script = real.path, self.world.dir / "bin/pulumi"
        script.write_text(
            f'#!/bin/sh\n[ "$1" = version ] || echo "$*" >> {shlex.quote(str(self._calls))}\n'
            f"export GOGC=400 GOMAXPROCS=1 PATH={shlex.quote(self._path)}\n"
            f'exec {shlex.quote(str(real.path))} "$@"\n'
        )
        script.chmod(0o755)

    def take_lines(self):
        """The command lines since this was last asked."""
        lines = self._calls.read_text().splitlines() if self._calls.exists() else []
        self._calls.unlink(missing_ok=True)
        return lines

    def take_calls(self):
        """The same, as their leading words, such as `stack init`."""
        words = ([w for w in line.split() if not w.startswith("-")] for line in self.take_lines())
        return [" ".join(w[:2] if w[0] in ("stack", "config") else w[:1]) for w in words]

    def stack(self, name="app", **spec):
        """Follows the repository's main branch, unless `spec` names another source."""
        other_source = spec.keys() & {"sourceRef", "programRef", "fluxSource"}
        defaults = {"stack": name, "backend": self.backend}
        defaults |= {} if other_source else {"projectRepo": self.repo.url, "branch": "main"}
        env = {"PULUMI_CONFIG_PASSPHRASE": literal(PASSPHRASE), **spec.get("envRefs", {})}
        spec = {k: v for k, v in (defaults | spec | {"envRefs": env}).items() if v is not None}
        head = {"apiVersion": "pulumi.com/v1", "kind": "Stack", "metadata": {"name": name}}
        return head | {"spec": spec}

    def files_stack(self, files, name="app", **spec):
        return self.stack(name, config={"folder": str(self.folder), "files": files}, **spec)

    def files(self):
        controls = ("journal", "hold-", "fail-")
        return {
            p.name: p.read_text() for p in self.folder.iterdir() if not p.name.startswith(controls)
        }

    def journal(self):
        journal = self.folder / "journal"
        return journal.read_text().split() if journal.exists() else []

    def locks(self):
        return list(self.state.glob(".pulumi/locks/**/*.json"))

    def checkpoint(self, stack="app", project="app"):
        """The stack's state, or None if there is no such stack."""
        file = self.state / f".pulumi/stacks/{project}/{stack}.json"
        return (
            json.loads(file.read_text())["checkpoint"].get("latest", {}) if file.exists() else None
        )

    async def pulumi(self, *arguments, **env):
        """The bare CLI, in the repository, as a user would run it."""
        env = {
            **os.environ,
            "PATH": self._path,
            "PULUMI_HOME": str(self.world.dir / "pulumi-home"),
            "PULUMI_BACKEND_URL": self.backend,
            "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
            **env,
        }
        command = [self._real, "--non-interactive", *arguments]
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=self.repo.path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
