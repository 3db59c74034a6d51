"""Objects that are spread over files, and files that are damaged, doubled or oddly named."""

import gzip
import os
from pathlib import Path

import lcaccel
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from lcaccel import InputError, Results
from lcaccel.io.files import stream, text
from lcaccel.io.files.reading import read_table

from tests.io.routes import as_flux, assert_event, command, field, from_files, star


def put(name, table):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        with open(name, "wb") as file:
            table.to_parquet(file, index=False)
    elif name.endswith(".fits"):
        Table.from_pandas(table).write(name)
    else:
        table.to_csv(
            name,
            index=False,
            header=name.endswith(".csv"),
            sep=" " if name.endswith(".dat") else ",",
        )


def put_halves(first, second, table, offset=1.0):
    put(first, table[::2])
    put(second, table[1::2].assign(mag=table["mag"][1::2] + offset))


@pytest.mark.parametrize(
    ("names", "join", "name"),
    [("e/OGLE.dat e/MOA.dat", "folder", "e"), ("e/x_W149.dat e/x_Z087.dat", "prefix", "x")],
)
def test_a_file_for_each_site(file_route, names, join, name):
    put_halves(*names.split(), star())
    results = from_files(file_route, "e", join=join)
    assert_event(results)
    assert results["id"].tolist() == [name]


def test_joined_sites_may_shorten_their_dates(file_route):
    table = star()
    put("e/a.dat", table[::2].assign(mjd=table["mjd"] + 2400000))
    put("e/b.dat", table[1::2].assign(mjd=table["mjd"] - 50000))
    assert_event(from_files(file_route, "e", join="folder"))
    put("e/b.dat", table[1::2])  # Half a day out, or not?
    with pytest.raises(InputError, match="different origins"):
        from_files(file_route, "e", join="folder")


@pytest.mark.parametrize(
    "names",
    ["d/g.csv d/r.csv", "d/band=g/a.csv d/band=r/b.csv", "d/band=g/a.parquet d/band=r/a.parquet"],
)
def test_paths_give_bands_to_files_that_have_ids(file_route, names):
    put_halves(*names.split(), field())
    assert_event(from_files(file_route, "d"), objects=3)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_on_other_zero_points_are_refused(file_route, suffix):
    put_halves(f"d/north.{suffix}", f"d/south.{suffix}", field())
    with pytest.raises(InputError, match=r"from one file or table to another.*--join folder"):
        from_files(file_route, "d")
    assert_event(from_files(file_route, "d", join="folder"), objects=3)


def test_magnitudes_and_difference_fluxes_do_not_share_a_band(file_route):
    table = field().assign(band="I")
    halves = table[::2], as_flux(table[1::2], less=229)
    put("d/a.csv", halves[0])
    put("d/b.csv", halves[1])
    assert_event(from_files(file_route, "d"), objects=3)
    assert_event(lcaccel.classify(halves), objects=3)


def test_only_folders_below_the_given_path_are_partitions(file_route):
    for i in range(2):
        put(f"target=LMC/stars/s{i}.parquet", star(i == 0))
    for path in ("target=LMC", "target=LMC/stars", "target=LMC/*/*.parquet"):
        assert from_files(file_route, path)["id"].tolist() == ["s0", "s1"]


def test_files_whose_ids_number_their_rows(file_route):
    for i in range(4):
        put(f"d/s{i}.csv", star(i == 0).assign(id=np.arange(120)))
    with pytest.raises(InputError, match="--no-id"):
        from_files(file_route, "d")
    assert_event(from_files(file_route, "d", id=False), objects=4)


def test_a_file_for_each_night_is_fine(file_route):
    table = field(ids=(1, 2, 3)).assign(mjd=np.tile(star()["mjd"], 3))
    for night, (_, rows) in enumerate(table.groupby("mjd")):
        put(f"d/{night:03}.csv", rows)
    assert_event(from_files(file_route, "d"), objects=3)


def test_ids_written_as_floats(file_route):
    put("d/a.csv", star()[:60].assign(id=7))
    put("d/b.csv", star()[60:].assign(id=7.0))
    assert from_files(file_route, "d")["id"].tolist() == [7]


@pytest.mark.parametrize("copy", ["link", "parquet"])
def test_copies_of_a_file_count_once(file_route, copy):
    put("d/v1/a.csv", field())
    if copy == "link":
        Path("d/latest").symlink_to("v1")
    else:
        put("d/v1/a.parquet", field().astype({"mag": "f4", "mag_err": "f4"}))
    results = from_files(file_route, "d")
    assert_event(results, objects=3)
    assert results["n_dropped"].tolist() == [120] * 3


