"""Paths, folders, binary formats and the real files."""

import bz2
import gzip
import logging
import lzma
from pathlib import Path

import lcaccel
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from lcaccel import InputError, LightCurves
from lcaccel.io.files import parquet

from tests.io.points import points

ROW = b"1 17 0.5\n"
COLUMNS = {"id": ["b", "a", "b"], "time": [1.0, 2.0, 3.0], "flux": [4.0, 5.0, 6.0]}
EXPECTED = {"b": [("", 1, 4, None), ("", 3, 6, None)], "a": [("", 2, 5, None)]}


def put(name, content=ROW):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def bands(curves):
    return {name: [row[0] for row in rows] for name, rows in points(curves).items()}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("lc_1.2.3.B.mjd lc_1.2.3.R.mjd lc_1.2.4.R.mjd", {"1.2.3": ["B", "R"], "1.2.4": ["R"]}),
        ("I/s1.dat I/s2.dat V/s1.dat", {"s1": ["I", "V"], "s2": ["I"]}),
        ("kb1/KMTA42_I.pysis kb1/KMTC02_I.pysis", {"kb1": ["KMTA42_I", "KMTC02_I"]}),
        ("blg-1/phot.dat blg-2/phot.dat", {"blg-1": [""], "blg-2": [""]}),
        ("s_I.dat s_V.dat t_V.dat", {"s": ["I", "V"], "t_V": [""]}),
        ("s_A.dat s_B.dat s_I.dat", {"s_A": [""], "s_B": [""], "s_I": [""]}),
        ("f1/s.dat f2/s.dat f2/t.dat", {"f1/s.dat": [""], "f2/s.dat": [""], "t": [""]}),
        ("s.dat s.txt", {"s.dat": [""], "s.txt": [""]}),
        ("s.dat s.dat.gz", {"s": [""]}),
        ("s.DAT .s.dat README.txt s.png _tmp/t.dat", {"s": [""]}),
    ],
)
def test_file_names_give_objects_and_bands(names, expected):
    for name in names.split():
        put(f"data/{name}")
    assert bands(lcaccel.read("data")) == expected


def test_files_folders_and_globs_count_each_file_once():
    for name in ("d/a.dat", "d/e/b.dat", "c[1].dat"):
        put(name)
    Path("d/e/loop").symlink_to("..")
    curves = lcaccel.read(["c[1].dat", "d/*.dat", Path("d"), "./d/e/b.dat"])
    assert list(bands(curves).items()) == [("c[1]", [""]), ("a", [""]), ("b", [""])]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "ecsv", "fits", "parquet", "tbl"])
def test_formats_plain_and_compressed(kind, suffix, compress):
    if kind == "parquet":
        pq.write_table(pa.table(COLUMNS), "t.parquet")
    else:
        Table(COLUMNS).write(f"t.{kind}", format="ipac" if kind == "tbl" else None)
    put(f"t.{kind}.{suffix}", compress(Path(f"t.{kind}").read_bytes()))
    assert points(lcaccel.read(f"t.{kind}")) == EXPECTED
    assert points(lcaccel.read(f"t.{kind}.{suffix}")) == EXPECTED


@pytest.mark.parametrize("name", ["a.parquet", "a.fits", "a.avro", "a.ecsv", "a.dat.gz", "a.tbl"])
def test_a_damaged_file_is_named(name):
    put(name, b"PAR1 not what it says")
    with pytest.raises(InputError, match=f"{name}: it cannot be read"):
        lcaccel.read(name)


@pytest.mark.parametrize(
    ("path", "message"),
    [("nothing*", "no such file"), (".", "no files that end in"), ([{}], "expected paths")],
)
def test_wrong_paths(path, message):
    with pytest.raises(InputError, match=message):
        lcaccel.read(path)


def test_files_of_one_object_on_different_time_axes_are_refused():
    put("s_I.dat", b"2452127.5 17 0.5\n")
    put("s_V.dat", b"2127.5 17 0.5\n")
    with pytest.raises(InputError, match=r"object s: .*different origins"):
        lcaccel.read(".")


def test_kepler_fits():
    columns = {"TIME": [1.0, 2, 3], "SAP_FLUX": [9.0] * 3, "PDCSAP_FLUX": [4, np.nan, 6]}
    table = Table(columns | {"PDCSAP_FLUX_ERR": [1.0] * 3, "SAP_QUALITY": [128, 0, 2]})
    fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(table), fits.ImageHDU()]).writeto("k.fits")
    curves = lcaccel.read("k.fits")
    assert (points(curves), curves.n_dropped.tolist()) == ({"k": [("", 1, 4, 1)]}, [2])
    assert len(lcaccel.read("k.fits", flags=False).time) == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["s.fits", "s.ecsv"])
def test_a_saved_time_series(name):
    Table({"time": Time([2459000.5, 2459002], format="jd"), "flux": [1, 2]}).write(name)
    assert np.diff(lcaccel.read(name).time).tolist() == [1.5]


def test_an_image_is_not_a_light_curve():
    fits.writeto("image.fits", np.ones((2, 2)))
    with pytest.raises(InputError, match="is it an image"):
        lcaccel.read("image.fits")


def test_folders_of_a_partitioned_data_set_are_columns():
    pq.write_to_dataset(pa.table(COLUMNS | {"band": ["g", "g", "r"]}), "set", ["band"])
    assert bands(lcaccel.read("set")) == {"b": ["g", "r"], "a": ["g"]}


