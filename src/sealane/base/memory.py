"""Keeps a long-lived process near the size of what it holds."""

import asyncio
import ctypes
import gc
import time
from asyncio import sslproto

_TLS_BUFFER = 32 * 1024
_M_ARENA_MAX = -8
_TRIM_SECONDS = 20
_SHARE = 0.003
"""Of a core, at most."""


def tune_allocator() -> None:
    """Call it before any thread is started."""
    # asyncio gives each connection 256 KiB, and a fleet has thousands. A TLS record has 16.
    sslproto.SSLProtocol.max_size = _TLS_BUFFER
    # glibc would give each thread a heap of its own, and each heap grows to its own peak.
    _in_glibc("mallopt", _M_ARENA_MAX, 1)


async def release_free_memory() -> None:
    """Or each burst would leave its mark.

    Python keeps old cycles, such as an outage's tracebacks, until they are a quarter of its
    objects, and glibc keeps what is freed between blocks in use.
    """
    took = 0.0
    while True:
        await asyncio.sleep(max(_TRIM_SECONDS, took / _SHARE))
        began = time.thread_time()
        if gc.get_count()[2]:  # Else nothing has grown old since the last time.
            gc.collect()
        _in_glibc("malloc_trim", 0)
        took = time.thread_time() - began


def _in_glibc(function: str, *arguments: int) -> None:
    """With another C library, it does nothing."""
    if found := getattr(ctypes.CDLL(None), function, None):
        found(*arguments)
