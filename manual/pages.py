"""Every page of the reference, and its index."""

from pathlib import Path

from manual.commands import commands_page
from manual.kinds import SHARED, kind_pages, page_of, summary_of
from manual.markdown import blocks, table
from manual.metrics import metrics_page
from sealane.registry import KINDS

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_NOTICE = "<!-- Written by `make generate`. Change the source, and not this page. -->"
_TABLES = """\
A field with no default is empty, `false` or `0` until you set it, unless its description gives a
fallback. Sealane applies the defaults itself, so they do not show in a stored object. A required
field is required only if its parent is set. Only Sealane writes the fields under `status`. All
kinds are namespaced."""
_TYPES = (
    ("duration", "A string of numbers with units, such as `90s` or `1h30m`"),
    ("time", "A string in RFC 3339, such as `2027-03-01T09:30:00Z`"),
    ("int-or-string", "A whole number or a string"),
    ("any", "Any value. The API server keeps it as it is"),
)


def pages() -> dict[str, str]:
    """Return each page's text by its file name."""
    texts = kind_pages() | {
        "commands.md": commands_page(),
        "metrics.md": metrics_page(),
        "README.md": _index(),
    }
    return {name: f"{_NOTICE}\n\n{text}\n" for name, text in texts.items()}


def _index() -> str:
    rows = [
        *((f"[{kind.kind}]({page_of(kind)})", summary_of(kind)) for kind in KINDS),
        (f"[Shared structures]({SHARED})", "The fields that several kinds have."),
        ("[Commands and flags](commands.md)", "Every command and flag, the operator's included."),
        ("[Metrics](metrics.md)", "What the operator serves to Prometheus."),
    ]
    return blocks(
        "# Reference",
        "These pages are generated from the code. [Compatibility](../operating/compatibility.md) "
        "says what later releases keep.",
        table(("Page", "Describes"), rows),
        "## Reading the tables",
        _TABLES,
        table(("Type", "Meaning"), _TYPES),
    )
