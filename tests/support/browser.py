"""A real Chromium that reaches nothing but 127.0.0.1."""

import asyncio
import contextlib

from playwright.async_api import async_playwright

from tests.support.prepare import chromium

_FLAGS = [
    # Its sandbox cannot start as root, nor in most containers. It opens only our own pages.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--no-proxy-server",
    # This takes in addresses as well as names.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.asynccontextmanager
async def running_browser():
    program = await asyncio.to_thread(chromium)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=_FLAGS)
        try:
            yield browser
        finally:
            await browser.close()
