"""How long to wait after a failure."""

import random

MAX_DELAY = 300.0


def backoff(failures: int, *, first: float = 5.0, most: float = MAX_DELAY) -> float:
    """Doubles with each failure. Jitter keeps objects that failed together from retrying so."""
    ceiling = min(most, first * 2.0 ** min(max(failures - 1, 0), 32))
    return ceiling * random.uniform(0.75, 1.0)
