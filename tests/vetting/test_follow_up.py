"""From measured events to a table, to other programs, and to an optical depth."""

import json
from pathlib import Path

import lcaccel
import MulensModel
import numpy as np
import pyarrow.parquet as pq
import pytest
from lcaccel import InputError, LightCurves, Results, magnification
from lcaccel.cli import main

from tests.batch.field import field

BULGE = {"ra": 269.0, "dec": -29.0}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(field(), "in.parquet")


def test_the_command_writes_what_python_gives(folder):
    options = "--blending 0 0.5 --t-E-prior 60 0.3 --white-noise --ra 269 --dec -29"
    assert main(["fit", "in.parquet", "-o", "fits.ecsv", *options.split()]) == 0
    prior = lcaccel.LensPrior(t_E=60, t_E_dex=0.3)
    fits = lcaccel.fit(field(), blending=(0, 0.5), prior=prior, noise="white", **BULGE)
    written = Results.read("fits.ecsv")
    assert written.columns == fits.table.columns
    for name in ("id", "t_E", "t_E_low", "source_mag", "ra"):
        np.testing.assert_array_equal(written[name], fits[name])
    assert "t_E=60" in written.meta["priors"]


def test_the_command_fits_the_candidates_alone_with_columns_for_each_band(folder):
    assert main(["classify", "in.parquet", "-o", "all.csv"]) == 0
    found = Results.read("all.csv")
    band = str(lcaccel.fit(field()).bands["band"][0])
    words = ["fit", ".", "--candidates", "all.csv", "--bands", band, "absent"]
    assert main([*words, "-o", "events.csv"]) == 0
    events = Results.read("events.csv")
    assert 0 < len(events) < len(found)
    assert events["id"].tolist() == found["id"][found["probability"] >= 0.2].tolist()
    assert np.isfinite(events[f"source_mag_{band}"]).all()
    assert np.isnan(events["source_mag_absent"]).all()
    assert main([*words, "-o", "all.csv"]) == 1
    assert main([*words, "--min-probability", "1.1", "-o", "events.csv"]) == 0
    assert len(Results.read("events.csv")) == 0


def two_sites(kind):
    time, band = np.linspace(8000, 8600, 400), np.resize(["OGLE I", "../W149"], 400)
    gain = magnification(time, 8300, 90, -0.2, pi_E_N=0.2, pi_E_E=-0.1, **BULGE)
    flux = np.where(band == "OGLE I", 500, 200) * gain + np.random.default_rng(0).normal(0, 3, 400)
    if kind == "flux":
        return LightCurves(time, flux=flux - 600, error=3, band=band, ids=["a"])
    mag, error = 22 - 2.5 * np.log10(flux), 2.5 / np.log(10) * 3 / flux
    return LightCurves(time, mag=mag, error=error, band=band, ids=["a"])


@pytest.mark.parametrize("kind", ["mag", "flux"])
@pytest.mark.parametrize("model", ["point_lens", "parallax"])
def test_mulensmodel_gets_our_chi2_from_an_export(tmp_path, monkeypatch, kind, model):
    path = lcaccel.export_event(two_sites(kind), tmp_path / "event", model=model, **BULGE)
    monkeypatch.chdir(path.parent)
    given = json.loads(path.read_text())["MulensModel"]
    datasets = [MulensModel.MulensData(**keywords) for keywords in given["datasets"]]
    event = MulensModel.Event(datasets, MulensModel.Model(**given["model"]))
    fits = lcaccel.fit(two_sites(kind), model, **BULGE)
    assert event.get_chi2() == pytest.approx(fits["chi2"][0], rel=0.01)
    assert Path("Data/event.coordinates").read_text() == "17:56:00.000 -29:00:00.000\n"
    assert sorted(path.name for path in Path("Data").glob("*.dat")) == [
        "1-_W149-band.dat",
        "2-OGLE_I-band.dat",
    ]


def test_an_export_replaces_only_its_own(tmp_path):
    curve = two_sites("mag")
    with pytest.raises(InputError, match="give ra and dec"):
        lcaccel.export_event(curve, tmp_path)
    lcaccel.export_event(curve, tmp_path, **BULGE)
    lcaccel.export_event(curve.where(curve.band == 1), tmp_path, **BULGE)
    assert [path.name for path in tmp_path.glob("Data/*.dat")] == ["1-OGLE_I-band.dat"]
    for other, where in ((curve.named(["b"]), tmp_path), (curve, tmp_path / "Data")):
        with pytest.raises(InputError, match="holds other files"):
            lcaccel.export_event(other, where, **BULGE)


TIME = np.flatnonzero(np.arange(730) % 365 < 240)[::2] + 60000.0


def stars(rng, count, gain=1.0):
    flux = gain + rng.normal(0, 0.03, (count, TIME.size))
    return LightCurves(TIME, flux=flux, error=0.03)


def test_injections_are_uniform_in_time_and_dimmed_by_blending():
    hosts = stars(np.random.default_rng(0), 50)
    bare, blended = (
        lcaccel.train.efficiency(hosts, t_E=[8], count=400, blending=blending)["share"][0]
        for blending in (0, (0.8, 0.95))
    )
    # A fifth of the time is the gap between the seasons.
    assert 0.1 < blended < 0.7 * bare < 0.7 * 0.85


def test_a_survey_gives_back_its_rate_and_optical_depth():
    rng, count = np.random.default_rng(1), 6000
    t0, u0 = rng.uniform(59900, 60700, (count, 1)), rng.uniform(0, 2, (count, 1))
    t_E = 20 * 10 ** rng.normal(0, 0.2, (count, 1))
    curves = stars(rng, count, magnification(TIME, t0, t_E, u0))
    results = lcaccel.fit(curves[lcaccel.classify(curves)["verdict"] == "microlensing"]).table
    efficiency = lcaccel.train.efficiency(stars(rng, 200), t_E=[3, 8, 20, 50, 150], count=600)
    found = lcaccel.optical_depth(results, efficiency, n_stars=1e6)
    rate = count / 1e6 / 800 / 2
    assert found.rate == pytest.approx(rate * 365.25, rel=0.1)
    assert found.optical_depth == pytest.approx(np.pi / 2 * rate * t_E.mean(), rel=0.1)
    assert 1 < found.rate_err / found.rate * np.sqrt(found.n_events) < 2
    with pytest.raises(InputError, match="differ in their prior"):
        lcaccel.optical_depth(Results(dict(results), {"prior": "0.5"}), efficiency, 1e6)
