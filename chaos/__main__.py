"""python -m chaos --seed N --minutes M [--pace P] [--keep DIR]"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from chaos.isolation import isolate
from chaos.plan import make_plan
from chaos.run import run


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m chaos", description="See docs/contributing/faults.md."
    )
    parser.add_argument("--seed", type=int, default=1, help="chooses the commits and the faults")
    parser.add_argument("--minutes", type=float, default=20, help="for how long faults strike")
    parser.add_argument("--pace", type=float, help="at 1, a fault comes every 25 s")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the run's files under DIR")
    options = parser.parse_args()
    if options.minutes <= 0 or (options.pace is not None and options.pace <= 0):
        parser.error("--minutes and --pace must be above 0")
    isolate()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=f"chaos-{options.seed}-", dir=options.keep)).resolve()
    print(f"seed {options.seed}: working in {directory}", flush=True)
    plan = make_plan(options.seed, options.minutes * 60, options.pace)
    passed = asyncio.run(run(plan, directory))
    if passed and not options.keep:
        shutil.rmtree(directory)
    else:
        print(f"The logs are in {directory}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
