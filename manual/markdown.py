"""The little Markdown that the pages need."""

import re
from collections.abc import Iterable, Sequence


def code(text: object) -> str:
    return f"`{text}`"


def codes(texts: Iterable[object]) -> str:
    return ", ".join(map(code, texts))


def anchor(title: str) -> str:
    """Return the heading's anchor, as GitHub makes it."""
    return re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-")


def prose(text: str) -> str:
    """Join the text into one line, and escape `<` outside code so that it is not read as HTML."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    return "".join(part if part.startswith("`") else part.replace("<", "&lt;") for part in parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format a table without its empty columns. Return "" if there are no rows."""
    rows = list(rows)
    used = [index for index in range(len(header)) if any(row[index] for row in rows)]

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells[index].replace("|", r"\|") for index in used) + " |"

    return "\n".join([line(header), "|---" * len(used) + "|", *map(line, rows)]) if rows else ""


def blocks(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
