"""Fetches an artifact over HTTP, and keeps it only if its digest matches."""

import asyncio
from pathlib import Path

import aiohttp
from yarl import URL

from sealane.base.addresses import AddressDenied
from sealane.base.backoff import backoff
from sealane.base.http import client_session, parse_http_url
from sealane.sources.cache import cache_error
from sealane.sources.errors import SourceUnavailable
from sealane.sources.flux.archive import too_large
from sealane.sources.flux.artifact import HASHES, ArtifactRef

_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)
# A source controller answers 404 between its own start and the rebuilding of its files.
_RETRYABLE = (404, 408, 429)


class _Failure(Exception):
    def __init__(self, why: str, *, retryable: bool) -> None:
        super().__init__(why)
        self.retryable = retryable


def address_of(url: str, localhost: str) -> URL:
    """Parses an artifact's URL. `localhost`, if set, replaces its `host:port`."""
    try:
        if not (address := parse_http_url(url)):
            raise ValueError
        if localhost:
            other = URL(f"//{localhost}")
            address = address.with_host(other.host or "").with_port(other.explicit_port)
    except ValueError:
        # The URL may hold a password anywhere, so it is not quoted.
        also = ", or SOURCE_CONTROLLER_LOCALHOST is not a host:port" if localhost else ""
        raise SourceUnavailable(f"status.artifact.url is not an HTTP URL{also}") from None
    return address


async def download(
    address: URL,
    artifact: ArtifactRef,
    target: Path,
    *,
    limit: int,
    retries: int,
    guarded: bool = True,
) -> None:
    if artifact.size > limit:
        raise too_large("is", limit)
    partial = target.with_suffix(".part")
    try:
        for failures in range(1, max(retries, 0) + 2):
            try:
                await _attempt(address, artifact, partial, limit, guarded)
                break
            except _Failure as failure:
                if failures > retries or not failure.retryable:
                    shown = address.with_user(None).with_query(None)
                    raise SourceUnavailable(f"cannot download {shown}: {failure}") from None
            await asyncio.sleep(backoff(failures, first=0.1, most=2))
        partial.replace(target)
    except OSError as error:
        raise cache_error(error) from error
    finally:
        partial.unlink(missing_ok=True)


async def _attempt(
    address: URL, artifact: ArtifactRef, target: Path, limit: int, guarded: bool
) -> None:
    digest = HASHES[artifact.algorithm]()
    try:
        # The digest covers the gzip bytes, even if the server calls gzip a Content-Encoding.
        # The source's controller runs in the cluster, so no proxy is used.
        async with (
            client_session(
                timeout=_TIMEOUT, proxy_env=None, auto_decompress=False, guarded=guarded
            ) as session,
            session.get(address, headers={"Accept-Encoding": "identity"}) as response,
        ):
            if (code := response.status) != 200:
                why = f"the server answered {code}; check the source's controller"
                raise _Failure(why, retryable=code in _RETRYABLE or code >= 500)
            if (response.content_length or 0) > limit:
                raise too_large("is", limit)
            with target.open("wb") as file:
                async for chunk in response.content.iter_chunked(256 * 1024):
                    if file.tell() + len(chunk) > limit:
                        raise too_large("is", limit)
                    digest.update(chunk)
                    file.write(chunk)
    except AddressDenied as error:
        raise SourceUnavailable(f"status.artifact.url: {error}") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        slow = isinstance(error, TimeoutError)
        # Most of aiohttp's messages quote the URL, whose query may be a signature.
        cause = str(error) if isinstance(error, aiohttp.ClientOSError) else type(error).__name__
        why = f"{'no answer in time' if slow else cause}; check that the source's controller runs,"
        raise _Failure(
            f"{why} and that no NetworkPolicy blocks the operator", retryable=not slow
        ) from None
    if (found := f"{artifact.algorithm}:{digest.hexdigest()}") != artifact.digest:
        why = f"its digest is {found}, but the source's status says {artifact.digest}"
        raise _Failure(why, retryable=False)
