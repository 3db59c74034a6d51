import json
import zipfile
from dataclasses import asdict, replace
from pathlib import Path

import lcaccel.trails
import numpy as np
import pytest
import torch
from lcaccel import InputError
from lcaccel.cli import main
from lcaccel.trails import detect, model, networks
from lcaccel.trails.track import Track
from lcaccel.trails.train import Schedule, run, train

SHIPPED = Path(lcaccel.trails.__file__).with_name("weights") / "slim.pt"
TINY = Schedule(rounds=2, patches=3, steps=4, batch=8)


def judged(loaded, count):
    strips = np.random.default_rng(0).random((count, *loaded.shape), np.float32)
    return loaded(strips, Track(angle=0, fwhm=4.0), np.ones(count))


def test_the_papers_networks_have_the_papers_sizes():
    paper = networks.build("thomas18")
    sizes = [sum(p.numel() for p in part.parameters()) for part in (paper.core, paper.classifier)]
    assert sizes == [3_296_289, 834]


def test_the_papers_networks_train_and_export(tmp_path):
    path = str(tmp_path / "paper.pt")
    sizes = ["--rounds=1", "--patches=1", "--steps=1", "--batch=1", "--calibration=0"]
    assert main(["train", "trails", "-o", path, "--preset", "thomas18", *sizes]) == 0
    excess, odds = judged(model.load_model(path), 1)
    assert excess.shape == (1, 256, 256)
    assert np.isfinite(odds).all()


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def interrupt(line):
        raise KeyboardInterrupt

    whole, resumed, lines = tmp_path / "whole.pt", tmp_path / "resumed.pt", []
    train(whole, TINY, calibration=0, threads=1)
    with pytest.raises(KeyboardInterrupt):
        train(resumed, TINY, threads=1, report=interrupt)
    assert not resumed.exists()
    train(resumed, TINY, calibration=0, threads=1, report=lines.append)
    assert lines[0].startswith("round 2 of 2")
    one, other = (judged(model.load_model(path), 2) for path in (whole, resumed))
    assert np.array_equal(one[1], other[1])
    with pytest.raises(InputError, match="other settings"):
        train(resumed, Schedule(seed=1))


def test_the_threshold_follows_the_tail_of_the_false_alarms():
    odds = np.random.default_rng(0).exponential(0.7, (200, 300))
    assert np.mean([run.edge(row, 0.5) for row in odds]) == pytest.approx(
        0.7 * np.log(600), rel=0.05
    )
    assert run.edge(odds[0], 20) == np.sort(odds[0])[-21]
    assert run.edge(odds[0, :0], 0.5) == 0


def test_the_shipped_weights_are_the_networks_of_the_source(small_images):
    shipped, source = model.load_model(), networks.build("slim").eval()
    buffers = {name: value.clone() for name, value in source.named_buffers() if "core" not in name}
    source.load_state_dict(shipped.network.state_dict())
    for name, value in buffers.items():
        assert torch.allclose(source.get_buffer(name), value, atol=1e-6)
    strips = (small_images.variable[:480, :256].reshape(20, 24, 256) - 100) / np.float32(13)
    strips[0, :, :50] = np.nan
    inputs = strips, Track(angle=0, fwhm=3.0, length=120.0), np.tile([1.0, -1.0], 10)
    for one, other in zip(shipped(*inputs), replace(shipped, network=source)(*inputs), strict=True):
        assert one == pytest.approx(other, rel=1e-3, abs=1e-3)


def test_a_model_of_format_1_still_finds_bursts_and_now_dips(small_images):
    released = Path(__file__).with_name("format-1.pt")
    assert model.load_model(released).format == 1
    results, usual = detect(small_images.variable, model=released), detect(small_images.variable)
    assert sorted(results["kind"]) == ["burst", "dip"]
    assert np.sort(results["x"]) == pytest.approx(np.sort(usual["x"]), abs=1)


def test_the_shipped_file_records_the_default_run_and_names_no_source_file():
    with zipfile.ZipFile(SHIPPED) as archive:
        recorded = json.loads(archive.read("archive/extra/lcaccel.json"))
        assert asdict(Schedule(bfloat16=True)).items() <= recorded.items()
        assert recorded["format"] == model.FORMAT
        assert not any(b"networks.py" in archive.read(name) for name in archive.namelist())


def rewritten(path, **changes):
    with zipfile.ZipFile(SHIPPED) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("lcaccel.json"):
                content = json.dumps({**json.loads(content), **changes})
            target.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3}, "upgrade"),
        ({"shape": [10**6, 10**6]}, "damaged"),
        ({"offset": []}, "damaged"),
    ],
)
def test_a_wrong_description_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        model.load_model(rewritten(tmp_path / "m.pt", **changes))


def test_damaged_and_huge_files_are_refused(image, tmp_path):
    content, path = SHIPPED.read_bytes(), tmp_path / "m.pt"
    for damaged in (b"", content[:100_000], content[:500_000] + b"12345678" + content[500_008:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            detect(image, model=path)
    with open(path, "wb") as file:
        file.truncate(model.MAX_MODEL_BYTES + 1)
    with pytest.raises(InputError, match="limit"):
        detect(image, model=path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu(image):
    cpu, cuda = (detect(image, device=device) for device in ("cpu", "cuda"))
    for name in ("x", "y", "probability"):
        assert cuda[name] == pytest.approx(cpu[name], rel=0.01)


def test_evaluate_prints_efficiencies_and_draws_maps(tmp_path, capsys):
    sizes = ["--trials=2", "--empty=3", "--map-size=2", "--map-trials=1"]
    assert main(["evaluate", "trails", *sizes, "--maps", str(tmp_path / "maps.png")]) == 0
    lines = capsys.readouterr().out
    assert "mag 14, 25 ms, -2.5         2 of 2 found" in lines
    assert "0 of 3 burst-free" in lines
    assert (tmp_path / "maps.png").read_bytes().startswith(b"\x89PNG")
