"""Prepares a working copy for an operation: its files, dependencies and config."""

from collections.abc import Callable
from typing import Any

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.files import private_dir, write_private
from sealane.kinds.pulumi.backend import short_name
from sealane.kinds.pulumi.cli.dependencies import dependency_stamp
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.cli.settings_file import SettingsFile
from sealane.kinds.pulumi.cli.stack_config import write_config
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.run_spec import Code
from sealane.kube import yaml

KeyedHash = Callable[[Any], str]


async def prepare(
    session: Session, code: Code, workspace: Workspace, keyed_hash: KeyedHash
) -> Json:
    """Return the result of `write_config`, which the caller caches after a successful run."""
    project, metadata = code.project, workspace.metadata
    async with code.snapshot.open() as root:
        stamp = await in_thread(dependency_stamp, project, code.snapshot, root)
        stamp = stamp and f"{stamp}-{'.'.join(map(str, session.cli.version))}"
        must_install = await in_thread(workspace.sync, code.snapshot.files, root, stamp)
    session.cli.directory = workspace.tree / project.directory
    uses_pip = project.options.get("toolchain", "pip") == "pip"
    if stamp and project.runtime == "python" and uses_pip and "virtualenv" not in project.options:
        _add_virtualenv(workspace, code)
    if must_install:
        await _install(session)
        await in_thread(workspace.record_install, stamp)
    encrypted, metadata.sealed = metadata.sealed, {}
    path = workspace.tree / project.stack_file(session.run_spec.target.stack)
    encrypted = await write_config(session, code, path, encrypted, keyed_hash)
    metadata.project_file, metadata.target = (
        project.file,
        keyed_hash(session.run_spec.target.dump()),
    )
    await in_thread(workspace.save)
    return encrypted


async def prepare_stub(session: Session, workspace: Workspace, *, with_sdk: bool) -> None:
    """Write a project with the right name and no program, which is all that a destroy needs.

    A dynamic provider also needs the SDK, although its code is in the state.
    """
    run_spec = session.run_spec
    session.cli.directory = directory = private_dir(workspace.scratch / "stub")
    runtime: Any = run_spec.runtime
    if with_sdk:
        runtime = {"name": "python", "options": {"virtualenv": "venv"}}
        write_private(directory / "requirements.txt", "pulumi\n")
    project = {"name": run_spec.target.project, "runtime": runtime}
    write_private(directory / "Pulumi.yaml", yaml.dump(project))
    if run_spec.spec.environment:
        stack_file = directory / f"Pulumi.{short_name(run_spec.target.stack)}.yaml"
        write_private(stack_file, yaml.dump({"environment": run_spec.spec.environment}))
    if with_sdk:
        await _install(session)


def _add_virtualenv(workspace: Workspace, code: Code) -> None:
    """Add a virtualenv, or pip would install the program's packages into the operator's Python."""
    file = SettingsFile(workspace.tree / code.project.file)
    options = {**code.project.options, "virtualenv": ".sealane-venv"}
    file.set("runtime", to={"name": "python", "options": options})
    file.save()


async def _install(session: Session) -> None:
    call = await session.call("install")
    if not call.ok:
        raise session.cli.failure(call, "installing the dependencies", "InitializationFailed")