@pytest.mark.parametrize("quoted", [[99], [99, 200]])
@pytest.mark.parametrize("block", [1 << 24, 1000])
def test_an_unclosed_quote_is_refused_with_its_line(file_route, quoted, block, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    monkeypatch.setattr(stream, "SMALL_FILE", block)
    lines = field().assign(note="ok").to_csv(index=False).splitlines()
    for i in quoted:
        lines[i] = lines[i].replace("ok", '"thin')
    Path("a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="quote that opens on line 100"):
        from_files(file_route, "a.csv")


def test_a_truncated_ipac_file(file_route):
    Table.from_pandas(star()).write("a.tbl", format="ascii.ipac")
    Path("a.tbl").write_bytes(Path("a.tbl").read_bytes()[:-12])
    with pytest.raises(InputError, match="truncated"):
        from_files(file_route, "a.tbl")


def test_a_large_compressed_file_that_is_cut_short(file_route, monkeypatch):
    monkeypatch.setattr(stream, "SMALL_FILE", 100)
    Path("a.csv.gz").write_bytes(gzip.compress(pd.concat([field()] * 9).to_csv().encode())[:-99])
    with pytest.raises(InputError, match="cannot be read"):
        from_files(file_route, "a.csv.gz")


def statuses(results):
    return dict(zip(results["id"].tolist(), results["status"].tolist(), strict=True))


class TestAnObjectWithAFailedFileIsIncomplete:
    def test_by_its_path(self):
        put_halves("d/a_I.dat", "d/a_V.dat", star())
        put_halves("d/b_I.dat", "d/b_V.dat", star())
        Path("d/a_V.dat").write_text("junk")
        assert statuses(command("d", status=1)) == {"a": "incomplete", "b": "ok"}

    def test_by_the_ids_that_the_file_shows(self):
        put("d/a.csv", field()[::2])
        Path("d/b.csv").write_text(field()[1:120:2].to_csv(index=False) + "1,2\n")
        assert statuses(command("d", status=1)) == {101: "incomplete", 102: "ok", 103: "ok"}

    def test_if_files_share_objects(self):
        for i in range(3):
            put(f"d/{i}.parquet", field()[i::3])
        Path("d/1.parquet").write_text("junk")
        assert set(command("d", status=1)["status"]) == {"incomplete"}

    def test_but_not_if_they_do_not(self):
        for name, rows in field().groupby("object_id"):
            put(f"d/{name}.parquet", rows)
        Path("d/102.parquet").write_text("junk")
        assert statuses(command("d", status=1)) == {101: "ok", 103: "ok"}


def test_our_own_bug_is_not_a_damaged_file(file_route, monkeypatch):
    put("a.csv", star())
    monkeypatch.setattr(stream, "build", lambda *_, **__: [][0])
    with pytest.raises(IndexError):
        from_files(file_route, "a.csv")


def test_an_id_that_starts_with_a_hash_survives_ecsv():
    table = field(ids=("#1", "b", "#3"))[["object_id", "mjd", "mag", "mag_err"]]
    Table.from_pandas(table).write("a.ecsv")
    lcaccel.classify(lcaccel.read("a.ecsv")).write("results.ecsv")
    assert Results.read("results.ecsv")["id"].tolist() == ["#1", "b", "#3"]


def test_odd_names_do_no_harm(file_route, monkeypatch):
    folder = os.fsdecode(b"donn\xe9es")
    put(f"{folder}/night-2027-01-04T16:00.parquet", star())
    Path(folder, "lost+found").mkdir(mode=0)
    Path(folder, "settings.json").write_text("{}")
    assert_event(from_files(file_route, folder))
    monkeypatch.chdir(folder)
    assert_event(from_files(file_route, "night-2027-01-04T16:00.parquet"))


@pytest.mark.parametrize(("start", "cause"), [(b"PK\3\4", "spreadsheet"), (b"\x89HDF", "HDF5")])
def test_formats_that_are_not_read_are_named(file_route, start, cause):
    Path("a.bin").write_bytes(start + bytes(99))
    with pytest.raises(InputError, match=cause):
        from_files(file_route, "a.bin")


def test_small_fits_files_are_read_as_astropy_reads_them(monkeypatch):
    for i in range(4):
        table = Table.from_pandas(star(seed=i).assign(filter="Ic", n=np.int16(3)))
        table["mag_err"] = (table["mag_err"] * 1000).astype("f4")
        table["mag_err"].unit = "mmag"
        if i == 3:  # Scaled integers need decoding.
            table["mag"] = (table["mag"] * 1000).astype("u2")
            table["mag"].unit = "mmag"
        fits.HDUList([fits.PrimaryHDU(np.ones((9, 9))), fits.table_to_hdu(table)]).writeto(
            f"{i}.fits"
        )
    quick = lcaccel.read(".")
    monkeypatch.setattr(stream, "SMALL_FILE", 100)
    for name in ("time", "value", "error", "ids", "offsets", "band_names"):
        np.testing.assert_array_equal(getattr(quick, name), getattr(lcaccel.read("."), name))
    assert quick.error == pytest.approx(0.02)


def test_only_some_objects_are_kept():
    put("a.parquet", field().sort_values("mjd"))
    curves = lcaccel.read("a.parquet", ids=["101", 103, 5])
    assert (sorted(curves.ids), np.diff(curves.offsets).tolist()) == ([101, 103], [120, 120])


@pytest.mark.parametrize("top", ["", "# made by eye\n", "My labels,\n,\n", "sep=,\n", "\ufeff"])
@pytest.mark.parametrize("separator", ",;\t")
def test_any_table_is_read_as_light_curves_are(top, separator):
    content = f"{top}id,label\nstar A,microlensing\n\n007,1\n".replace(",", separator)
    Path("labels.csv").write_text(content)
    table = {name: column.tolist() for name, column in read_table("labels.csv").items()}
    assert table == {"id": ["star A", "007"], "label": ["microlensing", "1"]}


@pytest.mark.parametrize("name", ["a.parquet", "a.fits"])
def test_any_binary_table_is_read(name):
    put(name, pd.DataFrame({"id": [1, 2], "label": ["x", "y"]}))
    assert [own.tolist() for own in read_table(name).values()] == [[1, 2], ["x", "y"]]
