"""Saves CPU time in every test. The suite has two cores and a time cap."""

import gc
import os
import sys
from collections import Counter

from sealane.operator import main

_LONG_FILES = (
    "tests/cli/test_up.py",
    "tests/fleet/test_simulation.py",
    "tests/fleet/test_upgrade_simulation.py",
    "tests/limits/test_refusals.py",
    "tests/local/test_controlplane.py",
    "tests/promises/test_releases.py",
)
"""Those that take far longer than their fixtures suggest."""
_SECONDS = {"stacks": 4, "world": 1, "plane": 0.3, "tmp_path": 0.1}
_vetted = set()


def start_programs_cheaply():
    """Python keeps its bytecode, Go collects garbage seldom, and pip looks for no newer self."""
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(GOGC="400", PIP_DISABLE_PIP_VERSION_CHECK="1")


def collect_garbage_seldom():
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


def longest_files_first(items):
    """So that the workers end together. A file keeps its order."""
    seconds = Counter(dict.fromkeys(_LONG_FILES, 60))
    for item in items:
        seconds[_file(item)] += max(_SECONDS.get(name, 0) for name in ["", *item.fixturenames])
    items.sort(key=lambda item: (-seconds[_file(item)], _file(item)))


def _file(item):
    return item.nodeid.partition("::")[0]


def vet_crds_once(monkeypatch, admin):
    """Reading and comparing every CRD is half of an operator's start, and ours stay as they are.

    An operator with another connection or user than `admin`'s is spared nothing.
    """
    look = main.check_crd

    async def look_once(client, kind, namespaces=()):
        if client.connection is not admin.connection or client._act_as != admin._act_as:
            return await look(client, kind, namespaces)
        if (key := (admin.connection.server, kind)) not in _vetted:
            if objection := await look(client, kind, namespaces):
                return objection
            _vetted.add(key)
        return ""

    monkeypatch.setattr(main, "check_crd", look_once)
