import dataclasses
import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sealane.tools import catalog
from sealane.tools.pulumi_archive import archive_name, archive_platform
from sealane.tools.toolbox import Toolbox

FAKE_GO = """
echo "$*" >> "$0.calls"
case $1 in
  version) echo "go version go1.99.0 linux/amd64" ;;
  build) while [ "$1" != -o ]; do shift; done; echo built > "$2" ;;
esac
"""


class Mirror(ThreadingHTTPServer):
    """Stands in for conda-forge and for Pulumi's releases, on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests = {}, []
        self.flowing = threading.Event()
        self.flowing.set()

    def handle_error(self, *_):
        """Clients are killed in the middle of downloads on purpose."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:10])
        self.server.flowing.wait()
        return self.wfile.write(body[10:])

    def do_HEAD(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


class Machine:
    """An empty PATH, an empty cache, and mirrors that hold only what a test publishes."""

    def __init__(self, root, mirror, monkeypatch):
        self.mirror, self._patch = mirror, monkeypatch
        self.root, self.cache, self.bin = root, root / "cache", root / "bin"
        self.bin.mkdir()
        self.said = []
        self.env = {
            "PATH": str(self.bin),
            "SEALANE_CONDA_CHANNEL": f"{mirror.url}/conda",
            "SEALANE_PULUMI_MIRROR": f"{mirror.url}/pulumi",
            "GOPROXY": "off",
            "no_proxy": "127.0.0.1",
        }

    def toolbox(self, **env):
        return Toolbox(self.cache, env=self.env | env, progress=self.said.append)

    def installed(self):
        return sorted(path.name for path in self.cache.glob("[!.]*"))

    def script(self, name, body, directory=None):
        path = (directory or self.bin) / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def publish(self, name, files=None):
        tool = catalog.TOOLS[name]
        package = self._package(tool.package, files)
        self._patch.setitem(catalog.TOOLS, name, dataclasses.replace(tool, package=package))
        return package

    def publish_conda_pulumi(self):
        for name in ("PULUMI_CORE", "PULUMI_PYTHON"):
            self._patch.setattr(catalog, name, self._package(getattr(catalog, name)))

    def publish_go(self, script=FAKE_GO):
        package = self._package(catalog.GO.package, {"go/bin/go": f"#!/bin/sh\n{script}"})
        self._patch.setattr(catalog, "GO", dataclasses.replace(catalog.GO, package=package))

    def put_go_on_path(self):
        return self.script("go", FAKE_GO)

    def publish_archive(self, files=None, checksum=None, body=None):
        names = ("pulumi/pulumi", "pulumi/pulumi-language-nodejs")
        body = body or tarball("gz", files or dict.fromkeys(names, "#!/bin/sh\necho released\n"))
        release = f"/pulumi/v{catalog.PULUMI_RELEASE}"
        self.mirror.files[f"{release}/{archive_name()}"] = body
        checksum = hashlib.sha256(body).hexdigest() if checksum is None else checksum
        self._patch.setitem(catalog.PULUMI_ARCHIVES, archive_platform(), checksum)

    def _package(self, real, files=None):
        body = tarball("bz2", files or dict.fromkeys(real.keep, "#!/bin/sh\necho packaged\n"))
        file = f"{real.name}-{real.version}-0.tar.bz2"
        self.mirror.files[f"/conda/linux-64/{file}"] = body
        return catalog.Package(file, hashlib.sha256(body).hexdigest(), real.keep)


def tarball(compression, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if content.startswith("->"):
                member.type, member.linkname, content = tarfile.SYMTYPE, content[2:], ""
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    with Mirror() as mirror:
        threading.Thread(target=mirror.serve_forever, args=(0.01,), daemon=True).start()
        yield Machine(tmp_path, mirror, monkeypatch)
        mirror.flowing.set()
        mirror.shutdown()
