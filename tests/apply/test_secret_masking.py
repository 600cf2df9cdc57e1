"""Which of a Secret's values are masked, and where."""

import base64
import json

import pytest

from sealane.apply.secret_masking import masked
from sealane.base.redaction import Redactor
from sealane.clusters.inventory import id_of
from sealane.clusters.normalize import LAST_APPLIED, mask_secrets
from tests.support.manifests import manifest


def secret(*values, annotations=None):
    data = {f"k{i}": base64.b64encode(value.encode()).decode() for i, value in enumerate(values)}
    return manifest("Secret", "shop-postgres", annotations=annotations, data=data)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("StatefulSet shop-postgres is not ready", None),
        ("ask the administrator about port 15432, which is true", None),
        ("postgres://admin@db:5432", "postgres://[secret]@db:[secret]"),
        ("mysql -pHunter2!", "mysql -p[secret]"),
    ],
)
def test_other_messages_lose_only_what_could_be_a_secret(text, shown):
    obj, redactor = secret("admin", "postgres", "5432", "true", "Hunter2!"), Redactor()
    mask_secrets({id_of(obj): obj}, redactor)
    assert redactor.redact(text) == (shown or text)


@pytest.mark.parametrize(
    "quoted",
    [
        *("x7", "eDc=", "postgres", "{a}tail", "revoked", "12"),
        *('{"data":{"unknown":"dW5rbm93bg=="}}', "[120 55]", r'"bell\a\x01"'),
    ],
)
def test_an_answer_about_the_secret_shows_no_form_of_any_value(quoted):
    earlier = json.dumps({"stringData": {"old": "revoked", "number": 12}})
    live = secret(annotations={LAST_APPLIED: earlier})
    secrets = [secret("x7", "postgres", "{a}tail"), live]
    assert masked(secrets, f"refused: {quoted}, sorry") == "refused: [secret], sorry"
