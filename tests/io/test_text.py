"""Text files as surveys serve them, and as people save them."""

import lcaccel
import numpy as np
import pytest
from lcaccel import InputError
from lcaccel.io.files import stream, text

from tests.io.points import points

ROWS = [("", 2127.5, 16.25, 0.125), ("", 2130.5, 16.5, 0.25)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="star.csv", **keywords):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return lcaccel.read(tmp_path / name, **keywords)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "2127.5 16.25 0.125\n2130.5 16.5 0.25\n",
        "  2127.5   16.25  0.125  \r\n\r\n  2130.5   16.5   0.25",
        "2127.5\t16.25\t0.125\r2130.5\t16.5\t0.25\r",
        "2127.5\t\t16.25\t0.125\n2130.5\t16.5\t\t0.25\n",
        "\ufeff2127.5 16.25 0.125 4.7 491\n2130.5 16.5 0.25 5.4 582\n",
        "2127,5 16,25 0,125\n2130,5 16,5 0,25\n",
        "2127.5, 16.25, 0.125\n2130.5, 16.5, 0.25\n",
        "2127,5;16,25;0,125;\n2130,5;16,5;0,25;\n",
        "OGLE star 17\n2127.5 16.25 0.125\n2130.5 16.5 0.25\n",
        "# time vs mag\n2127.5 16.25 0.125 # cloudy\n# moon\n2130.5 16.5 0.25\n# chi2 = 2\n",
        "time,mag,mag_err\n2127.5,16.25,0.125\n2130.5,16.5,0.25\n",
        "\ufeffMAG_ERR,Magnitude,HJD\r\n0.125,16.25,2127.5\r\n \r\n,,\r\n0.25,16.5,2130.5\r\n",
        "sep=;\nStar 17;;\nRA;12,5;\n\ntime;mag;err\n2127,5;16,25;0,125\n2130,5;16,5;0,25\n",
        '"time","mag","error"\n"2127,5","16,25","0,125"\n"2130,5","16,5","0,25"\n',
        "time, mag, error\nd, mag, mag\n2127.5, 16.25, 0.125\n2130.5, 16.5, 0.25\n",
        "time,mag,error\n2127.5,16.25,0.125,\n2130.5,16.5,0.25,\n",
        "| t | mag | err |\n|---|---|---|\n| 2127.5 | 16.25 | 0.125 |\n| 2130.5 | 16.5 | 0.25 |",
        "# HJD - 2450000 (days)  mag (I)  err\n2127.5 16.25 0.125\n2130.5 16.5 0.25\n",
        "# HJD I sigma_I\n2127.5 16.25 0.125\n2130.5 16.5 0.25\n",
        'time mag error note\n2127.5 16.25 0.125 "thin cloud"\n 2130.5  16.5 0.25 ""\n',
        'time,mag,error,note\n2127.5,16.25,0.125,"two\nlines"\n2130.5,16.5,0.25,\n',
        "time,mag,error\n2.1275e3,16.25,.125\n2129,NA,\n2129,>17,1\n#2129,1,1\n2130.5,16.5,0.25\n",
        "n,time,mag,error\n1,2127.5,16.25,0.125\n2,2130.5,16.5,0.25\nTotal,4258,32.75,0.375\n",
        'note,time,mag,error\n"2\nlines",2127.5,16.25,0.125\n,2130.5,16.5,0.25\n',
        "time [h],mag,error\n51060,16.25,0.125\n51132,16.5,0.25\n",
        b"time,mag,error,observer\n2127.5,16.25,0.125,Andr\xe9\n2130.5,16.5,0.25,\n",
    ],
)
def test_the_way_a_file_is_written_changes_nothing(read, content):
    curves = read(content)
    assert (points(curves), curves.is_mag) == ({"star": ROWS}, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("6324.1 9415.4 603.9\n6324.2 8557.8 750.5\n", r"9415.4 and 603.9.*--flux 2"),
        ("1.0 0.98 0.01\n2.0 1.02 0.01\n", "--flux 2"),
        ("16.2 2127.5 0.1\n16.3 2128.5 0.1\n", "not in OGLE's layout"),
        ("2127.5 16.2 0.1 7\n", "it has 4 columns"),
        ("# HJD counts err\n2127.5 16.2 0.1\n", "no column of magnitudes or fluxes"),
        ("a,b,c\n2127.5,16.2,0.1\n", "the columns are 'a', 'b', 'c'"),
        ("time,mag,err\n2127,5,16,2,0,1\n", "names 3 columns.*has 6"),
        ("time;mag\n1,5;16,2\n" + "2,5;16,2\n" * 40 + "3.500;16,2\n", "'3.500'.*decimal commas"),
        ('time,flux\n1.5,"1,234.5"\n', "'1,234.5', which is not a number"),
        ("time,flux\n1,(1.5)\n", r"'\(1.5\)', which is not a number"),
        ("time,flux\n1,\N{FULLWIDTH DIGIT ONE}\n", "which is not a number"),
        ("time,mag\n01/02/2024,16.2\n", "'01/02/2024', which is not a number"),
        ("time,mag,err\n1,16.2,0.1\n2,16.2\n", "Expected 3 columns, got 2: 2,16.2"),
        ("time,mag\n1700000000,16.2\n", "too large to be days"),
        ("id,time,mag\n1.00712E+12,1,16.2\n", "has lost digits"),
        ("id,time,mag\na,1,16.2\n,2,16.2\n", "'id' is missing in 1 rows"),
        ("time,mag\n1,16\n".encode("utf-16"), "not UTF-8"),
        ("", "no rows of numbers"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=rf"star\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize("pattern", ["(", "a (", "1", "t ", "1e"])
def test_a_huge_line_of_junk_is_refused_and_does_not_hang(read, pattern):
    with pytest.raises(InputError):
        read("time " + pattern * 50_000 + "x\n1 2\n")


def test_headerless_columns_are_named_by_number(read):
    assert points(read("1 -5 2\n2 900 3\n", flux=2))["star"] == [("", 1, -5, 2), ("", 2, 900, 3)]
    curves = read("a V 0.5 17 3\nb I 0.5 18 4\n", id=1, band=2, error=3, mag=4, time=5)
    assert points(curves) == {"a": [("V", 3, 17, 0.5)], "b": [("I", 4, 18, 0.5)]}


def test_kmtnets_delta_flux_is_negated_when_named_too(read):
    assert read(*LAYOUTS["i.pysis"][:1], flux="Delta_flux").value.tolist() == [60, -900]
    assert read("t,delta_flux\n1,5\n", flux="delta_flux").value.tolist() == [5]


def test_a_header_alone_is_a_curve_without_points(read):
    assert points(read("time,mag\n")) == {"star": []}


@pytest.mark.parametrize(
    "ids", [["007", "7"], [2**63 - 1, 2**63 - 2], [2**64 - 1, 1], ["NA", "nan"], ["#1", "1.10"]]
)
def test_ids_keep_every_character(read, ids):
    assert read("id,t,mag\n" + "".join(f"{name},1,17\n" for name in ids)).ids.tolist() == ids


def test_small_files_are_parsed_together_and_a_bad_one_is_named(tmp_path):
    for i in range(9):
        rows = [f"{row} {10 + i} 0.5\n" + "\n" * (i == 4) for row in range(i + 1)]
        (tmp_path / f"{i}.dat").write_text("".join(rows))
    expected = {str(i): [("", row, 10 + i, 0.5) for row in range(i + 1)] for i in range(9)}
    assert points(lcaccel.read(tmp_path)) == expected
    (tmp_path / "5.dat").write_text("1 900 30\n")
    with pytest.raises(InputError, match=r"5\.dat: .*--flux"):
        lcaccel.read(tmp_path)


def test_a_large_file_is_read_in_blocks(read, monkeypatch):
    content = "id,t,mag,note\n" + "".join(f'{i % 3 or "x"},{i},17,"a\nb"\n' for i in range(40))
    whole = points(read(content))
    monkeypatch.setattr(text, "BLOCK_BYTES", 50)
    monkeypatch.setattr(stream, "SMALL_FILE", 50)
    assert points(read(content)) == whole
    assert [len(rows) for rows in whole.values()] == [14, 13, 13]


LAYOUTS = {
    "lc_1.2.3.B.mjd": (
        "#Field Tile Seq Filter mean_Mag\n#1 2 3 B -5.5\n#MJD Mag Err\n1 -5.5 0.5\n2 -99 -99\n",
        {"1.2.3": [("B", 1, -5.5, 0.5)]},
    ),
    "lm1.time": (
        "# star: erosid MagR ErrMR\n#  lm1 18.7 0.2\n#\n# date MagR ErMagR MagB ErMagB\n"
        " 1 99.999 9.999 19 0.5 \n 2 18 0.25 99.999 9.999 \n",
        {"lm1": [("R", 2, 18, 0.25), ("B", 1, 19, 0.5)]},
    ),
    "v.pysis": (
        "# HJD \\Delta_flux flux_err fwhm sky secz\n1 -60 9 5 900 1\n2 ___ nan 5 900 1\n",
        {"v": [("", 1, 60, 9)]},
    ),
    "bare.pysis": ("1 -60 9 5 900 1\n", {"bare": [("", 1, 60, 9)]}),
    "i.pysis": (
        "# HJD \\Delta_flux flux_err mag mag_err\n1 -60 9 19 0.5\n2 900 9 nan nan\n",
        {"i": [("", 1, 19, 0.5)]},
    ),
    "gaia.csv": (
        "Gaia23aaa\n#Date,JD(TCB),averagemag\n2014-09-10 20:16:56,1.5,untrusted\n"
        "2014-10-14 13:20:55,2.5,null\n2015-03-25 11:55:09,3.5,17\n\n",
        {"gaia": [("", 3.5, 17, None)]},
    ),
    "asassn.csv": (
        "HJD,UT Date,mag,mag_err,flux(mJy),flux_err,Filter\n1,2013-10-24.5,99.990,99.990,9,9,V\n"
        "2,2013-10-25.5,>15.2,99.990,1,1,V\n3,2013-10-26.5,13.5,0.5,12,1,g\n",
        {"asassn": [("g", 3, 13.5, 0.5)]},
    ),
    "aavso.txt": (
        "JD,Magnitude,Uncertainty,Band,HJD,Star Name\n1,<14,,Vis.,,R Cr\n2,9,,Vis.,,R Cr\n",
        {"R Cr": [("Vis.", 2, 9, pytest.approx(np.nan, nan_ok=True))]},
    ),
    "crts.csv": ("MasterID,ID,Mag,Magerr,Flux,MJD\n5,1,15,1,9,1\n", {5: [("", 1, 15, 1)]}),
    "irsa.csv": (
        ",oid,hjd,mjd,mag,magerr,catflags,filtercode\n0,5,9,1,18,1,0,zg\n1,5,9,2,18,1,32768,zg\n",
        {5: [("zg", 9, 18, 1)]},
    ),
    "forced.txt": (
        "# Requested JD start = 1 days\n index, field, filter, zpdiff, jd, forcediffimflux, "
        "forcediffimfluxunc, procstatus\n#\n 0 5 ZTF_g 23.9 1.0 -8 2 0\n"
        " 1 6 ZTF_g 26.4 2.0 80 20 0\n"
        " 2 5 ZTF_g 26.4 3.0 9 2 56,57\n 3 5 ZTF_g 26.4 4.0 null null 0\n# END\n",
        {"forced": [("ZTF_g 5", 1, -8, 2), ("ZTF_g 6", 2, pytest.approx(8), pytest.approx(2))]},
    ),
    "epochs.csv": (
        "source_id,g_transit_time,g_transit_flux,g_transit_flux_error\n"
        '4,"(1, 2)","(8, NaN)","(1, 1)"',
        {4: [("G", 1, 8, 1)]},
    ),
    "epochs.ecsv": (
        "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n"
        "# - {name: source_id, datatype: int64}\n"
        + "".join(
            f"# - {{name: {name}, datatype: string, subtype: '{kind}[null]'}}\n"
            for name, kind in [
                *(
                    (n, "float64")
                    for n in ("g_transit_time", "g_transit_flux", "bp_obs_time", "bp_flux")
                ),
                ("photometry_flag_bp_reject", "bool"),
            ]
        )
        + "source_id,g_transit_time,g_transit_flux,bp_obs_time,bp_flux,photometry_flag_bp_reject\n"
        '4,"[1,2]","[8,NaN]","[3,4]","[5,6]","[""True"",""False""]"\n',
        {4: [("G", 1, 8, None), ("BP", 4, 6, None)]},
    ),
    "ipac.tbl": (
        '\\STAR_ID = "a"\n|  HJD| Relative_Flux| Relative_Flux_Uncertainty|\n'
        "| real|          real|                      real|\n"
        "   1.5           -4.0                        2.0\n",
        {"ipac": [("", 1.5, -4, 2)]},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_surveys_layouts(read, name):
    content, expected = LAYOUTS[name]
    assert points(read(content, name)) == expected
