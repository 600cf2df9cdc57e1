"""Renders files as a ManifestSet would, and encrypts them with the real sops."""

import subprocess

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from sealane.base.redaction import Redactor
from sealane.kinds.manifests.render.renderer import BuildInputs, Renderer
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import snapshot_of
from sealane.tools.toolbox import Toolbox


def config_map(name, data="{}"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {data}\n"


def names(documents):
    return [each.body["metadata"].get("name") for each in documents]


class Bench:
    def __init__(self, directory, schemas=None):
        self.schemas = schemas
        self.directory = directory / "cache"
        self.cache = DiskCache(self.directory)
        self.renderer = Renderer(Toolbox(), self.cache, {})
        self.redactor = Redactor()

    def inputs(self, files, path="", **more):
        if isinstance(files, dict):
            data = {name: v if isinstance(v, bytes) else v.encode() for name, v in files.items()}
            files = snapshot_of(self.cache, data)
        return BuildInputs(files, path, **more)

    async def render(self, files, path="", **more):
        inputs = self.inputs(files, path, **more)
        return await self.renderer.render(inputs, self.redactor, self.schemas)

    async def content(self, files, path="", watch=(), **more):
        return await self.renderer.fingerprint_inputs(self.inputs(files, path, **more), watch)


class AgeKey:
    def __init__(self, seed):
        private = bytes([seed]) * 32
        public = X25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw()
        self.secret = _bech32("age-secret-key-", private).upper()
        self.recipient = _bech32("age", public)

    async def encrypt(self, text, format="yaml", only=None):
        command = [await Toolbox().path("sops"), "encrypt", "--age", self.recipient]
        command += ["--input-type", format, "--output-type", format, "--filename-override", "x"]
        command += ["--encrypted-regex", only] if only else []
        env = {"SOPS_CONFIG": "/dev/null", "HOME": "/nonexistent"}
        done = subprocess.run(command, input=text, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


def _bech32(prefix, data):
    bits = int.from_bytes(data) << 4
    words = [bits >> shift & 31 for shift in range(255, -1, -5)]
    check = 1
    expanded = [*(ord(c) >> 5 for c in prefix), 0, *(ord(c) & 31 for c in prefix)]
    for word in [*expanded, *words, *[0] * 6]:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ word
        for bit, term in enumerate((0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)):
            check ^= term * (top >> bit & 1)
    words += [(check ^ 1) >> shift & 31 for shift in range(25, -1, -5)]
    return prefix + "1" + "".join("qpzry9x8gf2tvdw0s3jn54khce6mua7l"[word] for word in words)