def test_unnamed_rows_are_numbered_across_row_groups_and_files(monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_POINTS", 2)
    table = pa.table({"mjd": [[1.0, 2.0]] * 5, "mag": [[17.0, 18.0]] * 5})
    for name in ("a.parquet", "b.parquet"):
        pq.write_table(table, name, row_group_size=3)
    assert lcaccel.read("a.parquet").ids.tolist() == [0, 1, 2, 3, 4]
    assert lcaccel.read(".").ids.tolist()[4:6] == ["a:4", "b:0"]


def test_the_log_says_what_was_used(caplog):
    put("s.csv", b"mjd,mag,flux,flux_err\n1,17,5,1\n2,17,5,0\n")
    with caplog.at_level(logging.INFO, "lcaccel"):
        lcaccel.read("s.csv")
    assert "time=mjd flux=flux error=flux_err" in caplog.text
    assert "1 dropped (1 without a positive error)" in caplog.text


@pytest.mark.parametrize("kind", ["mag", "flux"])
def test_read_drops_exactly_the_points_that_the_kernels_do(kind):
    rng = np.random.default_rng(0)
    shape = (400, 6)
    curves = LightCurves(
        rng.choice([1.0, 2, 3, 4, 5, 1e19, np.nan], shape),
        **{kind: rng.choice([17, 18, 49.9, 50, -99, 1e200, np.nan, np.inf], shape)},
        error=rng.choice([0.1, 9.89, 9.9, 0, -1, np.inf, *[np.nan] * 6], shape),
        band=rng.integers(0, 2, shape),
    )
    kept = curves.where(curves.usable(), count=True)
    np.testing.assert_array_equal(np.diff(kept.offsets), lcaccel.fit(curves)["n_points"])
    np.testing.assert_array_equal(lcaccel.fit(kept)["n_points"], lcaccel.fit(curves)["n_points"])
    np.testing.assert_array_equal(lcaccel.fit(kept)["n_dropped"], lcaccel.fit(curves)["n_dropped"])


# Valid rows, then the first time, value and error. Where the reader calibrates, the last two are
# the file's own after that calibration.
FORCED = 10 ** (-0.4 * (26.3699 - 23.9))
REAL = {
    "ogle3_catalogue.dat": (640, 2127.52182, 16.318, 0.012),
    "ogle_five_column_phot.dat": (640, 2452127.52182, 16.318, 0.012),
    "lc_111.23746.772.?.mjd": (597, 49066.593461, -5.605, 0.027),
    "kmt_I_5col.pysis": (37, 8172.56129, 19.9568, 0.143222),
    "kmt_I_8col.pysis": (703, 8172.56415, 19.6155, 0.130142),
    "kmt_V_6col.pysis": (59, 8181.58806, 62.6736, 185.2087),
    "ipac_mag.tbl": (12, 2454656.206556, 14.59, 0.023),
    "ipac_moa_diff_flux.tbl": (1250, 2451647.138264, -439.43, 285.33),
    "moa_flux_commented.dat": (3147, 6324.14365, 9415.4902, 603.9159),
    "gaia_alerts_untrusted.csv": (109, 2457106.99663, 17.38, None),
    "gaia_epoch.ecsv": (62, 1820.85824451, 88.4427, 4.666398),
    "asassn_V.dat": (83, 2457103.15001, 14.446, 0.03127),
    "asassn_skypatrol.csv": (2719, 2456590.00725, 13.702, 0.029),
    "aavso_download.txt": (355, 2458829.82906, 14.178, 0.028),
    "bhtom.csv": (481, 51584.2312, 15.335, 0.217),
    "eros2_lm0010k10131.time": (555, 294.91026, 18.949, 0.192),
    "crts_delta_scuti_1007116039942.csv": (345, 53705.1022287, 15.92396, 0.06648892),
    "ogle2_LMC_SC2_10.fits": (537, 2450455.71583, 14.429, 0.003),
    "kplr011442793-2009350155506_llc.fits": (4134, 260.244605172, 39928.74, 6.680393),
    "ztf_irsa_lc_dr19.csv": (1358, 2458269.9783681, 18.35669, 0.03312749),
    "ztf_DR5_field_example.parquet": (27804, 59193.1679688, 19.97716, 0.176094),
    "ztf_forcedphotometry_*.txt": (48, 2459250.86909, 12.68555 * FORCED, 29.68167 * FORCED),
    "ztf_alert_739260766315010006.avro": (23, 2458464.74337, 16.63159, 0.015825),
    "ztf_fink_alerts_tde.parquet": (57, 2459048.91353, 17.12859, 0.0172423),
    "hats_nested_SYNTHETIC_Npix44.parquet": (5502, 58702.504576, 16.3385, None),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(data_dir, name):
    rows, time, value, error = REAL[name]
    curves = lcaccel.read(data_dir / "formats" / name, flux=2 if name.startswith("moa") else None)
    if band := {"gaia_epoch.ecsv": "G", "eros2_lm0010k10131.time": "R"}.get(name):
        curves = curves.where(curves.band_names[curves.band] == band)
    assert len(curves.time) == rows
    assert float(curves.time[0]) == pytest.approx(time, abs=1e-5)
    assert curves.value[0] == pytest.approx(value, rel=1e-5)
    assert curves.error is None if error is None else curves.error[0] == pytest.approx(error, 1e-5)
