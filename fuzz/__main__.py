"""Runs each target under atheris, in a process of its own, since libFuzzer never returns."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_LIMITS = ("-max_len=8192", "-timeout=20", "-rss_limit_mb=1024")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description="Fuzz Sealane's parsers.")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: all of them")
    parser.add_argument("--seconds", type=int, default=40, help="for each target (default: 40)")
    parser.add_argument("--seed", type=int, default=1, help="0 picks one at random (default: 1)")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        _fuzz(options.targets[0], options.seconds, options.seed, options.child)
    from fuzz.targets import TARGETS

    if unknown := sorted(set(options.targets) - set(TARGETS)):
        parser.error(f"no target {', '.join(unknown)}; there are {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds must be 1 or more")
    held = [_run(name, options.seconds, options.seed) for name in options.targets or TARGETS]
    return 0 if all(held) else 1


def _run(name: str, seconds: int, seed: int) -> bool:
    with tempfile.TemporaryDirectory(prefix="fuzz-") as scratch:
        command = [sys.executable, "-m", "fuzz", name, f"--seconds={seconds}", f"--seed={seed}"]
        done = subprocess.run(
            [*command, f"--child={scratch}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        findings = [file.read_bytes() for file in Path(scratch).glob("finding-*")]
    count = re.search(r"number_of_executed_units: (\d+)", done.stdout)
    verdict = "FAILED" if done.returncode else "nothing found"
    print(f"{name}: {int(count[1]) if count else 0:,} executions, {verdict}", flush=True)
    if done.returncode:
        told = [line for line in done.stdout.splitlines() if not re.match("#|INFO|stat::", line)]
        print("\n".join(told[-40:]))
        for finding in findings:
            print(f"Once it is fixed, add this to FINDINGS[{name!r}] in fuzz/corpus.py:\n{finding}")
    return not done.returncode


def _fuzz(name: str, seconds: int, seed: int, scratch: Path) -> None:
    import atheris

    with atheris.instrument_imports(include=["sealane", "semantic_version"]):
        from fuzz.corpus import inputs_of
        from fuzz.targets import TARGETS
    _instrument_tarfile()
    (corpus := scratch / "corpus").mkdir()
    for number, data in enumerate(inputs_of(name)):
        (corpus / str(number)).write_bytes(data)
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", f"-artifact_prefix={scratch}/finding-"]
    atheris.Setup([name, str(corpus), *flags, *_LIMITS, "-print_final_stats=1"], TARGETS[name])
    atheris.Fuzz()


def _instrument_tarfile() -> None:
    """Its header parsers decide what our archive code sees, so their branches guide the search."""
    import tarfile
    from types import FunctionType

    import atheris

    for member in vars(tarfile.TarInfo).values():
        if isinstance(function := getattr(member, "__func__", member), FunctionType):
            atheris.instrument_func(function)


if __name__ == "__main__":
    sys.exit(main())
