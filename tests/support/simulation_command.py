"""The long form of a simulation: many seeds at once, or one history told in full."""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.support.simulation_judge import Violation


def first_violation(live, seed):
    try:
        live(seed)
    except Violation as violation:
        return f"seed {seed}: {violation}"
    return None


def main(live, description, count, chunksize, events_of=lambda seed: ()):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("count", type=int, nargs="?", default=count)
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    if args.seed is not None:
        return live(args.seed, verbose=True)
    began, attempt = time.monotonic(), partial(first_violation, live)
    broken = []
    with ProcessPoolExecutor() as pool:
        for done, found in enumerate(pool.map(attempt, range(args.count), chunksize=chunksize), 1):
            if found:
                broken.append(found)
                print(found, flush=True)
            if done % 1000 == 0:
                print(f"{done} histories, {len(broken)} broken", flush=True)
    took = time.monotonic() - began
    events = Counter(each.__name__ for seed in range(args.count) for each in events_of(seed))
    for name, times in events.most_common():
        print(f"{times:7} {name}")
    print(f"{args.count} histories in {took:.0f} s, {len(broken)} broken")
    return bool(broken)
