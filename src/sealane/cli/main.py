"""The entry point. A command's module is imported only when it is called, so `--help` is quick."""

import atexit
import gc
import importlib
import io
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

import click

from sealane import __version__
from sealane.base.errors import SealaneError
from sealane.base.text import suggest
from sealane.cli.exits import Exit, Failure, explained
from sealane.cli.text import complain
from sealane.service.errors import InvalidInput, ServiceError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMMANDS = {
    "init": "Write a starter for a Pulumi project, template, chart or manifests.",
    "up": "Apply manifests and keep them deployed, with no cluster needed.",
    "get": "Show objects and their state.",
    "why": "Find the root cause of what is stuck, and the command that cures it.",
    "logs": "Print the output of an object's current and recent runs.",
    "ui": "Show the fleet in a browser.",
    "diff": "Show what would change: a plan, drift, or a working copy against what is live.",
    "approve": "Show the plan that waits, and let it be applied.",
    "sync": "Read the source afresh, and run now.",
    "cancel": "Stop a run gracefully.",
    "unlock": "Clear a lock or pending operation that a dead run left.",
    "suspend": "Start nothing for an object until it is resumed.",
    "resume": "Let a suspended object go on.",
    "rollout": "Watch and steer changes on their way across the fleet.",
    "validate": "Check manifests and what they would apply, offline.",
    "render": "Print what a ManifestSet or a directory would apply, offline.",
    "operator": "Run the controllers in a cluster, or against KUBECONFIG.",
    "install": "Install the operator in a cluster, or print its manifests.",
    "doctor": "Check tools, CRDs, rights and the operator's health.",
    "crds": "Print the CustomResourceDefinitions.",
    "schemas": "Write JSON Schemas of the kinds, for editors.",
    "completion": "Print the script that completes commands, kinds and names in a shell.",
    "tools": "Find or install the programs that Sealane drives.",
}
# A command is the function of its name in the module of its name, in one of these packages.
_PACKAGES = {
    "sealane.cli.commands": "rollout",
    "sealane.cli.commands.daily": "get why logs ui diff approve sync cancel unlock suspend resume",
    "sealane.cli.commands.offline": "init validate render crds schemas",
    "sealane.cli.commands.setup": "up operator install doctor completion tools job",
}
_MODULES = {name: f"{at}.{name}" for at, names in _PACKAGES.items() for name in names.split()}
_ONLY_KUBERNETES = ("get", "why")
_CERTIFICATES = "SSL_CERT_FILE"


def _load(name: str) -> ModuleType:
    """What an import makes is kept for good, so looking for garbage in it only costs time."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _load_aiohttp_bare() -> None:
    """On import it parses the system's certificates, for a default that KubeClient never uses."""
    before = os.environ.get(_CERTIFICATES)
    os.environ[_CERTIFICATES] = os.devnull
    try:
        _load("aiohttp")
    finally:
        del os.environ[_CERTIFICATES]
        os.environ.update({} if before is None else {_CERTIFICATES: before})


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            if cmd_name in _ONLY_KUBERNETES:
                _load_aiohttp_bare()
            command: click.Command = getattr(_load(_MODULES[cmd_name]), cmd_name)
            if ctx.resilient_parsing:
                _load(_MODULES["completion"]).equip(command)
            return command
        if not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}{suggest(cmd_name, COMMANDS) or '.'}")
        return None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name]) for name in names] + options

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):  # The second is Ctrl-C at a question.
            raise Failure("interrupted", Exit.INTERRUPTED) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="sealane %(version)s")
def sealane() -> None:
    """Keeps infrastructure in step with git."""


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # The system frees it all at once, and sooner.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sealane(arguments, prog_name="sealane")
    except (SealaneError, OSError, ExceptionGroup) as error:
        sys.exit(_report(error))


def _report(error: BaseException) -> int:
    """Anything that is neither ours nor the system's is a bug, and keeps its traceback."""
    match error:
        case Failure():
            complain(error.message, error.details)
            return error.code
        case ServiceError():
            complain(error.message, error.details)
            return Exit.BAD_INPUT if isinstance(error, InvalidInput) else Exit.FAILED
        case SealaneError():
            complain(explained(error))
        case OSError(filename=str(name), strerror=str(cause)):
            complain(f"{name}: {cause}")
        case OSError():
            complain(str(error))
        case ExceptionGroup() if error.split((SealaneError, OSError))[1] is None:
            return _report(error.exceptions[0])
        case _:
            raise error
    return Exit.FAILED
