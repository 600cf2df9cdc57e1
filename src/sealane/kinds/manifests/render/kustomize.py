"""Builds a planned tree with the real kustomize, and traces each object back to its file."""

import asyncio
import itertools
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sealane.base import process
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.base.redaction import Redactor, shorten
from sealane.clusters.normalize import walk
from sealane.kinds.manifests.render.kustomization import NAMES, BuildTree, FileUse
from sealane.kinds.manifests.render.source_files import MAX_BYTES, BuildError, text_of
from sealane.kinds.manifests.render.unnamed import remove_name, with_names
from sealane.kube import yaml
from sealane.kube.documents import Document, DocumentError, read_documents, read_values
from sealane.sources.cache import DiskCache, cache_error
from sealane.sources.snapshot import write_file
from sealane.tools.toolbox import Toolbox

TIMEOUT = 120
MAX_MEMORY = 2 * 2**30
ORIGIN = "config.kubernetes.io/origin"
_LIMITED = ("/bin/sh", "-c", 'ulimit -d "$0" 2>/dev/null; exec "$@"', str(MAX_MEMORY >> 10))
_COPY = re.compile(rf"[^\s'\"=\[]*(?:{'|'.join(FileUse)})/")

Originals = dict[str, list[Document]]


@dataclass(frozen=True, repr=False)
class Kustomize:
    toolbox: Toolbox
    cache: DiskCache
    env: Mapping[str, str]
    semaphore: asyncio.Semaphore

    async def build(
        self, tree: BuildTree, files: Mapping[str, bytes], redactor: Redactor
    ) -> list[Document]:
        """Run kustomize. `files` has the plain text of every file that the tree copies."""
        program = await self.toolbox.path("kustomize")
        async with self.semaphore, self.cache.scratch() as home:
            root = home.resolve() / "source"
            originals = await in_thread(_write, tree, files, root)
            # With nothing on PATH, there is no git or helm to run.
            env = {"HOME": str(home), "PATH": str(home), "GOMEMLIMIT": "1GiB"}
            env |= {name: self.env[name] for name in ("GOMAXPROCS",) if name in self.env}
            try:
                done = await process.run(
                    [*_LIMITED, program, "build", (root / tree.file).parent],
                    env=env,
                    cwd=home,
                    timeout=TIMEOUT,
                    max_stdout=MAX_BYTES,
                )
            except TransientError as error:
                cause = re.sub("^sh ", "kustomize ", error.message)
                raise TransientError(
                    f"{tree.file}: {cause}", reason="BuildFailed", outage=error.outage
                ) from None
        if done.code:
            secrets = await in_thread(_file_secrets, tree, files)
            secrets.merge(redactor)
            raise BuildError(f"{tree.file}: {await in_thread(_cause, done, root, secrets)}")
        return await in_thread(_documents, done.stdout, tree, originals)


def _write(tree: BuildTree, files: Mapping[str, bytes], root: Path) -> Originals:
    """Write the tree. Parse each file first: kustomize has no limits and seldom names a line."""
    originals: Originals = {}
    texts, problems, aliases = {}, [], yaml.AliasBudget()
    for file, use in dict.fromkeys(tree.copies.values()):
        try:
            if use is FileUse.OBJECTS:
                originals[file] = read_documents(
                    files[file], file, generated_names=True, alias_budget=aliases
                )
            texts[file, use] = _cleaned(files[file], file, use, originals.get(file, []))
        except DocumentError as error:
            problems += error.problems
    if problems:
        raise BuildError(*dict.fromkeys(problems))
    if sum(len(texts[source]) for source in tree.copies.values()) > MAX_BYTES:
        raise BuildError(f"{tree.file}: reads more than the limit of {MAX_BYTES >> 20} MiB")
    try:
        for path, source in tree.copies.items():
            write_file(root / path, texts[source])
        for path, text in tree.written.items():
            write_file(root / path, text.encode())
    except OSError as error:
        raise cache_error(error) from error
    return originals


def _cleaned(data: bytes, file: str, use: FileUse, documents: list[Document]) -> bytes:
    if use is FileUse.DATA:
        return data
    text = text_of(data, file)
    if use is FileUse.YAML:
        read_values(data, file)
    elif use is FileUse.OBJECTS and text.lstrip().startswith("{"):
        text = yaml.dump_all(document.body for document in documents)
    if use is FileUse.OBJECTS and not all(each.body["metadata"].get("name") for each in documents):
        text = with_names(text, file)
    return text.encode()


