import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits
from lcaccel import InputError, Results
from lcaccel.cli import main
from lcaccel.trails import detect
from lcaccel.trails.demo import BURSTS, write_demo_image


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
