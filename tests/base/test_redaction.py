"""Secrets are masked in every form that tools print them in."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sealane.base.redaction import Redactor, shorten


def knowing(*values):
    redactor = Redactor()
    redactor.add(*values)
    return redactor


@pytest.mark.parametrize("printed", ['p<a "ß/&s\n', 'p<a "ß/&s'], ids=["whole", "trimmed"])
@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.strip(),
        lambda text: json.dumps(text)[1:-1],
        lambda text: repr(text)[1:-1],
        lambda text: quote(text, safe=""),
        quote_plus,
        lambda text: base64.b64encode(text.encode()).decode(),
    ],
    ids=["plain", "json", "repr", "path", "query", "base64"],
)
def test_a_secret_is_masked_however_it_is_quoted(form, printed):
    assert knowing('p<a "ß/&s\n').redact(f"({form(printed)})") == "([secret])"


@pytest.mark.parametrize(
    ("secrets", "text", "expected"),
    [
        (["a<b&c"], r"a\u003cb\u0026c", "[secret]"),
        (["abcdef", "defghi"], "abcdefghi!", "[secret]!"),
        (["hunter22", "secret"], "hunter22", "[secret]"),
        (["first line\nsecond line"], "at second line", "at [secret]"),
        (["a", " on "], "a cat on a mat", "a cat on a mat"),
        ([], "https://me:p@ss@host/a@b", "https://me:[secret]@host/a@b"),
        ([], "ssh://git@host:22/repo", "ssh://git@host:22/repo"),
    ],
    ids=["go json", "overlap", "in the mask", "one line", "too short", "in a url", "no password"],
)
def test_masks_all_of_a_secret_and_no_more(secrets, text, expected):
    assert knowing(*secrets).redact(text) == expected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("ab\\", min_size=4, max_size=6), min_size=1), st.text("ab\\ "))
def test_no_secret_survives(secrets, filler):
    redacted = knowing(*secrets).redact(filler.join(secrets) + filler)
    assert not any(secret in redacted for secret in secrets)


def test_a_secret_is_found_deep_in_a_value():
    redactor = knowing('hun"ter22')
    assert redactor.reveals({"a": [{"b": 'x hun"ter22'}]})
    assert not redactor.reveals({"url": "http://host:80", "mail": "a@b"})


def test_shortening_keeps_both_ends_and_only_printable_text():
    short = shorten("\x1b[31mstart\x00" + "x" * 5000 + "\udcffend\n", 100)
    assert (len(short), short[:6], short[-5:]) == (100, "startx", "x?end")
