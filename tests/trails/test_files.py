import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from lcaccel import InputError, Results, read
from lcaccel.cli import main
from lcaccel.trails import detect, extract
from lcaccel.trails.demo import BURSTS, write_demo_image
from lcaccel.trails.simulate import simulate
from PIL import Image


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz", "a.fits.bz2", "a.fits.fz"])
def test_plain_and_compressed_files(scene, image, tmp_path, name):
    plane = (fits.CompImageHDU if name.endswith("fz") else fits.ImageHDU)(image.astype(np.int32))
    primary = fits.PrimaryHDU(header=fits.Header({"TRAILSPD": scene.speed}))
    fits.HDUList([primary, plane]).writeto(tmp_path / name)
    (row,), (usual,) = detect(tmp_path), detect(image)
    assert (row["file"], row["extension"]) == (str(tmp_path / name), 1)
    assert (row["x"], row["y"]) == pytest.approx((usual["x"], usual["y"]), abs=1e-3)
    assert row["duration"] == pytest.approx(0.3, rel=0.1)


def test_every_science_extension_is_searched(image, tmp_path):
    planes = [
        fits.PrimaryHDU(image),
        fits.ImageHDU(image + 81, name="VARIANCE"),
        fits.BinTableHDU.from_columns([fits.Column("a", "D", array=[1.0])]),
        fits.ImageHDU(np.ones((9, 9)), name="PSF"),
        fits.ImageHDU(image.T, name="SCI"),
    ]
    fits.HDUList(planes).writeto(tmp_path / "a.fits")
    results = detect(tmp_path / "a.fits")
    assert results["extension"].tolist() == [0, 4]
    assert results["x"] == pytest.approx(results["y"][::-1], abs=0.5)


def test_blank_pixels_of_unsigned_images_are_masked(image, tmp_path):
    pixels = image.clip(0, 60_000).astype(np.uint16)
    pixels[280:320, 170:230] = np.where(
        image[280:320, 170:230] > 700, 65535, pixels[280:320, 170:230]
    )
    fits.PrimaryHDU(pixels, fits.Header({"BLANK": 32767})).writeto(tmp_path / "a.fits")
    assert len(detect(tmp_path / "a.fits")) == 0


