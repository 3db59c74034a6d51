"""Hashes of ids, by which the objects of a job are shared out and compared."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lcaccel import arrow

_BUCKET_BITS = 12
BUCKETS = 1 << _BUCKET_BITS

_HASHED_BYTES = 128
_INTEGER = r"^(0|-?[1-9]\d{0,18})$"
# Odd constants of the SplitMix64 generator.
_GOLDEN, _MIXERS = np.uint64(0x9E3779B97F4A7C15), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def hash_ids(ids: Any) -> NDArray[np.uint64]:
    """Return a hash of each of some Arrow ids, the same in every process and for 7 and "7"."""
    if not len(ids):
        return np.empty(0, np.uint64)
    if pa.types.is_dictionary(ids.type):
        chunks = arrow.chunks_of(ids)
        return np.concatenate([hash_ids(c.dictionary)[arrow.to_numpy(c.indices)] for c in chunks])
    if pa.types.is_integer(ids.type):
        numbers = arrow.to_numpy(ids)
        if numbers.dtype != np.uint64 or numbers.max() < 10**19:
            return _mixed(numbers.astype(np.uint64))
    text = arrow.whole(arrow.decode(ids)).cast(pa.string())
    hashes = _of_text(text)
    is_integer = pc.match_substring_regex(text, _INTEGER)
    if pc.any(is_integer).as_py():
        # The low 64 bits of a decimal are those of the integer, signed or not.
        wide = text.filter(is_integer).cast(pa.decimal128(19, 0))
        words = np.frombuffer(wide.buffers()[1], np.uint64, 2 * len(wide))
        hashes[arrow.to_numpy(is_integer)] = _mixed(words[::2].copy())
    return hashes


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble words in place. Zero stays zero."""
    for factor in _MIXERS:
        words ^= words >> np.uint64(31)
        words *= np.uint64(factor)
    return words


def _of_text(text: Any) -> NDArray[np.uint64]:
    ends = pc.binary_slice(text.cast(pa.binary()), -_HASHED_BYTES, 1 << 30)
    width = min(8 * (int(arrow.to_numpy(pc.binary_length(ends)).max()) // 8 + 1), _HASHED_BYTES)
    padded = pc.ascii_rpad(ends.view(pa.string()), width, "\0")
    words = np.frombuffer(padded.buffers()[2], np.uint64, len(text) * width // 8)
    hashes = np.zeros(len(text), np.uint64)
    # Padding adds zero, so its width has no effect.
    for place, column in enumerate(words.reshape(len(text), -1).T):
        hashes += _mixed(column * _GOLDEN * np.uint64(2 * place + 1))
    return hashes


def bucket_of(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Return the bucket of each hash, which rises with it."""
    return (hashes >> np.uint64(64 - _BUCKET_BITS)).view(np.int64)


def bucket_range(part: int, parts: int) -> NDArray[np.uint16]:
    """Return the first bucket of one of several equal ranges, and the first of the next."""
    return np.array([BUCKETS * part // parts, BUCKETS * (part + 1) // parts], np.uint16)


def in_range(hashes: NDArray[np.uint64], part: int, parts: int) -> NDArray[np.uint64]:
    """Return those of some sorted hashes whose buckets fall in one of several equal ranges."""
    first, last = bucket_range(part, parts).astype(np.uint64) << np.uint64(64 - _BUCKET_BITS)
    end = len(hashes) if part + 1 == parts else np.searchsorted(hashes, last)
    return np.array(hashes[np.searchsorted(hashes, first) : end])
