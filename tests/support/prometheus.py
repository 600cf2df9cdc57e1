"""A real Prometheus on loopback, which scrapes gauges that the test sets.

with running_prometheus() as prometheus:
    prometheus.set("errors", 0.5, cluster="eu-1")
    await prometheus.scraped()

It answers at once, but starts to scrape only some five seconds later, so start it early.
"""

import asyncio
import contextlib
import json
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from sealane.tools.toolbox import Toolbox
from tests.support.endpoints import free_addresses
from tests.support.waiting import until

_EDITS = "test_edits"


class Prometheus:
    def __init__(self, url):
        self.url = url
        self._gauges, self._edits = {}, 0

    def set(self, name, value, /, **labels):
        self._gauges[_series(name, labels)] = value
        self._edits += 1

    def remove(self, name, /, **labels):
        del self._gauges[_series(name, labels)]
        self._edits += 1

    async def scraped(self):
        """Returns once queries show every earlier `set` and `remove`."""
        query = f"/api/v1/query?query={_EDITS}%3E%3D{self._edits}"

        async def shown():
            return json.loads(await asyncio.to_thread(self.get, query))["data"]["result"]

        await until(shown)

    def get(self, path):
        with build_opener(ProxyHandler({})).open(self.url + path, timeout=30) as answer:
            return answer.read()

    def exposition(self):
        gauges = {_EDITS: self._edits} | self._gauges
        return "".join(f"{series} {value}\n" for series, value in gauges.items()).encode()


def _series(name, labels):
    pairs = ",".join(f"{key}={json.dumps(str(value))}" for key, value in sorted(labels.items()))
    return f"{name}{{{pairs}}}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.prometheus.exposition()
        with contextlib.suppress(ConnectionError):  # It gave up on this scrape.
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def _exporter(prometheus):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.prometheus = prometheus
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextlib.contextmanager
def running_prometheus(interval="200ms"):
    """A scrape that takes longer than `interval` fails, and leaves a gap with no data."""
    # In a thread of its own, since the caller may be inside an event loop.
    with ThreadPoolExecutor(1) as pool:
        program = pool.submit(asyncio.run, Toolbox().path("prometheus")).result()
    [address] = free_addresses(1)
    prometheus = Prometheus(f"http://{address}")
    with tempfile.TemporaryDirectory() as directory, _exporter(prometheus) as target:
        job = {"job_name": "test", "honor_labels": True, "static_configs": [{"targets": [target]}]}
        config = {"global": {"scrape_interval": interval}, "scrape_configs": [job]}
        Path(directory, "prometheus.yml").write_text(json.dumps(config))
        command, log = [program, f"--web.listen-address={address}"], Path(directory, "log")
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, cwd=directory, env={}, stdout=output, stderr=output
            ) as server,
        ):
            try:
                deadline = time.monotonic() + 60
                while not _is_ready(prometheus):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.02)
                yield prometheus
            finally:
                server.kill()


def _is_ready(prometheus):
    try:
        return bool(prometheus.get("/-/ready"))
    except OSError as error:
        getattr(error, "close", lambda: None)()
        return False
