"""The manifests in the docs are valid, and their links lead somewhere."""

import functools
import re
import textwrap
from pathlib import Path

import pytest

from benchmarks import chart
from sealane.kube import yaml
from sealane.registry import DEPLOYABLES, KINDS, find_kind

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
OURS = {kind.kind: kind for kind in KINDS}
OUR_GROUPS = {kind.group for kind in KINDS}
# A fragment is of its page's kind, unless it starts with `# In a KIND` or `# In any deployable`.
BLOCK = re.compile(r"^( *)```ya?ml\b[^\n]*\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGE_KINDS = {
    **dict.fromkeys(("approval", "drift", "flux-sources", "lifecycle", "outputs"), "deployable"),
    "charts": "ChartRelease",
    "rendering": "ManifestSet",
    "upgrades": "RolloutSequence",
}
SAYS_KIND = re.compile(r"^# In (?:an?|any) (\w+)", re.MULTILINE)


def named(page):
    return str(page.relative_to(ROOT))


@functools.cache
def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles]


def problems_of_object(body):
    """Validate an object of one of Sealane's kinds. Accept any other project's object."""
    if not isinstance(body, dict):
        return []
    if body.get("kind") == "List":
        return [problem for item in body["items"] for problem in problems_of_object(item)]
    api_version, kind = body.get("apiVersion", ""), OURS.get(body.get("kind"))
    if not kind:
        return [f"no kind {body.get('kind')}"] if api_version.startswith("sealane.dev/") else []
    if api_version not in [f"{kind.group}/{version}" for version in kind.versions]:
        return [f"{kind.kind} is in {kind.api_version}"] if is_ours(api_version) else []
    return [str(problem) for problem in kind.validate(body)]


def is_ours(api_version):
    return api_version.partition("/")[0] in {*OUR_GROUPS, ""}


def problems_of_fragment(body, kind_name):
    """Validate part of an object. It may omit the spec's required fields, but no deeper ones."""
    kinds = list(DEPLOYABLES.values()) if kind_name == "deployable" else [find_kind(kind_name)]
    if not all(kinds):
        return ["say whose fields these are, with a first line such as `# In a Stack`"]
    found = []
    for kind in kinds:
        whole = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {}} | body
        for problem in kind.validate(whole):
            if len(problem.path) > 2 or problem.message != "is required":
                found.append(f"{kind.kind}: {problem}")
    return found


def problems_of_page(text, page_kind):
    found = []
    for _, block in BLOCK.findall(text):
        for part in re.split(r"^---\n", textwrap.dedent(block), flags=re.MULTILINE):
            body, said = yaml.load(part), SAYS_KIND.match(part)
            if isinstance(body, dict) and "kind" not in body and (said or "spec" in body):
                found += problems_of_fragment(body, said[1] if said else page_kind)
            else:
                found += problems_of_object(body)
    return found


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_every_manifest_and_fragment_in_the_manual_is_valid(page):
    assert problems_of_page(page.read_text(), PAGE_KINDS.get(page.stem, page.stem)) == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/**/*.yaml")), ids=named)
def test_every_manifest_among_the_examples_is_valid(file):
    if file.parent.name != "templates" and "AWS::" not in (text := file.read_text()):
        assert [p for body in yaml.load_all(text) for p in problems_of_object(body)] == []


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_kinds_example_has_a_whole_manifest_and_its_output(kind):
    example = (ROOT / f"docs/kinds/{kind.kind.lower()}.md").read_text().partition("## Fields")[0]
    assert any(f"\nkind: {kind.kind}\n" in block for _, block in BLOCK.findall(example))
    assert "```console\n$ " in example


@pytest.mark.parametrize(
    ("page_kind", "block", "problem"),
    [
        ("stack", "spec: {brnach: main}", "did you mean branch"),
        ("stack", "spec: {programRef: {}}", "spec.programRef.name: is required"),
        ("git", "spec: {interval: 1m}", "say whose fields"),
        ("stack", "# In a Cluster\nspec: {stack: dev}", "Cluster: spec.stack: unknown"),
        ("drift", "# In any deployable\nspec: {prune: true}", "Stack: spec.prune: unknown"),
        ("git", "{apiVersion: sealane.dev/v1, kind: GitSource, metadata: {}}", "spec: is required"),
        ("git", "{apiVersion: sealane.dev/v1, kind: GitSorce}", "no kind GitSorce"),
        ("git", "{apiVersion: sealane.dev/v1, kind: Stack}", "Stack is in pulumi.com/v1"),
    ],
)
def test_a_wrong_block_is_found_also_within_a_list(page_kind, block, problem):
    text = textwrap.indent(f"```yaml\n{block}\n```\n", "   ")
    assert problem in problems_of_page(text, page_kind)[0]


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_every_link_within_the_project_leads_somewhere(page):
    broken = []
    text = re.sub(r"`[^`\n]+`", "", page.read_text())
    for target in re.findall(r"\]\(([^)\s:]+)\)", text):
        path, _, anchor = target.partition("#")
        there = page.parent / path if path else page
        if not there.exists() or (
            anchor and there.suffix == ".md" and anchor not in anchors(there)
        ):
            broken.append(target)
    assert broken == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/reference/*.md")), ids=named)
def test_no_two_sections_of_a_reference_page_share_an_anchor(page):
    assert len(set(anchors(page))) == len(anchors(page))


def test_the_chart_shows_the_figures_of_its_page():
    assert chart.IMAGE.read_text() == chart.draw(chart.PAGE.read_text()), "run `make generate`"


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_kinds_page_has_the_same_sections_in_the_same_order(kind):
    text = (ROOT / f"docs/kinds/{kind.kind.lower()}.md").read_text()
    sections = re.findall(r"^## (.*)", text, re.MULTILINE)
    assert sections[:4] == ["Example", "Fields", "Status", "Troubleshooting"]
