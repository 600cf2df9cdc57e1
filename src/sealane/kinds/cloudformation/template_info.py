"""Extracts a template's parameters and the paths of its nested templates.

CloudFormation validates the rest. A template that we cannot parse is still sent to AWS, unless it
seems to nest a file, whose path AWS could not follow.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

_MAX_DEPTH = 200
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_UNPRINTABLE = re.compile("[\x7f-\x84\x86-\x9f\ufffe\uffff]")
_NOT_A_PATH = re.compile(r"\w+://|\{\{resolve:|$")
_NESTED_FILE = re.compile(r"""(TemplateURL|Location)"?:\s*["']?[\w./-]+\.(ya?ml|json|template)""")
_NESTING = {"AWS::CloudFormation::Stack": "TemplateURL", "AWS::Serverless::Application": "Location"}

_Path = tuple[str, ...]
ScalarValues = Mapping[_Path, str]
"""Each value of a template as it is written, by its path."""


@dataclass(frozen=True)
class Nested:
    resource: str
    path: str
    """The path as written, relative to the template's own directory."""
    start: int
    end: int
    """The offsets of the value in the text."""


@dataclass(frozen=True)
class TemplateInfo:
    parameters: frozenset[str] | None = None
    """None if they cannot be known, as when a macro may add some."""
    reads_ssm: bool = False
    """A parameter's value comes from SSM, so it can change while our inputs stay the same."""
    nested: list[Nested] = field(default_factory=list)
    syntax_error: str = ""
    """The parser's error, if the template does not parse and seems to nest others."""


def outline(text: str) -> TemplateInfo:
    try:
        scalars = dict(_scalars(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return TemplateInfo(
            syntax_error=f"line {line}: {error.problem}" if _NESTED_FILE.search(text) else ""
        )
    except (yaml.YAMLError, ValueError):
        return TemplateInfo()
    declared = {path[1] for path in scalars if path[0] == "Parameters" and len(path) > 1}
    hidden = ("Parameters",) in scalars or bool(declared & {"Fn::Transform", "<<"})
    macros = [
        str(event.value)
        for path, event in scalars.items()
        if path[0] == "Transform" and path[2:] in ((), ("Name",)) and "Parameters" not in path
    ]
    types = (event.value for path, event in scalars.items() if path[::2] == ("Parameters", "Type"))
    return TemplateInfo(
        None
        if hidden or any(not name.startswith("AWS::") for name in macros)
        else frozenset(declared),
        any(type.startswith("AWS::SSM::Parameter::Value") for type in types),
        list(_nested(text, scalars)),
    )


def as_written(text: str) -> ScalarValues:
    """Return every scalar by its path, or nothing if the template does not parse."""
    try:
        return {
            path: f"{event.tag or ''} {event.value}".removeprefix(" ")
            for path, event in _scalars(text, _MAX_DEPTH)
        }
    except (yaml.YAMLError, ValueError):
        return {}


def _nested(text: str, scalars: dict[_Path, Any]) -> Iterator[Nested]:
    lines: list[int] = []
    for path, type in scalars.items():
        if path[::2] != ("Resources", "Type") or len(path) != 3 or type.value not in _NESTING:
            continue
        url = scalars.get((*path[:2], "Properties", _NESTING[type.value]))
        if url and not url.tag and not _NOT_A_PATH.match(url.value.strip()):
            lines = lines or [0, *(match.end() for match in _LINE_BREAK.finditer(text))]
            start, end = (lines[m.line] + m.column for m in (url.start_mark, url.end_mark))
            written = text[start:end].rstrip()
            yield Nested(path[1], _value(written, url.value).strip(), start, start + len(written))


def _value(written: str, parsed: str) -> str:
    """Parse a JSON string again, because `_scalars` replaced some of its characters."""
    try:
        return str(json.loads(written)) if written.startswith('"') else parsed
    except ValueError:
        return parsed


def _scalars(text: str, depth: int = 4) -> Iterator[tuple[_Path, Any]]:
    """Yield the scalars down to `depth`, by path. Streaming makes nesting and aliases cheap."""
    # JSON allows these characters and the YAML parser does not. Replace them with text of the same
    # length, so that offsets stay valid.
    text = _UNPRINTABLE.sub("_", text)
    if text.lstrip().startswith("{"):
        text = _SURROGATE.sub("______", text.replace("\t", " "))
    keys: list[str | None] = []  # For each open collection: the key awaiting its value, if any.
    is_list: list[bool] = []
    for event in yaml.parse(text, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            is_list.append(isinstance(event, yaml.SequenceStartEvent))
            keys.append("0" if is_list[-1] else None)
            if len(keys) > _MAX_DEPTH:
                raise ValueError("nested too deeply")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            keys.pop()
            is_list.pop()
        elif not isinstance(event, yaml.NodeEvent) or not keys:
            continue
        elif keys[-1] is None:
            keys[-1] = getattr(event, "value", "")
            continue
        elif len(keys) <= depth:
            scalar = event if isinstance(event, yaml.ScalarEvent) else _ALIAS
            yield tuple(map(str, keys)), scalar
        if keys:
            keys[-1] = str(int(keys[-1] or 0) + 1) if is_list[-1] else None


_ALIAS = yaml.ScalarEvent(None, "alias", (False, False), "")
