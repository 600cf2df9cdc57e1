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
from sealane.cli.exits import Exit, Failure, exit_code, explained
from sealane.cli.text import print_error
from sealane.service.errors import ServiceError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMMANDS = {
    "init": "Write starter manifests for the project, template or chart in a directory.",
    "up": "Apply manifests and keep them deployed, with no cluster needed.",
    "get": "Show objects and their state.",
    "why": "Find why an object is stuck, and the command that fixes it.",
    "logs": "Print the output of an object's current and recent runs.",
    "ui": "Show the fleet in a browser.",
    "diff": "Show what would change: a plan, drift, or a working copy against what is live.",
    "approve": "Show the plan that waits for approval, and approve it.",
    "sync": "Poll the source, and start a run now.",
    "cancel": "Stop a run gracefully.",
    "unlock": "Clear a lock or pending operation that a dead run left.",
    "left-behind": "List, destroy or dismiss the targets that an object has moved away from.",
    "suspend": "Start no run for an object until it is resumed.",
    "resume": "Resume a suspended object.",
    "rollout": "Watch and control the rollout of changes across the fleet.",
    "validate": "Check manifests and what they would apply, offline.",
    "render": "Print what manifests or a directory would apply, offline.",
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
    "sealane.cli.commands.daily": "get why logs ui diff approve unlock left-behind",
    "sealane.cli.commands.offline": "init validate render crds schemas",
    "sealane.cli.commands.setup": "up operator install doctor completion tools job",
}
_MODULES = {
    name: f"{at}.{name.replace('-', '_')}"
    for at, names in _PACKAGES.items()
    for name in names.split()
}
_MODULES |= dict.fromkeys(
    ("sync", "cancel", "suspend", "resume"), "sealane.cli.commands.daily.actions"
)
_NEED_NO_SYSTEM_CERTIFICATES = ("get", "why")
_CERTIFICATES = "SSL_CERT_FILE"


def _load(name: str) -> ModuleType:
    """Import with the garbage collector off. Imported objects stay alive, so it would find none."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _load_aiohttp_without_certificates() -> None:
    """Keep aiohttp from parsing the system's certificates on import. KubeClient never uses them."""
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
            if cmd_name in _NEED_NO_SYSTEM_CERTIFICATES:
                _load_aiohttp_without_certificates()
            command: click.Command = getattr(_load(_MODULES[cmd_name]), cmd_name.replace("-", "_"))
            if ctx.resilient_parsing:
                _load(_MODULES["completion"]).add_completers(command)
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
        except (KeyboardInterrupt, click.Abort):  # The second is Ctrl-C at a prompt.
            raise Failure("interrupted", Exit.INTERRUPTED) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="sealane %(version)s")
def sealane() -> None:
    """Keeps infrastructure in step with git."""


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # Skip the last collection: exiting frees memory sooner.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sealane(arguments, prog_name="sealane")
    except (SealaneError, OSError, ExceptionGroup) as error:
        sys.exit(_report(error))


def _report(error: BaseException) -> int:
    """Print an expected error, and return the exit code. Any other is a bug: keep its traceback."""
    match error:
        case ServiceError():
            print_error(error.message, error.details)
            return exit_code(error)
        case SealaneError():
            print_error(explained(error))
        case OSError(filename=str(name), strerror=str(cause)):
            print_error(f"{name}: {cause}")
        case OSError():
            print_error(str(error))
        case ExceptionGroup() if error.split((SealaneError, OSError))[1] is None:
            return _report(error.exceptions[0])
        case _:
            raise error
    return Exit.FAILED
