"""What `render` and `validate` share: their options, and files in place of a cluster."""

import contextlib
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import click

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.cli.manifests import home_of, is_a
from sealane.cli.text import note
from sealane.cli.working_copy import WorkingCopy, checkout_of
from sealane.kinds.manifests.render.decryption import age_keys_in
from sealane.kinds.manifests.render.sops_files import holds_ciphertext
from sealane.kinds.manifests.render.substitution import NAME
from sealane.kube.documents import Document
from sealane.kube.resources import Resource
from sealane.runtime.secret_cache import Data, data_of
from sealane.sources.cache import Cache
from sealane.tools.toolbox import Toolbox

Command = TypeVar("Command", bound=Callable[..., Any])


@dataclass
class Rendered:
    objects: list[Json] = field(default_factory=list)
    """In the order in which they would be applied."""
    problems: list[str] = field(default_factory=list)
    stand_ins: bool = False
    """Some encrypted values may be stand-ins, since there was no key."""


@dataclass(repr=False)
class Offline:
    """Stands for the cluster and the source, from the command line and the given files."""

    cache: Cache
    source_dir: Path | None
    source_name: str | None
    variables: Mapping[str, str]
    age_keys: tuple[str, ...]
    given: Sequence[Document] = ()
    toolbox: Toolbox = field(default_factory=lambda: Toolbox(progress=note))
    redactor: Redactor = field(default_factory=Redactor)
    _copies: dict[Path, WorkingCopy] = field(default_factory=dict)

    def find(self, kind: Kind | Resource, name: str, beside: Document) -> Json | None:
        """An object of the given files, in the namespace of another."""
        return named(neighbours(self.given, beside.body), kind, name)

    def selects(self, document: Document) -> bool:
        reference = document.body["spec"].get("sourceRef") or {}
        return self.source_name in (None, reference.get("name"))

    def root_for(self, file: str) -> Path | None:
        return self.source_dir or checkout_of(Path("." if file == "<stdin>" else file))

    def working_copy(self, root: Path) -> WorkingCopy:
        if root not in self._copies:
            self._copies[root] = WorkingCopy(root, self.cache)
        return self._copies[root]


RenderKind = Callable[[Offline, Document, WorkingCopy], Awaitable[Rendered]]


def options(command: Command) -> Command:
    """The command gets these as keywords, for `session`."""
    for option in (
        click.option(
            "--age-key-file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="SOPS_AGE_KEY_FILE",
            show_envvar=True,
            help="Age keys for the files that sops encrypted.",
        ),
        click.option(
            "--set",
            "variables",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_variables,
            help="A value for ${NAME}, over those of the manifests. May be repeated.",
        ),
        click.option("--source", metavar="NAME", help="Render only what uses this source."),
        click.option(
            "--source-dir",
            type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
            help="The source's files. By default, the git checkout that holds PATH.",
        ),
    ):
        command = option(command)
    return command


@contextlib.contextmanager
def session(
    source_dir: Path | None,
    source: str | None,
    variables: Mapping[str, str],
    age_key_file: Path | None,
) -> Iterator[Offline]:
    texts = [os.environ.get("SOPS_AGE_KEY", "")]
    if age_key_file:
        texts.append(age_key_file.read_text(errors="replace"))
        if not age_keys_in(texts[1:]):
            raise click.BadParameter("it has no AGE-SECRET-KEY line", param_hint="--age-key-file")
    with tempfile.TemporaryDirectory(prefix="sealane-") as scratch:
        yield Offline(Cache(Path(scratch)), source_dir, source, variables, age_keys_in(texts))


def _variables(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs]
    if not all(equals and NAME.fullmatch(name) for name, equals, _ in split):
        raise click.BadParameter("write NAME=VALUE, with letters, digits and _ in the name")
    return {name: value for name, _, value in split}


def neighbours(documents: Sequence[Document], body: Json) -> list[Json]:
    return [each.body for each in documents if home_of(each.body) == home_of(body)]


def named(bodies: Sequence[Json], kind: Kind | Resource, name: str) -> Json | None:
    return next((b for b in bodies if b["metadata"]["name"] == name and is_a(b, kind)), None)


def written_data(body: Json) -> Data:
    """Of a ConfigMap or a Secret in a file, as a server would give it back."""
    title = f"{body['kind']} {body['metadata']['name']}"
    if holds_ciphertext(body):
        raise TerminalError(f"{title} is encrypted; leave its file out, and use --set")
    try:
        data = {**data_of(body), **(body.get("stringData") or {})}
    except (AttributeError, TypeError, ValueError):
        raise TerminalError(f"{title} has data that cannot be read; correct it") from None
    if not all(isinstance(value, str | None) for value in data.values()):
        raise TerminalError(f"{title} takes only strings; put its values in quotes")
    return {key: value or "" for key, value in data.items()}
