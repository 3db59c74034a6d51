"""Each survey's tables, as it serves them, by every route."""

import json
from pathlib import Path

import fastavro
import lcaccel
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from astropy.time import Time
from lcaccel import InputError, as_curves, describe

from tests.io.routes import as_flux, assert_event, classified, field, from_files, star

BAD = np.arange(120) % 10 == 3


def spoiled(table, column, **flags):
    """Return a table in which every tenth value is junk, with flags given as (good, bad)."""
    junk = np.where(BAD, 9e4 if "mag" not in column.lower() else 12.0, table[column])
    return table.assign(**{column: junk}, **{n: np.where(BAD, b, g) for n, (g, b) in flags.items()})


def two_bands(names=("g", "r")):
    table, second = star(), np.arange(120) % 2
    return table.assign(mag=table["mag"] + second, band=np.take(names, second))


def ztf(signs=("t", "f"), reference=18.0):
    table = as_flux(star(), less=10 ** (-0.4 * (18 - 23.9)))
    flux, error = table.pop("flux"), table.pop("flux_err")
    return table.assign(
        fid=2,
        magpsf=23.9 - 2.5 * np.log10(np.abs(flux)),
        sigmapsf=np.minimum(1.086 * error / np.abs(flux), 90),
        isdiffpos=np.where(flux > 0, *signs),
        magnr=reference,
    )


def rubin(value="psfFlux", time="midpointMjdTai"):
    table = as_flux(two_bands(), value, f"{value}Err")
    return table.rename(columns={"mjd": time}).assign(objectId=5)


def forced(**columns):
    table = as_flux(star(), "forcediffimflux", "forcediffimfluxunc", 229)
    return table.assign(field=5, filter="ZTF_r", zpdiff=23.9, **columns)


def renamed(table, *names):
    return table.set_axis(names, axis=1)


