"""Downloads over HTTP, and keeps the passwords of mirrors out of messages."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from sealane.base.errors import TransientError

MAX_BYTES = 2 * 1024**3
_REPORT_EVERY = 25 * 1024**2


def without_credentials(text: str) -> str:
    return re.sub(r"/t/[^/\s]+/", "/t/***/", re.sub(r"://[^/\s]*@", "://", text))


async def download(url: str, target: Path, progress: Callable[[str], None]) -> str:
    """Writes the file, and returns its SHA-256."""
    import aiohttp  # A fifth of a second, which an installed tool should not cost.

    digest, size = hashlib.sha256(), 0
    timeout = aiohttp.ClientTimeout(total=1800, connect=10, sock_read=30)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.get(url) as response,
        ):
            if response.status != 200:
                raise ValueError(f"HTTP {response.status}")
            with target.open("wb") as file:
                async for chunk in response.content.iter_chunked(256 * 1024):
                    digest.update(chunk)
                    file.write(chunk)
                    size += len(chunk)
                    if size > MAX_BYTES:
                        raise ValueError(f"it is larger than {MAX_BYTES} bytes")
                    if size % _REPORT_EVERY < len(chunk):
                        progress(f"Downloaded {size >> 20} MiB of {target.name}")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        message = f"cannot download {url}: {str(error) or 'no answer'}"
        raise TransientError(without_credentials(message), reason="ToolUnavailable") from None
    return digest.hexdigest()
