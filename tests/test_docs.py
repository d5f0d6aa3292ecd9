"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [x for x in PAGES if CODE.search(x.read_text())], ids=lambda x: x.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(CODE.findall(page.read_text())), str(page), "exec"), {})
    plt.close("all")


def test_links_lead_to_files():
    links = [
        (page, x) for page in PAGES for x in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert links
    assert [f"{page.name}: {x}" for page, x in links if not (page.parent / x).exists()] == []


def test_the_stock_example_finds_a_component(tmp_path, monkeypatch):
    pytest.importorskip("skfolio")
    monkeypatch.chdir(tmp_path)
    fit = runpy.run_path(str(ROOT / "examples" / "stocks.py"))["fit"]
    assert fit.test()["p_value"].iloc[0] <= 0.05
    assert Path("stocks.html").exists()
