"""A progress bar, shown only on a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress(total: int, label: str, done: int = 0) -> Iterator[Callable[[], object]]:
    """Give a function to call after each of `total` steps."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, initial=done, desc=label, unit="", leave=False) as bar:
        yield bar.update
