"""One report with hostile labels throughout, looked at in every form that it takes."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import bayesrl
from bayesrl import BayesrlError
from bayesrl.reporting.figures.style import looks

SCRIPT = "</p><script>console.log(1)</script>"
OPTIONS = {"A": "<b>x</b>", "B": "=1+1", "C": "$a_$", "D": "../x"}
DECAY, DELTA = "../<b>$a_$</b>", "=1+1"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    values = {"decay": np.linspace(0.8, 0.95, 12), "c": np.tile([0.3, 0.9], 6)}
    table = bayesrl.simulate("abcd", "decay", values, seed=0).to_frame()
    table["group"] = np.where(table["subject"] % 2, "$low_$", "_high 名")
    table["experiment"] = np.where(table["subject"] % 4 < 2, "@one", "<i>two")
    table["subject"] = table["subject"].map(lambda s: {1: SCRIPT, 2: "=2\x1b[0m"}.get(s, f"s{s}"))
    table["phase"] = table["phase"].replace({"test": "$test_$"})
    table["choice"] = table["choice"].map(OPTIONS)
    table["offered"] = table["offered"].str.translate(str.maketrans(OPTIONS))
    models = [{"model": "delta", "name": DELTA}, {"model": "decay", "name": DECAY}, "random"]
    trials, out = bayesrl.Trials.from_table(table), tmp_path_factory.mktemp("report")
    settings = {"formulas": {"c": "group"}, "latents": True, "seed": 1}
    return bayesrl.analyse(trials, models, out=out, title=SCRIPT, **settings)


@pytest.fixture(scope="module")
def page(report):
    return BeautifulSoup(report.path.read_text(encoding="utf-8"), "html.parser")


def test_the_answer_comes_first_and_matches_the_results(report, page):
    answer = page.find("section").get_text(" ")
    loo = pd.DataFrame({name: bayesrl.elpd(fit)["loo"] for name, fit in report.fits.items()})
    rival = loo.sum().drop(DECAY).idxmax()
    lead = loo[DECAY] - loo[rival]
    bic = {name: bayesrl.fit_mle(fit.trials, fit.model)["bic"] for name, fit in report.fits.items()}
    assert f"The {DECAY} model predicts the choices best" in answer
    assert f"by {lead.sum():,.1f} points" in answer
    assert f"standard error {lead.std() * np.sqrt(12):,.1f}" in answer
    assert f"better BIC for {(bic[DECAY] < bic[rival]).sum()} " in page.get_text()
    assert "effect of group on c" in answer


def test_methods_cite_exactly_the_listed_references(page):
    methods = page.find_all("section")[-1]
    paragraph, references = methods.p.text, [item.text for item in methods.ul("li")]
    for fact in ("seed 1", "Normal(0, 1)", "HalfNormal(1)", "starting value 0.5", "on group"):
        assert fact in paragraph
    assert all(reference.split(",")[0] in paragraph for reference in references)
    assert "Hoffman" not in methods.text


def test_labels_stay_text(report, page):
    out = report.path.parent
    assert page.h1.text == SCRIPT
    assert len(page("script")) == 1
    assert not page("i")
    assert "\x1b" not in page.text
    assert {path.name for path in (out / "fits").iterdir()} == {"1+1.nc", "b-a_-b.nc", "random.nc"}
    drawn = {
        svg.stem: "".join(ElementTree.parse(svg).getroot().itertext())
        for svg in out.glob("figures/*")
    }
    assert DECAY in drawn["comparison"]
    assert "$test_$: $a_$ over <b>x</b>" in drawn["choice_shares"]
    assert "_high 名" in drawn["contrasts"]
    for path in out.glob("tables/*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        assert not cells.str.match("[=@]").any(), path.name
    assert not any("$a_$" in path.read_text(encoding="utf-8") for path in out.glob("tables/*.tex"))


def test_every_figure_has_a_caption_and_every_link_a_file(report, page):
    out = report.path.parent
    assert all(len(figure.figcaption.text) > 100 for figure in page("figure"))
    linked = {out / link["href"] for link in page("a", class_="file")}
    assert linked == {*out.glob("tables/*"), *out.glob("figures/*")}


FIGURES_OF_FITS = [
    name
    for name in bayesrl.__all__
    if name.startswith("plot_")
    and not getattr(bayesrl, name).__module__.endswith(
        (".studies", ".tasks", ".times", ".mixtures")
    )
]


@pytest.mark.parametrize("name", FIGURES_OF_FITS)
def test_public_figures(report, name):
    given = report.analysis.trials if name == "plot_choice_shares" else report.analysis
    figure = getattr(bayesrl, name)(given)
    assert isinstance(figure, Figure)
    assert any(axes.has_data() for axes in figure.axes)


def test_a_model_keeps_its_colour(report):
    (ranked, _), (listed, _) = (
        plot(report.fits).axes for plot in (bayesrl.plot_comparison, bayesrl.plot_convergence)
    )
    best = next(line for line in ranked.lines if list(line.get_ydata()) == [0])
    assert best.get_color() == listed.lines[1].get_color() != listed.lines[0].get_color()


def test_fifteen_models_differ_in_both_colour_and_marker():
    colours, markers = zip(*looks(map(str, range(15))).values(), strict=True)
    assert len(set(colours)) == len(set(markers)) == 15


def test_tables_hold_the_public_functions_results(report):
    tables, fit = report.path.parent / "tables", report.fits[DECAY]
    errors = pd.read_csv(tables / "latents_b-a_-b.csv")["prediction_error_mean"]
    assert errors.tolist() == pytest.approx(bayesrl.latents(fit)["prediction_error_mean"].tolist())
    shares = pd.read_csv(tables / "predictive_shares.csv")[f"predicted_{DECAY}"]
    check = bayesrl.predictive_check(fit)
    assert shares.tolist() == pytest.approx(check.overall.query("trial == 0")["predicted"].tolist())
    assert pd.read_csv(tables / "model_selection.csv")["frequency"].idxmax() == 0
    with pytest.raises(BayesrlError, match="one_step"):
        bayesrl.plot_calibration(check)


def test_a_notebook_shows_the_page(report):
    frame = BeautifulSoup(report._repr_html_(), "html.parser").iframe
    assert BeautifulSoup(frame["srcdoc"], "html.parser").h1.text == SCRIPT


def test_a_notebook_shows_a_fit(report):
    shown = BeautifulSoup(report.fits[DECAY]._repr_html_(), "html.parser")
    assert "mathjax_ignore" in shown.div["class"]
    assert shown.pre.text.startswith(DECAY)
    assert "group_decay" in shown.table.text


def test_a_report_of_some_saved_fits_does_not_delete_the_rest(report):
    out = report.path.parent
    with pytest.raises(BayesrlError, match="would be lost"):
        bayesrl.write_report(out / "fits" / "random.nc", out)


def test_in_a_browser(report, page):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(offline=True, viewport={"width": 375, "height": 700})
        complaints, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda complaint: complaints.append(complaint))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(report.path.as_uri())
        inked = tab.evaluate(INKED)
        table = tab.locator("details", has_text="Each person's scores")
        table.locator("summary").click()
        orders = []
        for _ in range(2):
            table.locator("th").nth(2).click()
            cells = table.locator("td:nth-child(3)").all_inner_texts()
            orders.append([float(cell.replace("−", "-")) for cell in cells])
        width = tab.evaluate("document.documentElement.scrollWidth")
        edges = tab.evaluate("Array.from(document.images, (i) => i.getBoundingClientRect().right)")
        browser.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [report.path.as_uri()]
    assert len(inked) == len(page("figure")) > 5
    assert min(inked) > 0.005
    assert len(orders[0]) == 12
    assert orders[0] == sorted(orders[0]) == orders[1][::-1]
    assert width <= 375
    assert max(edges) <= 375


# The share of each image's pixels that are not white.
INKED = """() => Array.from(document.images, (image) => {
  const pen = new OffscreenCanvas(400, 200).getContext("2d");
  pen.drawImage(image, 0, 0, 400, 200);
  const pixels = new Uint32Array(pen.getImageData(0, 0, 400, 200).data.buffer);
  return pixels.filter((pixel) => pixel && pixel != 0xffffffff).length / pixels.length;
})"""
