"""The service layer is usable from any front end."""

import ast
from pathlib import Path

from sealane import service

FRONT_ENDS = ("click", "rich", "aiohttp.web", "sealane.cli", "sealane.web")


def names_used(node):
    match node:
        case ast.Import():
            return [alias.name for alias in node.names]
        case ast.ImportFrom():
            return [f"{node.module}.{alias.name}" for alias in node.names]
        case ast.Call(func=ast.Name(id="print" | "input" as name)):
            return [name]
    return []


def test_it_prints_nothing_and_imports_no_front_end():
    forbidden = tuple(f"{name}." for name in (*FRONT_ENDS, "print", "input"))
    found = [
        f"{path.name}: {name}"
        for path in Path(service.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        for name in names_used(node)
        if f"{name}.".startswith(forbidden)
    ]
    assert not found
