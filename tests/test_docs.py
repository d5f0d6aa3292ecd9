"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from inspect import signature
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import capreg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


def test_the_reference_has_every_public_name_and_option():
    named = set(re.findall(r"`(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8")))
    options = set(signature(capreg.fit).parameters) - {"cohort", "formula"}
    assert {*capreg.__all__, *options} - named == set()


def test_the_stock_example_finds_a_component(tmp_path, monkeypatch):
    pytest.importorskip("skfolio")
    monkeypatch.chdir(tmp_path)
    fit = runpy.run_path(str(ROOT / "examples" / "stocks.py"))["fit"]
    assert fit.test()["p_value"].iloc[0] <= 0.05
    assert Path("stocks.html").exists()