def _file_secrets(tree: BuildTree, files: Mapping[str, bytes]) -> Redactor:
    """Collect the secrets that kustomize might quote, as it prints whole objects in errors."""
    secrets = Redactor()
    for file, use in set(tree.copies.values()):
        if use is FileUse.VARIABLES:
            lines = text_of(files[file], file).split("\n")
            secrets.add(*(line.split("=", 1)[-1] for line in lines))
        elif use is not FileUse.DATA:
            _add_secrets(read_values(files[file], file), secrets)
    for path, text in tree.written.items():
        _add_secrets(read_values(text.encode(), path), secrets)
    return secrets


def _add_secrets(values: Any, secrets: Redactor) -> None:
    for mapping in (node for node in walk(values) if isinstance(node, dict)):
        for field in ("data", "stringData") if mapping.get("kind") == "Secret" else ():
            if isinstance(data := mapping.get(field), dict):
                secrets.add(*map(str, data.values()))
        if isinstance(literals := mapping.get("literals"), list):
            secrets.add(*(str(literal).split("=", 1)[-1] for literal in literals))


def _cause(done: process.Completed, root: Path, secrets: Redactor) -> str:
    if re.search("fatal error: .*(out of memory|cannot allocate)", done.stderr):
        return f"kustomize needs more than the limit of {MAX_MEMORY >> 30} GiB; split the set"
    text = re.sub(r"(?m)^# Warning: .*\n|^Error: ", "", secrets.redact(done.stderr))
    text = _COPY.sub("", text).replace(f"{root}/", "").replace(str(root), ".")
    return f"kustomize: {shorten(text, 900) or f'ended with code {done.code}'}"


def _documents(output: bytes, tree: BuildTree, originals: Originals) -> list[Document]:
    built = read_documents(output, f"the output of {tree.file}", generated_names=True)
    by_name: dict[tuple[str, str], list[Document]] = {}
    for each in itertools.chain(*originals.values()):
        by_name.setdefault((each.body["kind"], _name_of(each)), []).append(each)
    results = []
    for document in built:
        remove_name(document.body["metadata"])
        file = _take_origin(document.body["metadata"], tree)
        same_name = by_name.get((document.body["kind"], _name_of(document)), [])
        candidates = [each for each in same_name if file in (None, each.file)]
        in_file = originals.get(file, []) if file else itertools.chain(*originals.values())
        source = _original(document, candidates or in_file) or Document({}, file or tree.file, 1)
        results.append(replace(source, body=document.body))
    if not tree.keeps_origin and output.count(ORIGIN.encode()) > len(built):
        # A replacement has copied an origin annotation along with an object's others.
        for node in walk([document.body for document in results]):
            if isinstance(node, dict):
                node.pop(ORIGIN, None)
    return results


def _name_of(document: Document) -> str:
    metadata = document.body["metadata"]
    return str(metadata.get("name") or metadata["generateName"])


def _original(built: Document, candidates: Iterable[Document]) -> Document | None:
    """Return the likeliest original of an object, whose name may have gained a prefix or suffix."""
    kind, name, namespace = built.body["kind"], _name_of(built), _namespace_of(built)
    return max(
        (each for each in candidates if each.body["kind"] == kind and _name_of(each) in name),
        key=lambda each: (len(_name_of(each)), _namespace_of(each) == namespace),
        default=None,
    )


def _namespace_of(document: Document) -> Any:
    return document.body["metadata"].get("namespace")


def _take_origin(metadata: dict[str, Any], tree: BuildTree) -> str | None:
    """Return the source file that kustomize noted, and remove the note unless it is wanted."""
    annotations = metadata.get("annotations")
    if not isinstance(annotations, dict) or ORIGIN not in annotations:
        return None
    text, top = str(annotations.pop(ORIGIN)), posixpath.dirname(tree.file)
    origin = yaml.load(text) if text.startswith(("path:", "configuredIn:")) else {}
    field = "path" if "path" in origin else "configuredIn"
    path = posixpath.normpath(posixpath.join(top, str(origin.get(field))))
    file = tree.copies[path][0] if path in tree.copies else path
    if tree.keeps_origin:
        annotations[ORIGIN] = yaml.dump(origin | {field: posixpath.relpath(f"/{file}", f"/{top}")})
    elif not annotations:
        del metadata["annotations"]
    if str((origin.get("configuredBy") or {}).get("kind")).endswith("Transformer"):
        return None  # A patch replaced all annotations, and then named itself as the origin.
    if path in tree.copies:
        return file
    directory = posixpath.dirname(path).removesuffix(FileUse.PLUGINS)
    kustomizations = (posixpath.join(directory, name) for name in NAMES)
    return next((each for each in kustomizations if each in tree.written), tree.file)
