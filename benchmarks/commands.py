"""How long the commands take to answer, from the start of the process to its end.

Run it with `python -m benchmarks.commands`. The API server holds 50 Stacks, and `why` follows a
chain of five of them.
"""

import asyncio
import resource
import subprocess
import sys
import time
from statistics import median

from benchmarks.harness import Bench, control_plane, hardware
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube.resources import Resource

ROUNDS, STACKS, DEPTH = 7, 50, 4
TARGETS = {"--help": 0.2, "get": 0.7, "why stack/s0": 0.7}
FLOOR = "import click, aiohttp, pydantic.main"


async def fill(bench: Bench) -> None:
    for number in range(STACKS):
        name, other = f"s{number}", f"s{number + 1}"
        waits = number < DEPTH
        spec = {"stack": name, "dependsOn": [{"name": other}] if waits else []}
        await bench.apply(STACK, name, spec)
        said = {
            "reason": "DependencyNotReady" if waits else "UpdateFailed",
            "message": f"waiting for Stack/{other}, which is not Ready" if waits else "it broke",
            "lastTransitionTime": "2027-01-01T00:00:00Z",
        }
        conditions = [
            {"type": "Ready", "status": "False", **said},
            {"type": "Reconciling", "status": "True", **said},
        ]
        patch = {"status": {"observedGeneration": 1, "conditions": conditions}}
        await bench.client.patch(
            Resource.of(STACK), bench.namespace, name, patch, subresource="status"
        )


def measure(arguments: list[str], bench: Bench) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time."""
    env = {"KUBECONFIG": str(bench.plane.kubeconfig), "HOME": str(bench.dir)}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if "why" in arguments and b"it broke" not in done.stdout:
        raise RuntimeError(f"why did not reach the root: {done.stdout.decode()}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


async def main() -> bool:
    lines = {name: ["-m", "sealane", *name.split()] for name in TARGETS} | {FLOOR: ["-c", FLOOR]}
    async with control_plane() as bench:
        await fill(bench)
        rounds = [
            {name: measure(line, bench) for name, line in lines.items()} for _ in range(ROUNDS)
        ]
    print("| Median | Wall | CPU | Ratio to the libraries' import | Target |")
    print("|---|---|---|---|---|")
    met = True
    for name in lines:
        wall, cpu = (median(each[name][part] for each in rounds) for part in (0, 1))
        ratio = median(each[name][1] / each[FLOOR][1] for each in rounds)
        verdict = ""
        if target := TARGETS.get(name):
            met &= cpu < target
            verdict = f"{target * 1000:.0f} ms: {'met' if cpu < target else 'missed'}"
        print(
            f"| `{name}` | {wall * 1000:.0f} ms | {cpu * 1000:.0f} ms | {ratio:.2f} | {verdict} |"
        )
    print(f"Targets are held against CPU time. Hardware: {hardware()}")
    return met


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
