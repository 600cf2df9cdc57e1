"""Small charts of our own, as files to commit or as archives to publish."""

import gzip
import hashlib
import io
import subprocess
import tarfile
import time

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from sealane.kube import yaml

CONFIG_MAP = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  {{- range $key, $value := .Values.data }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
"""


def chart_files(name="app", version="1.0.0", templates=None, values=None, *, under="", **metadata):
    """The paths and texts of a chart, in the directory `under`. `metadata` goes in Chart.yaml.

    `templates` maps names in `templates/` to texts. By default there is one ConfigMap, named after
    the release, with the chart's name and version under `chart`, and all of the value `data`.
    """
    templates = {"config.yaml": CONFIG_MAP} if templates is None else templates
    files = {
        "Chart.yaml": yaml.dump({"apiVersion": "v2", "name": name, "version": version, **metadata}),
        "values.yaml": values if isinstance(values, str) else yaml.dump(values or {}),
        **{f"templates/{path}": text for path, text in templates.items()},
    }
    return {f"{under}/{path}".lstrip("/"): text for path, text in files.items()}


def package(files):
    """The archive of a chart whose Chart.yaml is at the top of `files`. Always the same bytes."""
    name, plain = yaml.load(files["Chart.yaml"])["name"], io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as tar:
        for path, text in files.items():
            data = text.encode() if isinstance(text, str) else text
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return gzip.compress(plain.getvalue(), mtime=0)


class Signer:
    """An OpenPGP key (RFC 4880) for the real Helm to sign with, made without GnuPG."""

    def __init__(self):
        key, name = rsa.generate_private_key(65537, 2048), b"publisher"
        numbers, made = key.private_numbers(), (int(time.time()) - 3600).to_bytes(4)
        public = b"\x04" + made + b"\x01" + _integers(numbers.public_numbers.n, 65537)
        secret = _integers(numbers.d, numbers.q, numbers.p, numbers.iqmp)
        framed = b"\x99" + len(public).to_bytes(2) + public
        # When it was made, that the key may sign, and which key made it.
        notes = b"\x05\x02" + made + b"\x02\x1b\x03\x09\x10" + hashlib.sha1(framed).digest()[-8:]
        head = b"\x04\x13\x01\x08" + len(notes).to_bytes(2) + notes
        signed = framed + b"\xb4" + len(name).to_bytes(4) + name
        signed += head + b"\x04\xff" + len(head).to_bytes(4)
        proof = _integers(int.from_bytes(key.sign(signed, padding.PKCS1v15(), hashes.SHA256())))
        identity = _packet(13, name)
        identity += _packet(2, head + b"\0\0" + hashlib.sha256(signed).digest()[:2] + proof)
        self.keyring = _packet(6, public) + identity
        self._secret = _packet(5, public + b"\0" + secret + (sum(secret) % 65536).to_bytes(2))
        self._secret += identity

    def sign(self, helm, directory, files):
        """The `archive` and `signature` of a chart, which is written out under `directory`."""
        for path, text in files.items():
            (directory / "chart" / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / "chart" / path).write_text(text)
        (directory / "secret").write_bytes(self._secret)
        command = [helm, "package", "--sign", "--key=publisher", "--keyring=secret", "chart"]
        subprocess.run(command, cwd=directory, env={"HOME": str(directory)}, check=True)
        [archive], [signature] = directory.glob("*.tgz"), directory.glob("*.prov")
        return {"archive": archive.read_bytes(), "signature": signature.read_bytes()}


def _integers(*numbers):
    sized = ((number, number.bit_length()) for number in numbers)
    return b"".join(bits.to_bytes(2) + number.to_bytes((bits + 7) // 8) for number, bits in sized)


def _packet(tag, body):
    return bytes([0xC0 | tag, 0xFF]) + len(body).to_bytes(4) + body
