"""Today's public surface: for each part, the traits of each subject."""

import asyncio
import functools
import hashlib
import itertools
import json
import re
from pathlib import Path
from unittest import mock

import aiohttp
import click
from aiohttp import web

import sealane
from manual.commands import contexts, default_of, name_of, variables_of
from manual.fields import fields_of, type_of, within
from manual.metrics import metrics as operators_metrics
from sealane.base.metrics import Metrics
from sealane.operator import endpoints
from sealane.operator.signatures import sign
from sealane.operator.webhooks.receiver import Receiver
from sealane.operator.webhooks.server import Limits
from sealane.registry import CRD_KINDS
from tests.promises.snapshot import read
from tests.support.endpoints import free_addresses

FOLDER = Path(__file__).with_name("surface")
_DESCRIBED = {"type", "description", "properties", "required", "items", "additionalProperties"}
_NAME = re.compile(
    r"(sealane\.dev|pulumi\.com|[\w.]+\.fluxcd\.io|config\.kubernetes\.io)/(?!v\d)[\w.-]*"
    r"|finalizers?\.[\w.]+\.(com|io|dev)"
)


def _traits(**given):
    """Spell each trait as text, and leave out the empty ones."""

    def spelt(value):
        if isinstance(value, list | tuple):
            return ",".join(map(str, value))
        return "yes" if value is True else str(value)

    empty = (None, "", [], ())
    return {k: spelt(v) for k, v in given.items() if v is not False and v not in empty}


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def crds():
    found = {}
    for kind in CRD_KINDS:
        found[kind.kind] = _traits(crd=kind.crd_name)
        found |= {f"{kind.kind} in {kind.group}/{version}": {} for version in kind.versions}
        found |= {f"{kind.kind} as {name}": {} for name in (*kind.short_names, *kind.categories)}
        found |= field_traits(kind.model, kind.kind)
    return found


def field_traits(model, holder):
    found = {}
    for field in fields_of(model):
        path, schema = f"{holder}.{field.name}", field.schema
        default = field.default and json.dumps(field.default, sort_keys=True).strip('"')
        found[path] = _schema(schema) | _traits(required=field.required, default=default)
        while inner := within(schema):
            path, schema = path + inner[0], inner[1]
            found[path] = _schema(schema)
        if field.structure:
            found |= field_traits(field.structure, path)
    return found


def _schema(schema):
    """Return a schema's traits. Unknown keywords are kept, so any change to one is a break."""
    rest = {key: value for key, value in schema.items() if key not in _DESCRIBED}
    rest.pop("x-kubernetes-int-or-string", None)
    if rest.get("format") == "int64":
        del rest["format"]
    if "pattern" in rest:
        rest["pattern"] = _digest(rest["pattern"])
    is_open = rest.pop("x-kubernetes-preserve-unknown-fields", False)
    rules = sorted(_digest(each["rule"]) for each in rest.pop("x-kubernetes-validations", ()))
    return _traits(type=type_of(schema), open=is_open, rules=rules, **rest)


def commands():
    found = {}
    for context in contexts():
        name, positions = name_of(context), itertools.count(1)
        found[name] = {}
        for each in context.command.params:
            is_option = isinstance(each, click.Option)
            spellings = [*each.opts, *each.secondary_opts] if is_option else [f"#{next(positions)}"]
            found |= {f"{name} {spelling}": flag_traits(each) for spelling in spellings}
    return found


def flag_traits(parameter):
    return _traits(
        flag=getattr(parameter, "is_flag", False),
        required=parameter.required,
        repeatable=parameter.multiple or parameter.nargs < 0,
        enum=list(getattr(parameter.type, "choices", ())),
        minimum=getattr(parameter.type, "min", None),
        maximum=getattr(parameter.type, "max", None),
        default=default_of(parameter),
        env=variables_of(parameter),
    )


def metrics():
    return {each.name: _traits(kind=each.type, labels=each.labels) for each in operators_metrics()}


def routes():
    """Return the operator's HTTP endpoints. The web UI's are not documented, so not promised."""
    found = {f"operator {each.method} {each.path}": {} for each in asyncio.run(_operators_routes())}
    return found | asyncio.run(_receivers_answers())


async def _operators_routes():
    address = "127.0.0.1:0"
    with mock.patch.object(web.Application, "add_routes") as add_routes:
        async with endpoints.serve(address, address, Metrics().registry, lambda: (True, "")):
            return [route for call in add_routes.call_args_list for route in call.args[0]]


async def _receivers_answers():
    """Send the receiver a push in each documented way, because it has no table of routes."""
    token, body = "a-token", b'{"url": "https://git.example.com/infra.git"}'
    logins = dict.fromkeys(("X-Hub-Signature-256", "X-Signature"), sign(token, body))
    logins["X-Gitlab-Token"] = token
    receiver = Receiver(mock.AsyncMock(return_value=token), lambda _: None, Metrics(), Limits())
    address, found = free_addresses()[0], {}
    async with receiver.serving(address), aiohttp.ClientSession(f"http://{address}") as http:
        for path, header in itertools.product(("/", "/any/path"), logins):
            async with http.post(path, data=body, headers={header: logins[header]}) as answer:
                found[f"receiver POST {path} {header}"] = _traits(status=answer.status)
    return found


@functools.cache
def _literals():
    """Return the quoted names in the Python source, and Sealane's labels in the chart."""
    root = Path(sealane.__file__).parent
    code = "".join(file.read_text() for file in root.rglob("*.py"))
    chart = "".join(file.read_text() for file in (root / "operator/install/templates").iterdir())
    return {*re.findall(r'"([\w./-]+)"', code), *re.findall(r"sealane\.dev/(?!v\d)[\w-]+", chart)}


def names():
    """Return the source's annotations, labels and finalizers. Undocumented ones are stored too."""
    return {text: {} for text in _literals() if _NAME.fullmatch(text)}


def variables():
    """Return the documented variables that have no flag, and that the source still names."""
    docs = Path(__file__).parents[2] / "docs"
    named = {
        *read(FOLDER / "variables.txt"),
        *re.findall(r"`([A-Z]+_[A-Z_]+)`", (docs / "operating/operator.md").read_text()),
        *(
            n
            for page in docs.glob("operating/*.md")
            for n in re.findall(r"SEALANE_\w+", page.read_text())
        ),
    }
    return {name: {} for name in named & _literals()}


PARTS = {
    FOLDER / f"{part.__name__}.txt": part
    for part in (crds, commands, metrics, routes, names, variables)
}
