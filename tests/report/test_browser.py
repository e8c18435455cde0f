"""The report in headless Chromium."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import hetmix
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
MARKUP = '"><img src=x onerror=alert(1)></svg><script>{{ 7 * 7 }}'
# Each label's corners, as it is turned on the page.
LABELS = """[...document.querySelectorAll('#graph svg text')]
.filter(text => text.textContent.startsWith('systolic')).map(text => {
    const b = text.getBBox(), m = text.getScreenCTM();
    return [[0, .2], [1, .2], [1, .8], [0, .8]].map(([u, v]) => {
        const p = new DOMPoint(b.x + u * b.width, b.y + v * b.height).matrixTransform(m);
        return [p.x, p.y];
    });
})"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    page, others = browser.new_page(viewport={"width": 1100, "height": 900}), []
    address = (tmp_path / "report.html").as_uri()
    page.on("request", lambda request: request.url == address or others.append(request.url))
    page.on("console", lambda message: others.append(message.text))

    def open_report(table, **options):
        hetmix.analyze(table, **options).write(tmp_path)
        page.goto(address)
        assert others == [], "the page must need no other file, and log no error"
        return page

    yield open_report
    page.close()


def test_users_text_stays_text(show):
    table, group = planted()
    table = table.rename(columns={"age": MARKUP}).replace({"Oslo": MARKUP})
    page = show(table.assign(**{"<b>": np.where(group == 0, MARKUP, "no")}), target="<b>")
    assert page.locator("img, script").count() == 0
    for section in ("#clusters", "#selection", "#graph", "#columns"):
        assert MARKUP in page.inner_text(section)


def overlap(first, second):
    """Whether no side of two rectangles separates them."""
    sides = [box[1] - box[0] for box in (first, second)] + [b[3] - b[0] for b in (first, second)]
    return all(
        (first @ side).min() < (second @ side).max()
        and (second @ side).min() < (first @ side).max()
        for side in sides
    )


@pytest.mark.parametrize(("n_columns", "width"), [(15, 1100), (80, 380)])
def test_the_graph_is_readable(show, n_columns, width):
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 5))[:, np.arange(n_columns) % 5]
    table = pd.DataFrame(values + random.normal(size=values.shape) / 2)
    page = show(table.add_prefix("systolic_pressure_"))
    page.set_viewport_size({"width": width, "height": 800})
    boxes = np.array(page.evaluate(LABELS))
    assert len(boxes) == n_columns
    assert not any(overlap(a, b) for i, a in enumerate(boxes) for b in boxes[:i])
    assert np.linalg.norm(boxes[:, 3] - boxes[:, 0], axis=1).min() / 0.6 >= 10
    frame = page.locator("#graph svg").bounding_box()
    corner = np.array([frame["x"], frame["y"]])
    assert ((boxes >= corner) & (boxes - corner <= [frame["width"], frame["height"]])).all()


def test_the_page_fits_a_phone(show):
    table, group = planted()
    page = show(table.add_suffix("_with_a_long_name" * 4).assign(y=group == 1), target="y")
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    for figure in page.locator("figure .scroll").all():
        assert figure.evaluate("box => box.scrollWidth <= box.clientWidth + 1")


def trial():
    random = np.random.default_rng(0)
    table, group = planted(400)
    arm = random.choice(["drug", "placebo"], len(table))
    outcome = group + 2 * (arm == "drug") + random.normal(size=len(table))
    return table.assign(arm=arm, outcome=outcome, patient_id=[f"P{n}" for n in range(len(table))])


@pytest.mark.parametrize(
    ("options", "first", "words"),
    [
        ({"target": "outcome", "treatment": "arm", "control": "placebo"}, "trial", "drug"),
        ({"target": "outcome"}, "selection", "R²"),
        ({}, "clusters", "natural clusters"),
    ],
)
def test_the_first_screen_answers_the_question(show, options, first, words):
    page = show(trial(), **options)
    assert page.locator("section:not(#warnings)").first.get_attribute("id") == first
    assert words in page.inner_text(".answer")
    assert 'Left out "patient_id"' in page.inner_text("header")
    header = page.locator("header").bounding_box()
    assert header["y"] + header["height"] <= 900
    assert page.locator("section").last.get_attribute("id") == "method"
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


def test_a_printed_page_loses_nothing_at_its_edge(show):
    page = show(trial(), target="outcome", treatment="arm", control="placebo", baseline=["age"])
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 700


def test_no_label_is_cut_off_at_a_figures_edge(show):
    page = show(trial().rename(columns={"age": "age_at_the_first_of_all_visits"}), target="outcome")
    overhang = page.evaluate("""Math.max(...[...document.querySelectorAll('svg text')].map(text => {
        const inner = text.getBoundingClientRect();
        const outer = text.closest('svg').getBoundingClientRect();
        return Math.max(outer.left - inner.left, inner.right - outer.right,
                        outer.top - inner.top, inner.bottom - outer.bottom);
    }))""")
    assert overhang < 2
