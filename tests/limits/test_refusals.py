"""Input beyond a limit is refused with a message, with little memory and time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.limits.bombs import BOMBS


@pytest.fixture(scope="module")
def capped():
    # Or each thread reserves address space of its own, which the cap would count.
    env = os.environ | {"MALLOC_ARENA_MAX": "1", "no_proxy": "*"}
    command = [sys.executable, "-m", "tests.limits.capped"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_within_the_caps(capped, name):
    answers, log = capped
    assert answers[name] is not None, log
    assert BOMBS[name].says in answers[name]
