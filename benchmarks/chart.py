"""Draws the first table of the performance page as a chart, so each figure is written once."""

import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/operating/performance.md"
IMAGE = PAGE.parents[1] / "images/targets.svg"
_LEFT, _TARGET, _WIDTH, _TOP, _ROW = 400, 260, 860, 50, 26
_MET, _MISSED = "#2f7d5b", "#c2503a"


def rows_of(page: str) -> list[tuple[str, str, float]]:
    """Each row's work, its result, and that result as a share of the most that is allowed."""
    table = re.search(r"(?:^\|.*\n)+", page, re.MULTILINE)
    assert table, "the page has no table"
    rows = []
    for line in table[0].splitlines()[2:]:
        work, result, target = (cell.strip(" *") for cell in line.split("|")[1:4])
        work = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", work)
        rows.append((work, result, _number(result) / _number(target)))
    return rows


def _number(cell: str) -> float:
    found = re.search(r"-?\d[\d.]*", cell)
    assert found, f"{cell!r} holds no figure"
    return float(found[0])


def draw(page: str) -> str:
    rows = rows_of(page)
    bottom, line = _TOP + _ROW * len(rows), _LEFT + _TARGET
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 14}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="26" font-size="15" font-weight="bold">'
        "Each result as a share of its target: shorter is better</text>",
        f'<text x="{line}" y="{_TOP - 12}" text-anchor="middle">Target</text>',
        f'<path d="M{line} {_TOP - 6}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>',
    ]
    for index, (work, result, share) in enumerate(rows):
        y, length = _TOP + _ROW * index, round(min(max(share, 0.005), 1.4) * _TARGET)
        parts += [
            f'<text x="{_LEFT - 10}" y="{y + 14}" text-anchor="end">{escape(work)}</text>',
            f'<rect x="{_LEFT}" y="{y + 1}" width="{length}" height="18"'
            f' fill="{_MET if share <= 1 else _MISSED}"/>',
            f'<text x="{max(_LEFT + length, line) + 8}" y="{y + 14}">{escape(result)}</text>',
        ]
    return "\n".join([*parts, "</svg>", ""])


if __name__ == "__main__":
    IMAGE.write_text(draw(PAGE.read_text()))
