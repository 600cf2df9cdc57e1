"""Keeps secret values, and unreadable amounts of text, out of logs, events and status."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[secret]"
# A shorter value also occurs inside ordinary words, and masking those would reveal it.
SHORTEST_SECRET = 4
_SHORTEST_LINE = 8
_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]{0,256}):[^/\s]{1,4096}@")
_GO_JSON = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Redactor:
    """Masks known secret values, including the quoted and encoded forms that tools print."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._words: set[str] = set()

    def add(self, *values: str) -> None:
        self._values.update(v for v in values if len(v.strip()) >= SHORTEST_SECRET)

    def add_words(self, *values: str) -> None:
        """Masks these values, however short, except inside a longer word or number."""
        self._words.update(v for v in values if v.strip())

    def merge(self, other: "Redactor") -> None:
        self._values |= other._values
        self._words |= other._words

    def redact(self, text: str) -> str:
        spans = _all_spans(self._values, text) + [
            (start, end)
            for start, end in _all_spans(self._words, text)
            if not (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum())
        ]
        # Find every match before replacing any: secrets may overlap each other, or the mask.
        kept, position = [], 0
        for start, end in sorted(spans):
            if start >= position:
                kept += [text[position:start], MASK]
            position = max(position, end)
        return _URL_PASSWORD.sub(rf"\1:{MASK}@", "".join(kept) + text[position:])

    def reveals(self, value: Any) -> bool:
        """Whether a known secret occurs anywhere inside a JSON value."""
        text = json.dumps(value, ensure_ascii=False)
        return self.redact(text) != text


def _all_spans(values: set[str], text: str) -> list[tuple[int, int]]:
    forms = {form for v in values for form in _forms(v) | _forms(v.strip())}
    return [span for form in forms for span in _spans(form, text)]


def _spans(form: str, text: str) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := text.find(form, start + 1)) >= 0:
        yield start, start + len(form)


def _forms(value: str) -> set[str]:
    raw = value.encode(errors="surrogateescape")
    lines = (line.strip() for line in value.splitlines())
    return {
        value.strip(),
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1].translate(_GO_JSON),
        repr(value)[1:-1],
        quote(raw, safe=""),
        quote_plus(raw),
        base64.b64encode(raw).decode(),
        *(line for line in lines if len(line) >= _SHORTEST_LINE),
    }


def shorten(text: str, limit: int = 2000) -> str:
    """Drops control codes, and cuts out the middle to fit `limit`. Redact the text first."""
    text = _ESCAPES.sub("", text).strip().encode(errors="replace").decode()
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]} [...] {text[head + 7 - limit :]}"
