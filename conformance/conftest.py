"""Checks against other projects' files, read from CONFORMANCE_DIR. Run `make conformance`."""

import os
from pathlib import Path

import pytest

from tests.conftest import client, stacks, world
from tests.support.plane import running_plane

__all__ = ["client", "stacks", "world"]


@pytest.fixture(scope="session")
def outside():
    folder = Path(os.environ.get("CONFORMANCE_DIR", ""))
    assert (folder / "pulumi-v1").is_dir(), "set CONFORMANCE_DIR to the folder of upstream files"
    return folder


@pytest.fixture(scope="session")
def plane(tmp_path_factory, outside):
    """Its CRDs are swapped by some checks, so they run one after another."""
    with running_plane(tmp_path_factory.mktemp("plane"), controller_manager=False) as plane:
        yield plane
