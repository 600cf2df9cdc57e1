"""Keeps a long-lived process near the size of what it holds."""

import asyncio
import ctypes
from asyncio import sslproto

_TLS_BUFFER = 32 * 1024
_TRIM_SECONDS = 20


def shrink_tls_buffers() -> None:
    """asyncio gives each connection 256 KiB, and a fleet has thousands. A TLS record has 16."""
    sslproto.SSLProtocol.max_size = _TLS_BUFFER


async def give_back_free_memory() -> None:
    """glibc keeps what is freed between blocks in use, so each burst would leave its mark."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        while True:
            await asyncio.sleep(_TRIM_SECONDS)
            trim(0)
