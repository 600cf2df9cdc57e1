"""Finds which variables the author wrote without quotes.

Parsing drops the quotes, and so does kustomize, whose patches also move values between files. So
the set is built once more from texts in which unquoted variables have a mark. That build is only
looked at, and never applied: a mark could change a generated name, or what a patch matches.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sealane.kinds.manifests.render.kustomization import BuildTree
from sealane.kinds.manifests.render.source_files import text_of
from sealane.kinds.manifests.render.substitution import FilledField
from sealane.kube.documents import Document

_MARK = "sealane-unquoted-"
# What precedes a value with no quotes: a key or a list's dash, and perhaps an anchor. Names are
# left alone, since patches find their targets by them.
_BEFORE_VALUE = r"(?:(?<!\bname)(?<!\bnamespace):\s++|(?<![|>])-[ \t]++)(?:&[\w-]++\s++)?"


class Marker:
    def __init__(self, fields: Iterable[FilledField]) -> None:
        names = "|".join({field.names[0] for field in fields})
        self._pattern = re.compile(rf"{_BEFORE_VALUE}(?=\$\{{(?:{names})\b)")

    def files(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        return {file: self._marked(text_of(data, file)).encode() for file, data in files.items()}

    def tree(self, tree: BuildTree) -> BuildTree:
        """Mark the inline patches."""
        return replace(tree, written={k: self._marked(text) for k, text in tree.written.items()})

    def _marked(self, text: str) -> str:
        return self._pattern.sub(rf"\g<0>{_MARK}", text)


def is_unquoted(field: FilledField, marked: Sequence[Document]) -> bool:
    """Look for a field's mark in the documents that were built from marked texts."""
    try:
        value: Any = marked[field.index].body
        for key in field.source_path:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return isinstance(value, str) and value.startswith(_MARK)
