"""Keeps the operator's resident memory close to what it really uses."""

import asyncio
import ctypes
import gc
import time
from asyncio import sslproto

_TLS_BUFFER = 32 * 1024
_M_ARENA_MAX = -8
_TRIM_SECONDS = 20
_MAX_CPU_SHARE = 0.003


def tune_allocator() -> None:
    """Shrinks buffers and heaps. Call it before any thread is started."""
    # asyncio buffers 256 KiB for each of thousands of connections. A TLS record needs 16 KiB.
    sslproto.SSLProtocol.max_size = _TLS_BUFFER
    # glibc would give each thread a heap of its own, and each heap grows to its own peak.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


async def release_free_memory() -> None:
    """Periodically returns free memory to the system, so that usage falls after a burst.

    Python keeps old cycles, such as an outage's tracebacks, until they are a quarter of its
    objects, and glibc keeps what is freed between blocks in use.
    """
    took = 0.0
    while True:
        await asyncio.sleep(max(_TRIM_SECONDS, took / _MAX_CPU_SHARE))
        began = time.thread_time()
        if gc.get_count()[2]:  # Zero means that nothing has reached the oldest generation.
            gc.collect()
        _call_glibc("malloc_trim", 0)
        took = time.thread_time() - began


def _call_glibc(function: str, *arguments: int) -> None:
    """Calls a glibc function. With another C library, it does nothing."""
    if found := getattr(ctypes.CDLL(None), function, None):
        found(*arguments)