FINK = ("i:jd", "i:fid", "i:magpsf", "i:sigmapsf", "i:isdiffpos", "i:magnr")
WHOLE = {
    "signs as floats": lambda: ztf((1.0, -1.0)),
    "ALeRCE forced": lambda: renamed(
        ztf((1, -1)), "mjd", "fid", "mag", "e_mag", "isdiffpos", "magnr"
    ),
    "ANTARES": lambda: renamed(two_bands(), "ant_mjd", "ant_mag", "ant_magerr", "ant_passband"),
    "ATLAS": lambda: as_flux(star(), "uJy", "duJy", 229).assign(m=-21.0, dm=1.0, F="o", err=0),
    "AstroImageJ": lambda: as_flux(star(), "rel_flux_T1", "rel_flux_err_T1").assign(rel_flux_C2=1),
    "Fink's Rubin": lambda: rubin().add_prefix("r:"),
    "NEOWISE": lambda: renamed(star(), "mjd", "w1mpro", "w1sigmpro").assign(
        source_id=[f"{i}a-1" for i in range(120)]
    ),
    "Roman": lambda: renamed(
        as_flux(two_bands(("F087", "F146"))), "bjd", "filt", "flux_uJy", "flux_err_uJy"
    ),
    "Rubin's footprints": lambda: rubin().assign(pixelFlags_saturated=True, pixelFlags_cr=True),
    "Rubin's visits": lambda: rubin(time="expMidptMJD"),
    "Rubin's old names": lambda: rubin("psFlux", "midPointTai").rename(
        columns={"band": "filterName"}
    ),
    "SNANA": lambda: as_flux(star(), "FLUXCAL", "FLUXCALERR").assign(MAG=666.0, MAGERR=0.0),
    "ZTF without a reference star": lambda: forced(procstatus=57),
    "Kepler": lambda: as_flux(star(), "PDCSAP_FLUX", "PDCSAP_FLUX_ERR").assign(SAP_QUALITY=8192),
}
FLAGGED = {
    "AAVSO": lambda: spoiled(star(), "mag", fainterthan=(False, True)),
    "Fink": lambda: spoiled(
        renamed(ztf(), *FINK), "i:magpsf", **{"d:tag": ("valid", "badquality")}
    ),
    "Gaia": lambda: spoiled(
        renamed(as_flux(star()), "g_transit_time", "g_transit_flux", "g_transit_flux_error"),
        "g_transit_flux",
        rejected_by_photometry=("false", "true"),
    ),
    "Kepler": lambda: spoiled(WHOLE["Kepler"](), "PDCSAP_FLUX", SAP_QUALITY=(262144, 32)),
    "MOA": lambda: spoiled(as_flux(star()), "flux", included=(True, False)),
    "Roman": lambda: spoiled(WHOLE["Roman"](), "flux_uJy", saturation_flag=(False, True)),
    "Rubin": lambda: spoiled(rubin(), "psfFlux", pixelFlags_saturatedCenter=(False, True)),
    "Sky Patrol": lambda: spoiled(
        two_bands().rename(columns={"band": "phot_filter"}), "mag", quality=("G", "B")
    ),
    "TGLC": lambda: spoiled(
        as_flux(star(), "psf_flux", "psf_flux_err"),
        "psf_flux",
        TESS_flags=(0, 32),
        TGLC_flags=(0, 0),
    ),
    "ZTF's clouds": lambda: spoiled(
        forced(procstatus=0), "forcediffimflux", infobitssci=(1, 2**25)
    ),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_survey_is_read_whole_with_its_errors(route, name):
    assert_event(classified(route, WHOLE[name]()))
    assert as_curves(WHOLE[name]()).error is not None


@pytest.mark.parametrize("name", FLAGGED)
def test_a_surveys_flags_reject(route, name):
    assert_event(classified(route, FLAGGED[name]()), points=108)


def test_tglc_is_not_taken_for_rubin():
    assert "(TGLC)" in str(describe(FLAGGED["TGLC"]()))


@pytest.mark.parametrize(
    ("value", "flag"),
    [("psfDiffFlux", "diff_PixelFlags_nodataCenter"), ("scienceFlux", "forced_PsfFlux_flag")],
)
def test_rubins_other_fluxes_have_their_own_flags(route, value, flag):
    table = spoiled(rubin(value), value, **{flag: (False, True)}).join(
        rubin()[["psfFlux", "psfFluxErr"]]
    )
    assert_event(classified(route, table, flux=value), points=108)
    assert_event(classified(route, table))


def test_a_flag_that_rejects_everything_is_refused(route):
    with pytest.raises(InputError, match=r"'catflags' rejects every point.*--no-flags"):
        classified(route, star().assign(catflags=1))


def test_a_dip_in_difference_magnitudes_is_no_event(route):
    table = WHOLE["ALeRCE forced"]().assign(isdiffpos=lambda own: -own["isdiffpos"], magnr=15.0)
    assert classified(route, table)["verdict"].tolist() == ["other"]


def test_a_far_reference_star_is_not_added():
    near, far = (as_curves(ztf(reference=16.0).assign(distnr=own)) for own in (0.3, 6.0))
    assert (near.is_mag, near.value.max() < 16.1, far.is_mag) == (True, True, False)
    np.testing.assert_allclose(far.value, as_curves(ztf().drop(columns="magnr")).value)


def through_json(route, content):
    Path("a.json").write_text(json.dumps(content))
    return lcaccel.classify(content) if route == "memory" else from_files(route, "a.json")


@pytest.mark.parametrize("route", ["memory", "read", "command"])
class TestJson:
    def test_lasair(self, route):
        limits = [{"mjd": 58900.0 + i, "fid": i % 2 + 1, "magpsf": 19.5} for i in range(9)]
        candidates = [*limits, *ztf().to_dict("records")]
        assert_event(through_json(route, candidates))
        whole = {"objectId": "Z", "objectData": {"n": 1}, "candidates": candidates, "comments": []}
        results = through_json(route, whole)
        assert_event(results)
        assert results["id"].tolist() == ["Z"]

    def test_records(self, route):
        assert_event(through_json(route, field().to_dict("records")), objects=3)

    def test_asteroids_are_not_one_object(self, route):
        alerts = [{"diaSource": self.source(i, diaObjectId=0)} for i in (1, 2, 3)]
        assert through_json(route, alerts)["id"].tolist() == [1, 2, 3]

    def test_a_flag_or_a_withdrawal_rejects_the_forced_source(self, route):
        alert = {
            "diaSource": self.source(4),
            "prvDiaSources": [self.source(1), self.source(2, pixelFlags_saturatedCenter=True)],
            "prvDiaForcedSources": [
                self.source(1),
                self.source(2),
                self.source(3, timeWithdrawnMjdTai=9.0),
            ],
        }
        assert through_json(route, alert)["n_points"].tolist() == [2]

    @staticmethod
    def source(i, **more):
        point = {"midpointMjdTai": 61000.0 + i, "band": "r", "psfFlux": 9.0, "psfFluxErr": 3.0}
        return {"diaSourceId": i, "diaObjectId": 5, **point, **more}


@pytest.mark.filterwarnings("ignore")
def test_a_binned_lightkurve_keeps_every_bin():
    import lightkurve

    time = Time(np.arange(1, 41) / 10, format="btjd")
    curve = lightkurve.LightCurve(time=time, flux=np.arange(40.0), flux_err=np.ones(40))
    curve["cadenceno"], curve["quality"] = np.arange(40), np.arange(40) % 2 * 8192
    binned = curve.bin(time_bin_size=0.5)
    assert lcaccel.classify(binned)["n_points"].tolist() == [len(binned)]


def test_snanas_separators_end_objects(file_route):
    ends = pd.DataFrame({"mjd": [-777.0], "FLUXCAL": 0.0, "FLUXCALERR": 0.0, "FLT": "-"})
    stars = [as_flux(star(i == 0), "FLUXCAL", "FLUXCALERR").assign(FLT="r") for i in range(2)]
    table = Table.from_pandas(pd.concat([stars[0], ends, stars[1], ends]))
    table.write("a_PHOT.fits")
    for results in (lcaccel.classify(table), from_files(file_route, "a_PHOT.fits")):
        assert_event(results, objects=2)
        assert results["n_dropped"].tolist() == [0, 0]
    Table({"SNID": ["one", "two "]}).write("a_HEAD.fits")
    assert from_files(file_route, ".")["id"].tolist() == ["one", "two"]


def rows_of(table, form):
    return "".join(form.format(*row) + "\n" for row in table.itertuples(index=False))


TEXTS = {
    "snana.dat": lambda: (
        "SURVEY: X\nSNID: 9\nVARLIST: MJD FLUXCAL FLUXCALERR FLT\n"
        + rows_of(as_flux(star()), "OBS: {} {} {} r")
        + "END:\n"
    ),
    "optional.dat": lambda: (
        "#  Magnitude  Err_Magnitude  HJD-2450000  [Seeing  Sky  [Flux]]\n"
        + rows_of(star(), "{1} {2} {0} 7.2")
    ),
    "plain.tbl": lambda: rows_of(star(), "{} {} {}"),
    "optional.tsv": lambda: (
        rows_of(star()[:5], "{}\t{}\t{}\tX") + rows_of(star()[5:], "{}\t{}\t\tX")
    ),
    "aligned.txt": lambda: (
        "#MJD\t\tg\tgerr\tr\trerr\t\t\n"
        + rows_of(star()[:9], "{}\t\tnan\tnan\t{}\t{}")
        + rows_of(star()[9:], "{}\t\tnan\tnan\t{}\t{}\t\t")
    ),
    "text.xls": lambda: star().to_csv(sep="\t"),
    "units.csv": lambda: (
        "time,mag,err\nh,mag,mmag\n" + rows_of(star().assign(mjd=star().mjd * 24), "{},{},20")
    ),
    "columns.json": lambda: star().to_json(),
    "notes.csv": lambda: star().assign(xy="[1, 2]", version="1.2.3").to_csv(sep=";", decimal=","),
    "lines.jsonl": lambda: star().to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_layouts(file_route, name):
    Path(name).write_text(TEXTS[name]())
    assert_event(from_files(file_route, name))


@pytest.mark.parametrize("kind", ["votable", "ascii.mrt", "ascii.ipac", "ascii.ecsv", "fits"])
def test_formats_are_told_by_their_content(file_route, kind):
    Table.from_pandas(star()).write("table.txt", format=kind)
    assert_event(from_files(file_route, "table.txt"))


def test_blank_lines_after_a_journals_table_are_no_rows(file_route):
    Table.from_pandas(star().assign(band="I")).write("table.txt", format="ascii.mrt")
    with open("table.txt", "a") as file:
        file.write("\n  \n")
    curves = lcaccel.read("table.txt")
    assert (curves.band_names.tolist(), curves.n_dropped.tolist()) == (["I"], [0])


def test_ztfs_bulk_text(file_route):
    stars = [
        f"#   {10**14 + i}  120 2  536 12 261.7 -9.7\n"
        + rows_of(star(i == 0, seed=i), "  {} {} {} 0.08 0")
        for i in range(3)
    ]
    Path("field.txt").write_text("".join(stars))
    results = from_files(file_route, "field.txt")
    assert_event(results, objects=3)
    assert (results["id"][2], results["dec"][2]) == (10**14 + 2, -9.7)


def test_avro_with_rubins_codec(file_route):
    fields = [{"name": name, "type": "double"} for name in star()]
    with open("a.avro", "wb") as file:
        schema = {"type": "record", "name": "p", "fields": fields}
        fastavro.writer(file, schema, star().to_dict("records"), codec="snappy")
    assert_event(from_files(file_route, "a.avro"))


def test_a_convention_holds_whatever_option_is_given():
    Path("a.time").write_text("1 18 0.25 19 0.5\n")
    assert lcaccel.read("a.time", id=False, time=1).value.tolist() == [18, 19]
    for rest in ("", " 5 900 1", " 5 900 1 7"):
        Path("a.pysis").write_text(f"1 -600 9{rest}\n")
        assert lcaccel.read("a.pysis", flux=2).value.tolist() == [600]


REAL = {
    "alerce_elasticc_lc_chunk.parquet": (10, 1521),
    "alerce_30_sne_detections_corr.csv": (30, 762),
    "ztf_dr_bulk_text.txt": (15, 572),
    "snana_phot.fits": (2, 95),
    "atlas_fp.csv": (1, 32),
    "gaia_multiband.xml": (1, 251),
    "TimeSeriesZTF.xml": (2, 280),
    "OB03235": (2, 1535),
    "OOB170570I.dat": (1, 610),
    "Foundation_DR1_2016W.txt": (1, 29),
    "lasair_ZTF19aagqkrq.json": (1, 35),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_of_other_projects(data_dir, name):
    curves = lcaccel.read(data_dir / "cases" / "real" / name)
    assert (len(curves), len(curves.time)) == REAL[name]


@pytest.mark.parametrize(("name", "bands"), [("OB170002", 4), ("MB08310", 7)])
def test_real_events_with_a_file_for_each_site(data_dir, name, bands):
    curves = lcaccel.read(data_dir / "cases" / "real" / name, join="folder")
    assert (curves.ids.tolist(), len(curves.band_names)) == ([name], bands)
    assert np.ptp(curves.time) < 4000


@pytest.mark.parametrize("name", ["labelled", "supplement"])
def test_real_collections_pass_the_checks(data_dir, name):
    curves = lcaccel.read([data_dir / name / "mag.parquet", data_dir / name / "flux.parquet"])
    assert len(curves) == len(pd.read_parquet(data_dir / name / "objects.parquet"))
