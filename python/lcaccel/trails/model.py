"""Model files: TorchScript archives with a description. Every `torch.jit` call is in this file."""

import contextlib
import functools
import hashlib
import io
import json
import os
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch

from lcaccel.errors import InputError
from lcaccel.paths import StrPath, atomic_path
from lcaccel.threads import torch_threads
from lcaccel.trails.features import as_bursts, conditions_of
from lcaccel.trails.frame import Floats, Image
from lcaccel.trails.track import Track

_In = TypeVar("_In")
_Out = TypeVar("_Out")

# Networks of format 1 take (strips, FWHM) and know only bursts. Those of 2 take conditions.
FORMAT = 2
MARK = "extra/lcaccel.json"  # what every model file has
MAX_MODEL_BYTES = 256 * 2**20
_MAX_STRIP = 1024
_DESCRIPTION = "lcaccel.json"
_SHIPPED = Path(__file__).with_name("weights") / "slim.pt"
_BATCH_PIXELS = {"cpu": 2**18, "cuda": 2**23}


@dataclass(frozen=True)
class Model:
    """Trained networks on a device.

    `shape` is that of the strips they take. `offset` is taken from their log-odds, so that a
    probability of 0.5 gives the false-alarm rate that training was asked for.
    """

    name: str
    digest: str
    shape: tuple[int, int]
    offset: float
    network: Any
    device: torch.device
    format: int = FORMAT

    @property
    def batch(self) -> int:
        """How many strips to judge at once."""
        return max(1, _BATCH_PIXELS[self.device.type] // (self.shape[0] * self.shape[1]))

    def __call__(self, strips: Image, track: Track, signs: Floats) -> tuple[Image, Floats]:
        """Return the light that each strip gains or loses, binned 2x2, and its log-odds."""
        pixels = torch.from_numpy(strips).to(self.device)
        conditions = conditions_of(track, signs).to(self.device)
        if self.format == 1:
            pixels, conditions = as_bursts(pixels, conditions), conditions[:, 0]
        # The optimising executor spends longer on each new batch size than it saves.
        with torch.no_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            excess, odds = self.network(pixels, conditions)
        return excess.cpu().clamp(0, 20).expm1().numpy(), odds.cpu().double().numpy() - self.offset

    def each(self, work: Callable[[_In], _Out], items: Iterable[_In], threads: int) -> list[_Out]:
        """Do work that calls the networks on every item, in threads that live for this call.

        torch itself is kept to one thread: its own pool does not survive `fork`, and a child that
        used it would wait for ever.
        """
        items = list(items)
        with torch_threads(1):
            if min(threads, len(items)) <= 1:
                return list(map(work, items))
            with ThreadPoolExecutor(
                threads, initializer=torch.set_num_threads, initargs=(1,)
            ) as pool:
                return list(pool.map(work, items))


def choose_device(device: str | None) -> torch.device:
    """Return the device that "cpu", "cuda" or "cuda:N" names. None is the CPU."""
    kind, _, index = str(device or "cpu").partition(":")
    if kind not in _BATCH_PIXELS or (index and (kind == "cpu" or not index.isdecimal())):
        raise InputError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device {device!r} was asked for, but torch sees {torch.cuda.device_count()} CUDA "
            "devices; use 'cpu', or install a CUDA build of torch on a machine with a GPU"
        )
    return torch.device(device or "cpu")


def save_model(path: StrPath, network: Any, *, offset: float, recipe: Mapping[str, Any]) -> None:
    """Write networks as a model file. `recipe` records how they were made."""
    description = {"format": FORMAT, "shape": [network.rows, network.columns], "offset": offset}
    extra = {_DESCRIPTION: json.dumps({**description, **recipe}, indent=1)}
    whole = io.BytesIO()
    with _quietly():
        torch.jit.save(torch.jit.script(network.cpu().eval()), whole, extra)
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(whole) as source,
        zipfile.ZipFile(temporary, "w") as target,
    ):
        for name in source.namelist():
            # The debug records hold the paths of the source files, and loading needs none.
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))


def load_model(model: StrPath = "default", device: str | None = None) -> Model:
    """Load the shipped model or a model file. TorchScript is code: load only files you trust."""
    path = _SHIPPED if model == "default" else Path(model)
    if not path.is_file():
        raise InputError(
            f"no model file {path}; give 'default' or a file of `lcaccel train trails`"
        )
    status = path.stat()
    _check_size(path, status.st_size)
    name = "default" if path == _SHIPPED else path.name
    return _load(path.resolve(), (status.st_mtime_ns, status.st_size), name, choose_device(device))


@functools.lru_cache(maxsize=4)
def _load(path: Path, version: tuple[int, int], name: str, device: torch.device) -> Model:
    content = path.read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
            (entry,) = (n for n in archive.namelist() if n.endswith(f"/extra/{_DESCRIPTION}"))
            description = json.loads(archive.read(entry))
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
        if description["format"] not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has model format {description['format']}, and this version of lcaccel "
                f"reads up to {FORMAT}; upgrade lcaccel, or train the model again"
            )
        rows, columns = map(int, description["shape"])
        if not 16 <= rows <= columns <= _MAX_STRIP:
            raise ValueError(f"its strips are {rows} x {columns}")
        offset = float(description["offset"])
        with _quietly():
            network = torch.jit.load(io.BytesIO(content), map_location=device)
    except InputError:
        raise
    except Exception as error:  # zipfile, json and torch each have several of their own.
        raise InputError(
            f"{path} is damaged, or is not a star-trail model ({error}); "
            "make one with `lcaccel train trails`"
        ) from error
    digest = hashlib.sha256(content).hexdigest()[:16]
    return Model(name, digest, (rows, columns), offset, network, device, description["format"])


def _check_size(path: StrPath, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{os.fspath(path)} holds {size / 2**20:.0f} MB, and the limit for a model is "
            f"{MAX_MODEL_BYTES // 2**20} MB; check that it is a file of `lcaccel train trails`"
        )


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Keep torch's notice that TorchScript is deprecated from users, who can do nothing."""
    with warnings.catch_warnings():
        for category in (DeprecationWarning, FutureWarning):
            warnings.filterwarnings("ignore", r".*torch\.jit", category)
        yield
