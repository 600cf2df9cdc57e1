"""Promises as lines of text, and what breaks one.

A line is `SUBJECT | KEY=VALUE ...`. A file only grows: when a subject widens it gets a second line,
and the first is still kept by it.
"""

import re
import shlex

# A later release may allow more choices, make more offers, and make fewer demands.
_CHOICES, _OFFERS = ("enum",), ("env", "labels", "open", "repeatable")
_DEMANDS = ("required", "pattern", "format", "rules")
_WIDER = {"integer": ("number", "int-or-string"), "string": ("int-or-string",)}


def line(subject, traits):
    words = " ".join(f"{key}={shlex.quote(value)}" for key, value in traits.items())
    return f"{subject} | {words}" if words else subject


def parse(text):
    subject, _, words = text.partition(" | ")
    return subject, dict(word.split("=", 1) for word in shlex.split(words))


def breaks(recorded, current):
    """`recorded` holds lines, and `current` today's traits by subject."""
    promises, found = [parse(text) for text in recorded], []
    for subject, before in promises:
        if subject not in current:
            found.append(f"{subject}: removed")
            continue
        for key in before | current[subject]:
            old, new = before.get(key), current[subject].get(key)
            if old != new and not _keeps(key, old, new):
                found.append(f"{subject}: {key} was {old or 'unset'}, and is {new or 'unset'}")
    known = {subject for subject, _ in promises}
    for subject, traits in current.items():
        holder = re.sub(r"[. ][^. ]*$", "", subject)
        if "required" in traits and subject not in known and holder in known:
            found.append(f"{subject}: new, and required")
    return list(dict.fromkeys(found))


def _keeps(key, old, new):
    was, now = (set(text.split(",")) if text else set() for text in (old, new))
    if key in _CHOICES:
        return new is None or (old is not None and was <= now)
    if key in _OFFERS:
        return was <= now
    if key in _DEMANDS:
        return now <= was if key == "rules" else new is None
    if key.startswith(("min", "max")):
        sign = 1 if key.startswith("max") else -1
        return new is None or (old is not None and sign * float(new) >= sign * float(old))
    return key == "type" and new in ("any", *_WIDER.get(old, ()))


def additions(recorded, current):
    return sorted({line(*each) for each in current.items()} - set(recorded))


def read(path):
    return path.read_text().splitlines() if path.exists() else []


def record(path, current):
    """Gives the breaks. With any it writes nothing, or a new required field would pass for old."""
    recorded = read(path)
    if not (found := breaks(recorded, current)):
        lines = sorted([*recorded, *additions(recorded, current)], key=lambda text: parse(text)[0])
        path.write_text("".join(f"{text}\n" for text in lines))
    return found
