"""Runs the `sealane` command as a user would."""

import os
import subprocess
import sys

import click
from click.testing import CliRunner

from sealane.cli.main import main

SEALANE = [sys.executable, "-m", "sealane"]


def environment(home, **more):
    """Knows of no cluster, and of no data directory outside `home`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
    return env | {"KUBECONFIG": str(home / "no-kubeconfig"), "XDG_DATA_HOME": str(home)} | more


def sealane(home, *arguments, stdin="", program=SEALANE, **env):
    done = subprocess.run(
        [*program, *map(str, arguments)],
        cwd=home,
        env=environment(home, **env),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def here(line, stdin=None):
    """In this process, which is much quicker. Errors end as they do in the real one."""

    @click.command()
    def entry():
        main(line.split())

    return CliRunner().invoke(entry, [], stdin, catch_exceptions=False)
