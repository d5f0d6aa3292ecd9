import shutil
from dataclasses import replace

import numpy as np
import pytest

import capreg
from capreg.present.atlas import Atlas
from capreg.present.plots.canvas import canvas, legend, name_rows
from capreg.present.report.drawing import draw
from capreg.present.report.page import pictures
from capreg.present.report.sections import Report

MARKUP = "<script>document.title = 'ran'</script>"
OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def fit():
    study = capreg.simulate(60, 5)
    table = study.table.assign(sex=study.table["sex"].replace("M", "<b>$M_$</b>"))
    table.loc[0, ["participant_id", "age"]] = MARKUP, np.nan
    regions = (MARKUP, "$a^$", "東京", "d\x01", "e" * 200)
    cohort = replace(study.cohort, ids=tuple(table["participant_id"]), regions=regions)
    return capreg.fit(cohort, table, "age * sex", n_permutations=39)


def report_on(study, formula, **options):
    fit = capreg.fit(study.cohort, study.table, formula, **options)
    report = Report(fit, Atlas.of(None, fit))
    return report.html(), {picture.name for picture in pictures(report.sections)}


def test_further_questions_get_sections_that_keep_labels_as_text(tmp_path):
    study = capreg.simulate(80, 4, effects=["0.001 * (age - 50) ** 2"])
    table = study.table.replace({"site": {"A": "<b>$x$"}})
    fit = capreg.fit(study.cohort, table, "cr(age, df=3)", where="age > 22", n_permutations=39)
    asked = {"leave_out": "site", "power": 200, "sensitivity": {"<i>": {"rank": 3}}}
    page = fit.report(tmp_path / "report.html", **asked).read_text("utf-8")
    for phrase in ("Curves", "Contrasts", "Leaving out each site", "&lt;i&gt;", "age &gt; 22"):
        assert phrase in page
    assert "Left out: did not meet the condition" in page
    assert "<b>" not in page


def test_in_a_browser_the_page_is_whole_offline_and_inert(fit, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    address, requests = fit.report(tmp_path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.locator("script, b").count() == 0
        assert MARKUP in page.locator("td").all_inner_texts()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 7
    assert min(widths) > 0


def test_a_notebook_shows_the_finding_as_text(fit):
    html = fit._repr_html_()
    assert "Found 1 component" in html
    assert "&lt;script&gt;" in html
    assert "<script" not in html


def test_no_finding_gets_a_warning_and_no_pattern_intervals():
    html, _ = report_on(capreg.simulate(40, 4, effects=[]), "site")
    assert "No component was found" in html
    assert "did not pass the test" in html
    assert "bootstrap" not in html


def test_the_methods_describe_this_run():
    study = capreg.simulate(40, 4, n_visits=2, effects=["0.5 * time"])
    html, names = report_on(study, "time", within=True, shrinkage=0.1, n_permutations=39)
    for phrase in ("80 scans of 40 subjects", "whole clusters", "Mancl LA", "shrinkage of 0.1"):
        assert phrase in html
    assert "C1_trajectories" in names


def test_the_methods_say_who_was_left_out():
    study = capreg.simulate(60, 4)
    study.table.loc[study.table["age"].idxmax(), "sex"] = None
    html, _ = report_on(study, "sex", where="age > 30", n_components=1, n_permutations=0)
    methods = html.partition("We applied")[2]
    assert "had to meet the condition age &gt; 30" in methods
    assert "1 subject (no value for sex)" in methods


@pytest.mark.parametrize("width", [2.4, 4.8])
def test_a_picture_holds_all_its_labels(width):
    def plot(ax):
        drawn.append(canvas(ax, 2, width, xlabel="Change", ylabel="Region", title="A\ntitle"))
        name_rows(ax, ["a long label", "b"])
        ax.plot([0, 1e-3], [0, 1], label="line")
        legend(ax)

    drawn = []
    draw("name", "caption", plot)
    box, size = drawn[0].figure.get_tightbbox(), drawn[0].figure.get_size_inches()
    margins = np.r_[box.min, size - box.max]
    assert ((margins > 0) & (margins < 0.2)).all()


def test_without_a_test_none_is_claimed():
    options = {"n_components": 1, "n_permutations": 0, "standardize": "correlation"}
    html, names = report_on(capreg.simulate(40, 4), "cr(age, df=3)", **options)
    assert "correlation matrices" in html
    assert "Winkler" not in html
    assert "C1_null" not in names
