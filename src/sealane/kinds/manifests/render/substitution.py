"""Substitutes `${NAME}` in parsed strings, so that a value cannot add structure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
MAX_PROBLEMS = 100


class WithPlaceholders(dict[str, str]):
    """Gives every unset variable a placeholder, since it may be an output that needs a run."""

    def get(self, name: str, default: Any = None) -> str:
        return super().get(name, "unknown0")  # It is valid as a name, a label and base64.


@dataclass(frozen=True, repr=False, slots=True)
class FilledField:
    """A string in which variables were substituted."""

    document: Document
    index: int
    """The document's position in the set."""
    path: FieldPath
    source_path: FieldPath
    """The path before the variables in its keys were substituted."""
    text: str
    names: list[str]
    """The variables that it refers to, without those in defaults."""
    is_whole: bool
    """Whether the string was one variable and nothing else."""
    is_placeholder: bool

    def set(self, value: Any) -> None:
        parent: Any = self.document.body
        for key in self.path[:-1]:
            parent = parent[key]
        parent[self.path[-1]] = value


def substitute(
    documents: Sequence[Document], variables: Mapping[str, str]
) -> tuple[list[Document], list[FilledField]]:
    """Return new documents, and the fields outside `metadata` whose types may have to change."""
    substitution = _Substitution(variables)
    results = [
        each if _opts_out(each) else substitution.of(each, index)
        for index, each in enumerate(documents)
    ]
    if substitution.problems:
        raise BuildError(*substitution.problems)
    return results, substitution.filled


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
        self._changed: list[tuple[FieldPath, FieldPath, str, str]] = []
        self.problems: dict[str, None] = {}
        self.filled: list[FilledField] = []

    def of(self, document: Document, index: int) -> Document:
        known, self._changed = len(self.problems), []
        result = replace(document, body=self._value(document.body, document, (), ()))
        if len(self.problems) == known:
            self.problems |= dict.fromkeys(document_errors(result, generated_names=True))
        has_placeholders = isinstance(self._variables, WithPlaceholders)
        for path, source_path, before, text in self._changed:
            names = [each["name"] for each in _REFERENCE.finditer(before) if each["name"]]
            if names and path[0] != "metadata":
                is_whole = _REFERENCE.fullmatch(before) is not None
                unknown = has_placeholders and any(each not in self._variables for each in names)
                self.filled.append(
                    FilledField(result, index, path, source_path, text, names, is_whole, unknown)
                )
        return result

    def _value(self, value: Any, document: Document, path: FieldPath, new_path: FieldPath) -> Any:
        if isinstance(value, str):
            if (text := self._text(value, document, path)) != value:
                self._changed.append((new_path, path, value, text))
            return text
        if isinstance(value, list):
            return [
                self._value(item, document, (*path, i), (*new_path, i))
                for i, item in enumerate(value)
            ]
        if not isinstance(value, dict):
            return value
        result = {}
        for key, item in value.items():
            here = (*path, key)
            if (new := self._text(key, document, here)) in result:
                self._report(document, here, "two keys are the same after substitution; rename one")
            result[new] = self._value(item, document, here, (*new_path, new))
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
        if len(self.problems) >= MAX_PROBLEMS:
            raise BuildError(*self.problems)
