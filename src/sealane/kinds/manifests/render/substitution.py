"""Substitutes `${NAME}` in parsed strings. A value stays a string, so it cannot add structure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sealane.kinds.manifests.render.source_files import MAX_BYTES, BuildError
from sealane.kube.documents import Document, FieldPath, document_errors

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
OPT_OUTS = ("sealane.dev/substitute", "kustomize.toolkit.fluxcd.io/substitute")

_DEFAULT = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+"
_REFERENCE = re.compile(
    r"(?P<escape>\$\$\{)"
    rf"|\$\{{(?P<name>{NAME.pattern})"
    rf"(?:\}}|(?::=|:-|=)(?P<default>{_DEFAULT})\}}|(?P<operator>[-:=+?#%/^,]))"
)
_MAX_PROBLEMS = 100


def substitute(documents: Sequence[Document], variables: Mapping[str, str]) -> list[Document]:
    substitution = _Substitution(variables)
    results = [each if _opts_out(each) else substitution.of(each) for each in documents]
    if substitution.problems:
        raise BuildError(*substitution.problems)
    return results


def _opts_out(document: Document) -> bool:
    metadata = (document.body["metadata"].get(field) for field in ("annotations", "labels"))
    return any(
        isinstance(each, dict) and each.get(key) == "disabled"
        for each in metadata
        for key in OPT_OUTS
    )


class _Substitution:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._bytes_left = MAX_BYTES
        self.problems: dict[str, None] = {}

    def of(self, document: Document) -> Document:
        known = len(self.problems)
        result = replace(document, body=self._value(document.body, document, ()))
        if len(self.problems) == known:
            self.problems |= dict.fromkeys(document_errors(result, generated_names=True))
        return result

    def _value(self, value: Any, document: Document, path: FieldPath) -> Any:
        if isinstance(value, str):
            return self._text(value, document, path)
        if isinstance(value, list):
            return [self._value(item, document, (*path, i)) for i, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        result = {}
        for key, item in value.items():
            here = (*path, key)
            if (new := self._text(key, document, here)) in result:
                self._report(document, here, "two keys are the same after substitution; rename one")
            result[new] = self._value(item, document, here)
        return result

    def _text(self, text: str, document: Document, path: FieldPath) -> str:
        if "${" not in text:
            return text
        return _REFERENCE.sub(lambda found: self._expand(found, document, path), text)

    def _expand(self, found: re.Match[str], document: Document, path: FieldPath) -> str:
        if found["escape"]:
            return "${"
        name, value = found["name"], self._variables.get(found["name"])
        keep = f"write $${{{name}...}} to keep the text"
        if found["operator"]:
            cause = f"only ${{{name}}} and ${{{name}:=default}} are supported; use one, or {keep}"
        elif not value and found["default"] is not None:
            return self._text(found["default"], document, path)
        elif value is None:
            cause = (
                f"variable {name} is not set; set it in spec.substitute, give a default, or {keep}"
            )
        elif not value.isascii() and re.search("[\ud800-\udfff]", value):
            cause = f"variable {name} is not UTF-8 text; store it as base64"
        else:
            self._bytes_left -= len(value)
            if self._bytes_left < 0:
                limit = f"variables add more than the limit of {MAX_BYTES >> 20} MiB; split the set"
                raise BuildError(f"{document.file}:{document.line}: {limit}")
            return value
        self._report(document, path, cause)
        return found[0]

    def _report(self, document: Document, path: FieldPath, cause: str) -> None:
        self.problems[f"{document.file}:{document.line_of(path)}: {cause}"] = None
        if len(self.problems) >= _MAX_PROBLEMS:
            raise BuildError(*self.problems)
