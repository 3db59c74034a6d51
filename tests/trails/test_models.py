import json
import zipfile
from pathlib import Path

import lcaccel.trails
import pytest
import torch
from lcaccel import InputError
from lcaccel.cli import main
from lcaccel.trails import detect, model, networks
from lcaccel.trails.train import Schedule, train

SHIPPED = Path(lcaccel.trails.__file__).with_name("weights") / "slim.pt"
TINY = Schedule(rounds=2, patches=3, steps=4, batch=8)


def test_the_papers_networks_have_the_papers_sizes():
    paper = networks.build("thomas18")
    sizes = [sum(p.numel() for p in part.parameters()) for part in (paper.core, paper.classifier)]
    assert sizes == [3_296_289, 834]


def test_the_papers_networks_train_and_export(tmp_path):
    path = str(tmp_path / "paper.pt")
    sizes = ["--rounds=1", "--patches=1", "--steps=1", "--batch=1", "--calibration=0"]
    assert main(["train", "trails", "-o", path, "--preset", "thomas18", *sizes]) == 0
    excess, odds = model.load_model(path)(torch.rand(1, 512, 512), 4.0)
    assert excess.shape == (1, 256, 256)
    assert odds.isfinite().all()


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def interrupt(line):
        raise KeyboardInterrupt

    whole, resumed, lines = tmp_path / "whole.pt", tmp_path / "resumed.pt", []
    train(whole, TINY, calibration=2, threads=1)
    with pytest.raises(KeyboardInterrupt):
        train(resumed, TINY, threads=1, report=interrupt)
    assert not resumed.exists()
    train(resumed, TINY, calibration=2, threads=1, report=lines.append)
    assert lines[0].startswith("round 2 of 2")
    strips = torch.randn(2, 32, 320)
    one, other = (model.load_model(path)(strips, 4.0) for path in (whole, resumed))
    assert torch.equal(one[1], other[1])
    with pytest.raises(InputError, match="other settings"):
        train(resumed, Schedule(seed=1))


def test_the_shipped_file_is_format_1_and_names_no_source_file():
    with zipfile.ZipFile(SHIPPED) as archive:
        assert json.loads(archive.read("archive/extra/lcaccel.json"))["format"] == 1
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
        ({"format": 2}, "upgrade"),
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
