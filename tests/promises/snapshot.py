"""Records the public surface as lines of text, and finds the changes that break one.

A line is `SUBJECT | KEY=VALUE ...`. A subject that accepts more than before gets a second line, and
must still satisfy the first. A break is allowed only if the changelog gives its upgrade step.
"""

import re
import shlex
from pathlib import Path

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
ADVICE = "Undo each break, or add its upgrade step to CHANGELOG.md: docs/contributing/promises.md"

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


def announced(changelog):
    """Return the names in backticks that an unreleased entry gives before its upgrade step."""
    unreleased = changelog.partition("\n## Unreleased\n")[2].partition("\n## ")[0]
    entries = (each.partition("Upgrade:") for each in re.split(r"\n[-#]+ ", f"\n{unreleased}"))
    return {
        name for text, _, step in entries if step.strip() for name in re.findall("`(.+?)`", text)
    }


def breaks(recorded, current, allowed=()):
    """Describe each break that `allowed` does not cover.

    `recorded` holds lines, and `current` holds today's traits by subject.
    """
    removed = tuple(name + step for name in allowed if name not in current for step in ".[{ ")
    return [
        f"{subject}: {change}"
        for subject, change in dict.fromkeys(_changes(recorded, current))
        if subject not in allowed and (subject in current or not subject.startswith(removed))
    ]


def _changes(recorded, current):
    """Yield the subject and a description of each breaking change."""
    promises = [parse(text) for text in recorded]
    for subject, before in promises:
        if subject not in current:
            yield subject, "removed"
            continue
        for key in before | current[subject]:
            old, new = before.get(key), current[subject].get(key)
            if old != new and not _keeps(key, old, new):
                yield subject, f"{key} was {old or 'unset'}, and is {new or 'unset'}"
    known = {subject for subject, _ in promises}
    for subject, traits in current.items():
        holder = re.sub(r"[. ][^. ]*$", "", subject)
        if "required" in traits and subject not in known and holder in known:
            yield subject, "new, and required"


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


def record(path, current, allowed=()):
    """Add the new lines, and drop those of allowed breaks. Return the breaks that are not allowed.

    With any such break, write nothing. Otherwise a new required field would look like an old one.
    """
    recorded = read(path)
    if not (found := breaks(recorded, current, allowed)):
        changed = {subject for subject, _ in _changes(recorded, current)}
        kept = [text for text in recorded if parse(text)[0] not in changed]
        lines = sorted([*kept, *additions(kept, current)], key=lambda text: parse(text)[0])
        path.write_text("".join(f"{text}\n" for text in lines))
    return found
