"""Deploys a Pulumi program from a local git repository, commits a change, and shows it follow.

Everything is kept in `demo` in Sealane's cache, so a second run finds the program's dependencies
installed. That directory can be removed at any time between runs.
"""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from string import Template

from sealane.base.files import user_cache_dir

HERE = Path(__file__).parent
ROOT = user_cache_dir() / "demo"
REPOSITORY, BACKEND, DATA = ROOT / "repository", ROOT / "backend", ROOT / "data"
FILE, MANIFESTS = ROOT / "greeting.txt", ROOT / "manifests.yaml"
SEALANE = [sys.executable, "-m", "sealane"]
ENVIRONMENT = os.environ | {
    "SEALANE_PULUMI_SOURCE": "conda-forge",
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def step(text):
    print(f"\n== {text}", flush=True)


def git(*arguments):
    """Apart from the user's own settings, which might ask for a signature or run hooks."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    identity = ["-c", "user.name=Demo", "-c", "user.email=demo@example.com"]
    command = ["git", *identity, *arguments]
    return subprocess.check_output(command, cwd=REPOSITORY, env=env, text=True).strip()


def commit(greeting):
    (REPOSITORY / "greeting.txt").write_text(f"{greeting}\n")
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message", f"Say: {greeting}")
    print("  ", git("log", "-1", "--abbrev=8", "--format=%h %s"), flush=True)
    return git("rev-parse", "HEAD")


def prepare():
    BACKEND.mkdir(exist_ok=True)
    litter = shutil.ignore_patterns("venv", "__pycache__")
    shutil.copytree(HERE / "program", REPOSITORY, ignore=litter, dirs_exist_ok=True)
    git("init", "--quiet")
    git("symbolic-ref", "HEAD", "refs/heads/main")
    values = {"REPOSITORY": REPOSITORY.as_uri(), "BACKEND": f"file://{BACKEND}", "FILE": str(FILE)}
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    MANIFESTS.write_text(Template((HERE / "manifests.yaml").read_text()).safe_substitute(quoted))


@contextlib.contextmanager
def sealane_up():
    command = [*SEALANE, "up", "-f", MANIFESTS, "--data-dir", DATA, "--timeout", "15m"]
    # In a session of its own, so that Ctrl-C reaches it once, through us, and not twice.
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as up:
        try:
            yield up
        finally:
            up.terminate()
            for line in up.stdout:
                print("  ", line, end="", flush=True)


def follow(up, revision, greeting):
    """Passes on what `sealane up` says until the Stack has deployed the commit."""
    for line in up.stdout:
        print("  ", line, end="", flush=True)
        if not any(f"Stack/greeting {state}" in line for state in ("Ready", "Failed", "Stalled")):
            continue
        command = [*SEALANE, "get", "stack/greeting", "--data-dir", DATA, "-o", "json"]
        status = json.loads(subprocess.check_output(command)).get("status", {})
        if revision in status.get("lastAppliedRevision", ""):
            return show(status["outputs"], greeting)
        last = status.get("lastUpdate", {})
        if last.get("state") == "failed" and revision in last.get("lastAttemptedCommit", ""):
            sys.exit(f"The update failed. The log is {DATA / 'operator.log'}")
    sys.exit("`sealane up` ended before the commit was deployed.")


def show(outputs, greeting):
    content = FILE.read_text().strip()
    print(f"\n   The file {FILE} says: {content}")
    print(f"   The Stack's output `greeting` is: {outputs['greeting']}")
    if not content == outputs["greeting"] == greeting:
        sys.exit(f"Both should have been: {greeting}")


def main():
    started = time.monotonic()
    step(f"Commit a Python Pulumi program to {REPOSITORY}")
    prepare()
    greeting = (HERE / "program/greeting.txt").read_text().strip()
    revision = commit(greeting)

    step(f"Deploy it: sealane up -f {MANIFESTS} --data-dir {DATA}")
    with sealane_up() as up:
        follow(up, revision, greeting)
        step("Commit a change, and do nothing else")
        greeting = f"Hello again, at {time.strftime('%H:%M:%S')}"
        follow(up, commit(greeting), greeting)
        step("Stop")
    step(f"The stack followed git. That took {time.monotonic() - started:.0f} s.")
    return up.returncode


if __name__ == "__main__":
    ROOT.mkdir(parents=True, exist_ok=True)
    with (ROOT / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("The demo is already running.")
        try:
            sys.exit(main())
        except KeyboardInterrupt:
            sys.exit(130)
