import asyncio
import inspect
import time


async def until(check, *, timeout=180, describe=lambda: "", pause=lambda: asyncio.sleep(0.05)):
    """The first true value of `check`, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = check()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"still waiting after {timeout}s {describe()}"
        await pause()
