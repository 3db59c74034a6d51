"""Model files: a NumPy ``.npz`` archive of arrays and one JSON header, with no pickle."""

import json
import os
import zipfile
from typing import Any

import numpy as np

from lcaccel.errors import InputError
from lcaccel.kernels.committee import Committee
from lcaccel.models.model import Background, Model, Stage
from lcaccel.paths import StrPath, atomic_path

FORMAT = 1
MARK = "main.weight0.npy"  # a name in every model's archive
MAX_BYTES = 64 * 2**20


def write_model(model: Model, path: StrPath) -> None:
    """Write a model, whole or not at all."""
    header = {
        "format": FORMAT,
        "name": model.name,
        "prior": model.prior,
        "threshold": model.threshold,
        "least_bump": model.least_bump,
        "classes": model.classes,
        "background": model.background,
        "features": {role: stage.features for role, stage in model.stages.items()},
        "training": dict(model.training),
    }
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for role, stage in model.stages.items():
        arrays |= {f"{role}.{name}": array for name, array in stage.committee.arrays().items()}
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        np.savez(file, **arrays)


def read_model(path: StrPath) -> Model:
    """Read a model file of any released format."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"it holds more than the limit of {MAX_BYTES >> 20} MB")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
            return _model_of(arrays)
        except Exception as error:  # zipfile, NumPy and json each fail in several ways
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{os.fspath(path)} is not a usable lcaccel model: {cause}") from error


def _model_of(arrays: dict[str, Any]) -> Model:
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise InputError(f"its format is {header['format']!r}, so it needs a newer lcaccel")

    def stage(role: str) -> Stage:
        own = {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{role}.")}
        return Stage(tuple(header["features"][role]), Committee.from_arrays(own))

    return Model(
        name=str(header["name"]),
        main=stage("main"),
        prior=header["prior"],
        screen=stage("screen") if "screen" in header["features"] else None,
        threshold=float(header["threshold"]),
        least_bump=float(header.get("least_bump", 0)),
        classes=tuple(map(str, header["classes"])),
        background=Background(*header["background"]) if header.get("background") else None,
        training=dict(header["training"]),
    )
