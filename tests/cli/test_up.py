"""`sealane up` from end to end, with the real control plane and the real Pulumi."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.commands import SEALANE, environment, sealane
from tests.support.git import Repo

pytestmark = pytest.mark.server

PROJECT = Path(__file__).parents[2]
PROGRAM = "name: hello\nruntime: yaml\noutputs:\n  greeting: {}\n"
MANIFESTS = """\
apiVersion: v1
kind: Secret
metadata: {{name: pulumi}}
stringData: {{PULUMI_CONFIG_PASSPHRASE: correct-horse}}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {{name: hello}}
spec:
  stack: dev
  projectRepo: {url}
  branch: main
  backend: file://{backend}
  envSecrets: [pulumi]
"""


def prepare(home, program):
    repo = Repo(home / "infra")
    repo.commit({"Pulumi.yaml": program})
    (home / "backend").mkdir()
    (home / "stack.yaml").write_text(MANIFESTS.format(url=repo.url, backend=home / "backend"))
    return repo


def updates(home):
    return len(list((home / "backend").rglob("*.history.json")))


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def install(venv, package):
    uv("venv", "--python", sys.executable, venv)
    pins = PROJECT / "requirements/runtime.txt"
    uv("pip", "install", "--python", venv, "--constraint", pins, package)
    return [venv / "bin/sealane"]


@pytest.mark.long
def test_an_installed_package_deploys_rests_and_reports_a_broken_commit(tmp_path):
    source = Repo(tmp_path / "source")
    shutil.copytree(PROJECT / "src", source.path / "src", ignore=shutil.ignore_patterns("*.pyc"))
    files = ("pyproject.toml", "README.md", "LICENSE", ".gitignore")
    source.commit({name: (PROJECT / name).read_bytes() for name in files})
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source.path)
    from_wheel = install(tmp_path / "wheel", next(tmp_path.glob("*.whl")))
    from_git = install(tmp_path / "git", f"git+{source.url}")
    repo = prepare(tmp_path, PROGRAM.format("ahoy"))

    def up(program):
        arguments = "up -f stack.yaml --data-dir data --once --timeout 3m"
        return sealane(tmp_path, *arguments.split(), program=program)

    for program in (from_wheel, from_git):
        done = up(program)
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines()[-2].split()[:2] == ["Stack/hello", "Ready"]
        assert done.stdout.splitlines()[-1] == "  greeting: ahoy"
        assert "no container runs" in done.stdout
        assert "\x1b" not in done.stdout
        assert updates(tmp_path) == 1

    repo.commit({"Pulumi.yaml": PROGRAM.format("${nowhere}")})
    done = up(from_git)
    assert done.returncode == 1
    assert "Stack/hello: Failed: " in done.stderr
    assert '"nowhere"' in done.stderr
    log = (tmp_path / "data/operator.log").read_text()
    assert "hello" in log
    assert "correct-horse" not in done.stdout + done.stderr + log


@pytest.mark.long
def test_up_serves_until_a_signal_and_lets_its_run_finish(tmp_path):
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    prepare(tmp_path, PROGRAM.format(f"{{fn::readFile: {gate}}}"))
    command = [*SEALANE, "up", "-f", "stack.yaml", "--timeout", "3m"]
    env = environment(tmp_path)
    up = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)
    try:
        kubeconfig = tmp_path / "sealane/kubeconfig"
        assert any(f"KUBECONFIG={kubeconfig}" in line for line in up.stdout)
        with gate.open("w") as held:
            done = sealane(tmp_path, "get", "stack/hello", "-ojson", KUBECONFIG=str(kubeconfig))
            assert json.loads(done.stdout)["status"]["run"]
            second = sealane(tmp_path, "up", "--once")
            assert (second.returncode, len(second.stderr.splitlines())) == (1, 1)

            up.send_signal(signal.SIGTERM)
            assert any("Stopping once runs have ended" in line for line in up.stdout)
            held.write("drained")
        assert up.stdout.read().endswith("  greeting: drained\n")
        assert up.wait() == 0
    finally:
        up.kill()
        up.communicate()
    done = sealane(tmp_path, "get", "--data-dir", "sealane")
    assert "no `sealane up` is running" in done.stderr


def test_a_timeout_while_starting_has_its_own_exit_code(tmp_path):
    done = sealane(tmp_path, "up", "--once", "--timeout", "1s")
    assert (done.returncode, done.stderr) == (3, "error: timed out after 1s while starting\n")
