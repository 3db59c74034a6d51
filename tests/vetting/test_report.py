"""The report, made by the command and used in a real browser."""

import csv
import shutil
from pathlib import Path

import lcaccel
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from lcaccel import InputError, LightCurves, Results
from lcaccel.cli import main
from lcaccel.report import report_on_file, write_report
from lcaccel.report.rank import Choice
from playwright.sync_api import sync_playwright

from tests.batch.field import field
from tests.samples import event

HOSTILE = '</script><img src=x onerror="document.title=1">'
IDS = ["007", HOSTILE, "=1+1", "9223372036854775807", "left out"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a page, and check afterwards that it raised no error and asked for nothing."""
    context = browser.new_context(offline=True)
    page, trouble = context.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda r: r.url.endswith(".html") or trouble.append(r.url))

    def visit(path):
        page.goto(Path(path).absolute().as_uri())
        return page

    yield visit
    context.close()
    assert not trouble


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    columns = {
        "id": np.array(IDS),
        "probability": np.array([0.5, 0.9, 0.8, 0.3, 0.1]),
        "verdict": np.array(["review", "microlensing", "microlensing", "review", "other"]),
        "t_E": np.array([100.0, 9.0, 5.0, 20.0, 1.0]),
        "t_E_low": np.array([90.0, 8.5, 4.0, 19.0, 0.5]),
        "t_E_high": np.array([125.0, 9.5, 6.0, 21.0, 2.0]),
        "period": np.array([100.0, 9.0, np.nan, 20.0, 1.0]),
        "other_class": np.array(["periodic", "cataclysmic", "cataclysmic", "supernova", ""]),
    }
    curves = LightCurves([1, 2, 3], mag=np.ones((5, 3)), ids=IDS)
    path = tmp_path_factory.mktemp("report") / "page.html"
    assert write_report(Results(columns, {"model": HOSTILE}), path, curves) == 4
    return path


def shown(page):
    return page.locator("tbody:visible tr:first-child td:nth-child(2)").all_text_contents()


def export(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path())


def test_candidates_are_ranked_with_plots_and_ids_stay_text(visit, report):
    page = visit(report)
    assert shown(page) == [HOSTILE, "=1+1", "007", IDS[3]]
    assert page.title() == "Microlensing candidates"
    assert page.locator(".plot").count() == 4


def test_sorting_is_by_number_with_missing_values_last(visit, report):
    page = visit(report)
    page.get_by_role("button", name="period").click()
    assert shown(page) == [HOSTILE, IDS[3], "007", "=1+1"]
    page.get_by_role("button", name="period").click()
    assert shown(page) == ["007", IDS[3], HOSTILE, "=1+1"]


def test_intervals_are_shown_and_an_event_has_no_other_class(visit, report):
    page = visit(report)
    assert "100+25-10" in page.locator("tbody").nth(2).text_content()
    assert "supernova" in page.inner_text("table")
    assert "cataclysmic" not in page.inner_text("table")


def test_notes_outlast_a_reload_and_are_exported_as_text(visit, report, tmp_path):
    note = '=HYPERLINK("a"), rare\nand odd'
    page = visit(report)
    page.get_by_label("Note").first.press_sequentially(note)
    assert "0 accepted, 0 rejected" in page.inner_text("nav")
    page.reload()
    page.keyboard.type("a")
    saved = shutil.copy(export(page, "Export accepted"), tmp_path / "accepted.csv")
    assert "\"'=HYPERLINK" in saved.read_text()
    assert Results.read(saved)["note"].tolist() == [note]


def test_a_plot_zooms_and_marks_its_outliers(visit, tmp_path):
    time, mag, error = event()
    mag[20] -= 1
    curve = LightCurves(time, mag=mag, error=error, properties={"ra": [269.123456], "dec": [-29.0]})
    # Results of a release that had no posterior, and no coordinates.
    old = Results({"id": np.array([0]), "probability": np.array([1.0]), "t_E": np.array([2484.0])})
    write_report(old, tmp_path / "page.html", curve)
    page = visit(tmp_path / "page.html")
    assert "269.12346" in page.inner_text("tbody")
    assert "2484" not in page.inner_text("tbody")
    page.wait_for_function("() => Bokeh.documents[0]?.is_idle")
    figure = "[...drawn.values()][0].figures[0]"
    marked = page.evaluate(f"() => {figure}.renderers[2].data_source.data.x")
    assert marked == pytest.approx([time[20] - 2450000], abs=1e-3)

    def span():
        return page.evaluate(f"() => {figure}.x_range.end - {figure}.x_range.start")

    whole, box = span(), page.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 150, steps=3)
    page.mouse.up()
    assert span() < whole / 3
    page.mouse.dblclick(box["x"] + 200, box["y"] + 50)
    assert span() == pytest.approx(whole)


def test_the_page_mixes_the_doubtful_the_anomalous_and_the_rising():
    ids = np.arange(1000)
    columns = {"id": ids, "probability": np.where(ids % 100 == 1, 0.3 + ids / 2000, 1 - ids * 1e-7)}
    columns |= {"anomalous": ids % 100 == 2, "anomaly": ids / 10, "rising": 1.0 * (ids % 100 == 3)}
    results = Results(columns)
    mixed = Choice(top=8).chosen(results)["id"]
    assert sorted(mixed) == [0, 2, 3, 103, 301, 401, 802, 902]
    assert Choice(top=2, show="anomalous").chosen(results)["id"].tolist() == [802, 902]
    halves = [Choice(top=8).shortlist(results[part]).to_arrow() for part in np.split(ids, 2)]
    streamed = Choice(top=8).chosen(Results.from_arrow(pa.concat_tables(halves)))
    assert streamed["id"].tolist() == mixed.tolist()


@pytest.mark.parametrize("name", ["r.csv", "r.parquet"])
def test_results_with_no_rows(tmp_path, name):
    lcaccel.classify(field())[:0].write(tmp_path / name)
    assert report_on_file(tmp_path / name, tmp_path / "page.html") == (0, 0)


def test_filters_combine(visit, report):
    page = visit(report)
    page.select_option("#verdict", "review")
    assert shown(page) == ["007", IDS[3]]
    page.fill("#least", "0.4")
    assert shown(page) == ["007"]
    page.fill("#search", "922")
    assert shown(page) == []


def test_decisions_outlast_a_reload_and_the_accepted_are_exported(visit, report, tmp_path):
    page = visit(report)
    page.keyboard.type("ra")
    page.get_by_role("button", name="Accept", exact=True).last.click()
    page.reload()
    page.select_option("#decision", "rejected")
    assert shown(page) == [HOSTILE]
    for button, cells in [
        ("Export accepted", ["'=1+1", IDS[3]]),
        ("For a spreadsheet", ["'=1+1", f"'{IDS[3]}"]),
    ]:
        saved = shutil.copy(export(page, button), tmp_path / "accepted.csv")
        with open(saved, newline="", encoding="utf-8-sig") as file:
            assert [row["id"] for row in csv.DictReader(file)] == cells
        assert Results.read(saved)["id"].tolist() == ["=1+1", IDS[3]]


@pytest.mark.parametrize(("results", "paths"), [("out/r.parquet", []), ("r.csv", ["in.parquet"])])
def test_the_command_finds_the_curves(visit, tmp_path, monkeypatch, results, paths):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    pq.write_table(field().rename_columns({"mag": "I"}), "in.parquet")
    assert main(["classify", "in.parquet", "--mag", "I", "-o", results]) == 0
    options = [*["--mag", "I"] * len(paths), "--top", "2", "--show", "likeliest"]
    assert main(["report", results, *paths, *options]) == 0
    found = lcaccel.classify(field())
    best = found["id"][np.argsort(-found["probability"], kind="stable")[:2]]
    assert shown(visit("report.html")) == [str(name) for name in best]


def test_a_page_with_no_candidates(visit, tmp_path):
    constant = LightCurves(range(50), mag=[17] * 50)
    assert write_report(lcaccel.classify(constant), tmp_path / "page.html", constant) == 0
    assert "0 candidates among 1 objects" in visit(tmp_path / "page.html").inner_text("header")


def test_the_wrong_curves_are_refused(tmp_path):
    with pytest.raises(InputError, match="not among the light curves"):
        write_report(lcaccel.classify(field()), tmp_path / "page.html", LightCurves([1], mag=[1]))
    assert not list(tmp_path.iterdir())


def test_the_page_never_replaces_data(tmp_path, capsys):
    assert main(["report", "r.csv", "-o", str(tmp_path / "r.csv")]) == 1
    assert "must end in .html" in capsys.readouterr().err
    (tmp_path / "thesis.html").write_text("<p>Chapter 1")
    assert main(["report", "r.csv", "-o", str(tmp_path / "thesis.html")]) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_a_page_of_bursts(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "=<b>a&b.fits"
    Path("moved").mkdir()
    fits.writeto(f"moved/{name}", np.random.default_rng(0).normal(100, 5, (128, 128)))
    burst = {"file": name, "extension": 0, "x": 60.0, "y": 70.0, "probability": 0.9, "fwhm": 3.0}
    burst |= {"angle": 0.0, "length": 8.0, "duration": 0.1, "excess_flux": 900.0}
    burst |= {"significance": 9.0, "has_host": True}
    Results({key: np.array([value]) for key, value in burst.items()}).write("bursts.csv")
    assert main(["report", "bursts.csv"]) == 1
    assert main(["report", "bursts.csv", "moved"]) == 0
    page = visit("report.html")
    assert (shown(page), page.title()) == ([name], "Bursts in star trails")
    assert page.evaluate("() => document.images[0].naturalWidth") > 0
    page.keyboard.type("a")
    assert f'"\'{name}"' in export(page, "Export accepted").read_text()
