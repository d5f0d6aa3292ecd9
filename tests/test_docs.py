"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import capreg

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)#:]*)#?([^):]*)\)")


@pytest.mark.parametrize(
    "page", [x for x in PAGES if CODE.search(x.read_text("utf-8"))], ids=lambda x: x.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(CODE.findall(page.read_text("utf-8"))), str(page), "exec"), {})
    plt.close("all")


def test_links_lead_to_files_and_headings():
    def exists(page, file, anchor):
        target = page.parent / file if file else page
        if not anchor:
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]

    links = [(page, *x) for page in PAGES for x in LINK.findall(page.read_text("utf-8"))]
    assert links
    assert [link for link in links if not exists(*link)] == []


def test_the_index_lists_every_page():
    listed = {file for file, _ in LINK.findall((ROOT / "docs" / "README.md").read_text("utf-8"))}
    assert {page.name for page in (ROOT / "docs").glob("*.md")} - listed == {"README.md"}


def test_the_guide_to_the_reference_has_every_public_name():
    named = re.findall(r"`capreg\.(\w+)`", (ROOT / "docs" / "reference.md").read_text("utf-8"))
    assert set(named) == set(capreg.__all__)


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_the_stock_example_finds_a_component(tmp_path, monkeypatch):
    pytest.importorskip("skfolio")
    monkeypatch.chdir(tmp_path)
    fit = runpy.run_path(str(ROOT / "examples" / "stocks.py"))["fit"]
    assert fit.test()["p_value"].iloc[0] <= 0.05
    assert Path("stocks.html").exists()
