"""What the manual shows must be so."""

import re
from pathlib import Path

import pytest

from sealane.api.kinds import KINDS
from sealane.kube import yaml

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")])
OURS = {kind.kind: kind for kind in KINDS}


def named(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_whole_manifest_in_the_manual_is_valid():
    problems, count = [], 0
    for page in PAGES:
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            for text in re.split(r"^---\n", block, flags=re.MULTILINE):
                body = yaml.load(text.encode())
                if isinstance(body, dict) and "apiVersion" in body and body["kind"] in OURS:
                    count += 1
                    problems += [f"{named(page)}: {p}" for p in OURS[body["kind"]].validate(body)]
    assert problems == []
    assert count >= len(KINDS)


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_every_link_within_the_project_leads_somewhere(page):
    broken = []
    for target in re.findall(r"\]\(([^)\s:]+)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        there = page.parent / path if path else page
        if not there.exists() or (
            anchor and there.suffix == ".md" and anchor not in anchors(there)
        ):
            broken.append(target)
    assert broken == []
