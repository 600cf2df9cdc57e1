"""Turns a Program into a project file, and publishes that file's digest in its status."""

import contextlib
import hashlib

from sealane.api.model import Json
from sealane.api.program import ProgramArtifact, ProgramStatus
from sealane.api.view import is_current
from sealane.base.clock import timestamp
from sealane.base.errors import Deferred
from sealane.base.key import Key
from sealane.kube import yaml
from sealane.runtime.context import save_status
from sealane.runtime.manager import Manager

PROJECT_FILE = "Pulumi.yaml"


def project_file(program: Json) -> bytes:
    """Renders the project. It takes the Program's name, which is part of every resource's URN."""
    project = {"name": program["metadata"]["name"], "runtime": "yaml"}
    return yaml.dump(project | (program.get("program") or {})).encode()


async def reconcile_program(mgr: Manager, key: Key) -> None:
    program = mgr.cache.get(key)
    if program is None or is_current(program):
        return
    content, generation = project_file(program), program["metadata"]["generation"]
    artifact = ProgramArtifact(
        revision=str(generation),
        digest=f"sha256:{hashlib.sha256(content).hexdigest()}",
        size=len(content),
        path=PROJECT_FILE,
        last_update_time=timestamp(mgr.clock.now()),
    )
    status = ProgramStatus(observed_generation=generation, artifact=artifact)
    with contextlib.suppress(Deferred):
        await save_status(mgr, program, status.dump())
