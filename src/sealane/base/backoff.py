"""How long to wait after a failure."""

import random

MAX_DELAY = 300.0


def backoff(failures: int, *, first: float = 5.0, most: float = MAX_DELAY) -> float:
    """Returns a delay that doubles with each failure. Jitter spreads out simultaneous retries."""
    ceiling = min(most, first * 2.0 ** min(max(failures - 1, 0), 32))
    return ceiling * random.uniform(0.75, 1.0)
