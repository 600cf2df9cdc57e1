"""Masks a Secret's values in what the server says about that Secret."""

import base64
import contextlib
import re
from functools import partial

from sealane.api.model import Json
from sealane.apply.client_side import last_applied
from sealane.base.redaction import MASK, Redactor
from sealane.clusters.inventory import id_of
from sealane.kube.client import KubeClient

# Forms that no list of values can match: a whole object, bytes as numbers, and an escaped string.
_ENCODED = re.compile(r'\{(?:.*\}|.*)|\[\d+(?: \d+)+\]|"[^"\\]*+(?:\\.[^"\\]*+)++"', re.DOTALL)


def client_for(client: KubeClient, obj: Json, live: Json | None = None) -> KubeClient:
    """Return the client for requests about `obj`. For a Secret, it masks errors and warnings.

    It masks more than a run's redactor can: values of any length, and those that are only live.
    """
    if id_of(obj)[:2] != ("", "Secret"):
        return client
    return client.view(mask=partial(masked, [obj, live] if live else [obj]))


def masked(secrets: list[Json], text: str) -> str:
    """Mask the values of these versions of a Secret."""
    redactor = Redactor()
    for secret in [*secrets, *map(last_applied, secrets)]:
        for field in ("data", "stringData"):
            values = secret.get(field)
            for value in map(str, values.values()) if isinstance(values, dict) else ():
                forms = [value]
                with contextlib.suppress(ValueError):
                    if field == "data":
                        forms.append(base64.b64decode(value).decode(errors="surrogateescape"))
                redactor.add(*forms)
                redactor.add_words(*forms)
    return _ENCODED.sub(MASK, redactor.redact(text))