@pytest.mark.parametrize("kept", [0, 100, 3000, 500_000, 1_054_200, 1_500_000])
def test_a_truncated_file_is_refused(image, tmp_path, kept):
    path = tmp_path / "a.fits"
    fits.HDUList([fits.PrimaryHDU(image), fits.ImageHDU(image)]).writeto(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        detect(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    header = fits.PrimaryHDU(np.zeros((2, 2), np.uint8)).header
    header.update(NAXIS1=17_280, NAXIS2=17_280)
    with open(tmp_path / "a.fits", "wb") as file:
        file.write(header.tostring().encode())
        file.truncate(2880 + 17_280**2)
    with pytest.raises(InputError, match="limits"):
        detect(tmp_path / "a.fits")


def test_bad_files_are_listed_and_the_others_still_run(image, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.fits").write_text("not FITS")
    fits.writeto("dark.fits", np.random.default_rng(0).normal(size=(200, 200)))
    fits.writeto("good.fits", image)
    names = ["bad.fits", "dark.fits", "good.fits"]
    assert main(["trails", *names, "-o", "bursts.csv"]) == 1
    messages = capsys.readouterr().err
    assert "bad.fits is damaged" in messages
    assert "dark.fits: found no star trails" in messages
    assert "good.fits: trails at 30.0 degrees" in messages
    assert Results.read("bursts.csv")["file"].tolist() == ["good.fits"]
    with pytest.warns(UserWarning, match="damaged|no star trails") as notes:
        assert detect(names)["file"].tolist() == ["good.fits"]
    assert len(notes) == 2


def test_the_demo_through_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo_image("demo.fits")
    assert main(["trails", "demo.fits", "-o", "b.ecsv", "--excess", "e", "--pictures", "p"]) == 0
    results = Results.read("b.ecsv")
    assert np.sort(results["time"]) == pytest.approx(sorted(b.time for b in BURSTS), abs=0.1)
    assert fits.getdata("e/demo.fits.excess.fits").sum() == pytest.approx(
        results["excess_flux"].sum(), rel=1e-3
    )
    assert len(list((tmp_path / "p").glob("*.png"))) == len(BURSTS)


def test_a_rerun_removes_its_old_pictures_and_no_others(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fits.writeto("a.fits", image)
    assert main(["trails", "a.fits", "--pictures", "p"]) == 0
    (tmp_path / "p/a.fits.1.png").rename("p/a.fits.2.png")
    (tmp_path / "p/a.fits.3.png").write_text("the user's own")
    assert main(["trails", "a.fits", "--pictures", "p"]) == 0
    assert sorted(p.name for p in (tmp_path / "p").iterdir()) == ["a.fits.1.png", "a.fits.3.png"]


@pytest.mark.parametrize(
    ("name", "good", "bad", "cards"),
    [
        ("MSK", 0, 1, {}),
        ("CCD1.DQ", 0, 4, {}),
        ("WGT", 2, 0, {}),
        ("MASK", 32, 33, {"MP_BAD": 0, "HIERARCH MP_DETECTED": 5}),
    ],
)
def test_mask_planes_are_applied_to_their_own_image(image, tmp_path, name, good, bad, cards):
    flags = np.full((2, *image.shape), good, np.int16)
    flags[0, 280:320, 170:230] = bad
    planes = [fits.PrimaryHDU()]
    for plane in flags:
        planes += [fits.ImageHDU(image), fits.ImageHDU(plane, fits.Header(cards), name=name)]
    fits.HDUList([*planes, fits.ImageHDU(image, name="RMS")]).writeto(tmp_path / "a.fits")
    assert detect(tmp_path / "a.fits")["extension"].tolist() == [3]


def test_a_mask_that_flags_nearly_everything_is_refused(image, tmp_path):
    mask = fits.ImageHDU(np.ones(image.shape, np.uint8), name="MASK")
    fits.HDUList([fits.PrimaryHDU(image), mask]).writeto(tmp_path / "constant.fits")
    assert len(detect(tmp_path / "constant.fits")) == 1
    mask.data[:51] = 0
    fits.HDUList([fits.PrimaryHDU(image), mask]).writeto(tmp_path / "a.fits")
    with pytest.raises(InputError, match="MASK marks 90%"):
        detect(tmp_path / "a.fits")


@pytest.mark.parametrize("name", ["colour.png", "colour.tif", "grey.png", "grey.TIFF"])
def test_pictures_are_read_and_previews_passed_over(image, tmp_path, name):
    colours = (image[..., None] - 500) * np.array([0.1, 0.15, 0.05])
    colour = name.startswith("colour")
    pixels = colours.clip(0, 255).astype(np.uint8) if colour else image.astype(np.uint16)
    Image.fromarray(pixels).save(tmp_path / name)
    (row,), (usual,) = detect(tmp_path), detect(image)
    assert (row["x"], row["y"]) == pytest.approx((usual["x"], usual["y"]), abs=0.5)
    fits.writeto(tmp_path / "a.fits", image)
    assert detect(tmp_path)["file"].tolist() == [str(tmp_path / "a.fits")]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        detect(tmp_path / name)


@pytest.mark.parametrize(
    ("cards", "second"),
    [
        ({"DATE-OBS": "2024-05-01T03:00:40"}, 43),
        ({"DATE-OBS": "2024-05-01", "TIME-OBS": "03:00:40"}, 43),
        ({"MJD-BEG": 60431.125 + 40 / 86_400, "TIMESYS": "TAI"}, 6),
        ({"DATE-OBS": "2024-05-01"}, None),
    ],
)
def test_the_header_gives_utc_and_the_hosts_place_on_the_sky(small_images, tmp_path, cards, second):
    sky = WCS(naxis=2)
    sky.wcs.ctype, sky.wcs.crval = ["RA---TAN", "DEC--TAN"], [150, -30]
    sky.wcs.cdelt = [-1 / 3600, 1 / 3600]
    header = fits.Header({"XPOSURE": 10, "TRAILDIR": "-x", **cards}) + sky.to_header()
    fits.writeto(tmp_path / "a.fits", small_images.variable, header)
    results = detect(tmp_path / "a.fits")
    (burst,) = results[results["kind"] == "burst"]
    host = small_images.host_path(0, np.array([5.0]))[0]
    expected = np.array(sky.pixel_to_world_values(host.real, host.imag))
    assert (burst["ra"], burst["dec"]) == pytest.approx(expected, abs=1 / 3600)
    assert burst["utc"][:17] == ("2024-05-01T03:00:" if second else "")
    assert float(burst["utc"][17:-1] or 0) == pytest.approx(second or 0, abs=0.1)


def test_a_mosaic_keeps_its_turned_ccd_and_records_its_empty_one(
    small_images, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    upright = simulate(replace(small_images.scene, angle=90), seed=2).variable
    dark = np.random.default_rng(0).normal(size=(200, 200))
    planes = map(fits.ImageHDU, (small_images.variable, upright, dark))
    fits.HDUList([fits.PrimaryHDU(), *planes]).writeto("a.fits")
    words = [
        "trails",
        "a.fits",
        "--exposure=10",
        "--direction=-x",
        "-o",
        "b.csv",
        "--tracks",
        "t.csv",
    ]
    assert main(words) == main(words) == 1
    results, tracks = Results.read("b.csv"), Results.read("t.csv")
    assert results["extension"].tolist() == [1, 1, 2, 2]
    assert np.isnan(results["time"]).tolist() == [False, False, True, True]
    assert results.meta["not_searched"] == "a.fits[3]"
    assert tracks["searchable"].tolist() == [True, True, False]
    assert tracks["length"] == pytest.approx([120, 120, np.nan], abs=1, nan_ok=True)


def test_the_commands_light_curves_are_those_of_extract(small_images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fits.writeto("a.fits", small_images.variable)
    assert main(["trails", "a.fits", "--curves", "c", "-o", "b.csv"]) == 1
    assert len(Results.read("b.csv")) == 2
    for _ in range(2):
        assert main(["trails", "a.fits", "--curves", "c", "--exposure", "10"]) == 0
    written, expected = read("c"), extract("a.fits", exposure=10)
    assert sorted(np.diff(written.offsets)) == sorted(np.diff(expected.offsets))
    assert np.sort(written.value) == pytest.approx(np.sort(expected.value))
    assert np.sort(written.error) == pytest.approx(np.sort(expected.error))


@pytest.mark.parametrize(
    "words",
    [
        ["simulate", "trails", "--size", "64", "64", "--bursts", "0", "-o", "own.fits"],
        ["trails", "a.fits", "-o", "own.fits"],
        ["trails", "a.fits", "--tracks", "own.fits"],
        [
            "evaluate",
            "trails",
            "--trials=0",
            "--empty=0",
            "--map-size=2",
            "--map-trials=1",
            "--maps",
            "own.png",
        ],
        [
            "train",
            "trails",
            "--rounds=1",
            "--patches=1",
            "--steps=1",
            "--calibration=0",
            "-o",
            "own.pt",
        ],
    ],
    ids=" ".join,
)
def test_a_command_replaces_only_its_own_output(image, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    fits.writeto("a.fits", image)
    (tmp_path / words[-1]).write_text("the user's own")
    assert main(words) == 1
    assert (tmp_path / words[-1]).read_text() == "the user's own"
    assert main([*words, "--overwrite"]) == main(words) == 0


def test_no_output_overwrites_an_input(image, tmp_path):
    path = tmp_path / "a.fits"
    fits.writeto(path, image)
    assert main(["trails", str(path), "-o", str(path)]) == 1
    with pytest.raises(InputError, match="also an input"):
        detect(path, excess=path)
    assert np.array_equal(fits.getdata(path), image)


def without(module, code):
    script = f"import sys; sys.modules[{module!r}] = None\n{code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_a_missing_torch_names_the_extra():
    done = without("torch", "from lcaccel.cli import main; sys.exit(main(['trails', 'a.fits']))")
    assert done.returncode == 1
    assert "'torch' extra" in done.stderr
    assert "Traceback" not in done.stderr


def test_detection_is_quiet_and_needs_no_simulator(image, tmp_path):
    fits.writeto(tmp_path / "a.fits", image)
    code = "import warnings, lcaccel; warnings.simplefilter('always')\n"
    done = without("galsim", code + f"print(len(lcaccel.trails.detect({str(tmp_path)!r})))")
    assert (done.stdout, done.stderr) == ("1\n", "")
