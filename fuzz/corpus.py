"""Where each search starts, and each input that has broken a promise. The tests replay both."""

import gzip
import tarfile
from typing import Any

from fuzz.archives import tar_of


def _entry(name: str, content: bytes = b"", **fields: Any) -> tuple[tarfile.TarInfo, bytes]:
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry, content


def _sparse(name: str, content: bytes, **records: str) -> tuple[tarfile.TarInfo, bytes]:
    return _entry(name, content, pax_headers={f"GNU.sparse.{k}": v for k, v in records.items()})


_OBJECT = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
_CHART = _entry("c/Chart.yaml", b"name: c\nversion: 1.0.0\n")
_SCHEMA = _entry("c/values.schema.json", b'{"$ref": "#/a"}')

SEEDS: dict[str, list[bytes]] = {
    "yaml_scalars": [
        *(b"yes", b"0o17", b"-0x1F", b"1_000.5e-3", b"0b-1", b".inf", b"12:30", b"<<", b"~"),
        *(b"two\n lines\n", b"a: b #c", b"!!float 1", "\ufeff\u00e9\u2028\x85".encode()),
    ],
    "yaml_documents": [
        b"a: &x {b: [1, 2.5, null]}\nc: *x\nd:\n  <<: [*x, {e: 'f'}]\n---\n- |+\n  g\n- >-\n  h\n",
        b'%YAML 1.1\n---\n? 1.5\n: !!binary aGk=\n!!str 2: "\\u00e9\\x00"\n...\n',
        b'!a%20b c: !!int "3"',
        "a: \u00e9\r\n".encode("utf-16"),
    ],
    "manifests": [
        _OBJECT + b"---\n" + _OBJECT + b"data: {1: 1e3}\n",
        b"apiVersion: v1\nkind: SecretList\nitems:\n- metadata: &m {name: a, namespace: b}\n- 1\n",
        b'{"apiVersion":"v1","kind":"A","metadata":{"name":"\\ud83d\\ude00"},"a":[1.0,1e30]}\n{}',
    ],
    "substitution": [b"${A} $${A} $A", b"${EMPTY:=${B:-{x}${A}}}", b"${B=}${A%x}", b"${B}"],
    "templating": [
        b"${cluster.name}-${cluster.labels.x/y} $${cluster.name} ${other}",
        b"${cluster.values.a.b}${cluster.values.a.c.d}${cluster.values.a.c.e}",
        b"${cluster.values.list}",
    ],
    "durations": [b"0", b"1h30m", b".5s2d", "1.5\u00b5s3ns4ms".encode(), b"999999999999d"],
    "versions": [
        b">=1.0.0-0 <2, !=1.2.x || ^0.1\x001.5.0-rc.1+a",
        b"1.2 - 2 || ~>v1.0+b\x00v1.2.3",
        b"*\x000.0.1",
    ],
    "git_urls": [
        *(b"https://u:p%40@Host.test:8443/a b.git", b"git+ssh://git@[::1]:2222/~a/%62"),
        *(b"git@host.test:a/b.git", b"git://host/a", b"file://localhost/a", b"./a", b"ext::a"),
    ],
    "recurrence": [
        b"RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,WE;WKST=SU;BYSETPOS=-1",
        b"FREQ=MONTHLY;BYDAY=1SA,-1FR,MO;UNTIL=20271231T000000Z",
        b"FREQ=YEARLY;BYMONTH=2,12;BYMONTHDAY=-1,29",
        b"FREQ=YEARLY;BYDAY=53MO,-53SU",
    ],
    "artifact_bytes": [
        tar_of(_entry("a/b", b"text"), _entry("c", type=tarfile.LNKTYPE, linkname="a/b")),
        tar_of(_entry("\u00e9", b"text", pax_headers={"size": "4", "mtime": "1.5"})),
        tar_of(_entry("long/" * 30 + "a", b"text"), format=tarfile.GNU_FORMAT),
        tar_of(_sparse("a", b"text", map="2,4", size="9")),
        tar_of(_sparse("a", b"1\n2\n4\n".ljust(512, b"\0") + b"text", major="1", minor="0")),
        gzip.compress(tar_of(_entry("a", b"text")), mtime=0),
    ],
    "artifact_paths": [
        b"f a/b\nl c a\nl a/d ../c/b\nh e a/b\nd f\nc g",
        b"l a/up ..\nl out a/up/..\nf /b\nl c /",
        b"l a b\nf a/c\nf ../d\nf .git/config",
    ],
    "chart_archives": [
        tar_of(_CHART, _SCHEMA),
        tar_of(_entry("c/charts/d.tgz", gzip.compress(tar_of(_SCHEMA), mtime=0)), _CHART),
        tar_of(_sparse("c/values.schema.json", b"{}", map="0,2", size="2"), _CHART),
        tar_of(_entry("c/" + "a" * 120), _CHART, format=tarfile.GNU_FORMAT),
    ],
}

FINDINGS: dict[str, list[bytes]] = {
    "git_urls": [b"12/"],
    "versions": [b"*\x001.0.0\n", "*\x001.0.\u0661".encode()],
    "chart_archives": [tar_of(_sparse("c/values.schema.json", b"{}", size=""), _CHART)],
}


def inputs_of(target: str) -> list[bytes]:
    return [*SEEDS[target], *FINDINGS.get(target, [])]
