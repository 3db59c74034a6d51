"""Synthetic survey fields, in the forms that the benchmarks read."""

import lcaccel
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

POINTS = 100


def long_table(objects, *, first=0, ids="integers", bands=None):
    """Return noisy constant stars, of which one in a thousand is lensed."""
    rng = np.random.default_rng(first)
    time = 59000 + np.cumsum(rng.uniform(0.5, 13, (objects, POINTS)), axis=1)
    mag = 18 + 0.02 * rng.standard_normal(time.shape, np.float32)
    mag[::1000] -= 2.5 * np.log10(lcaccel.magnification(time[::1000], 59350, 30, 0.2))
    # Multiplying by an odd number shuffles the ids without repeating one.
    names = pa.array((first + np.arange(objects)) * 2654435761 % 2**32 + 10**14)
    table = {
        "object_id": names.cast("string" if ids == "strings" else "int64").take(
            np.repeat(np.arange(objects), POINTS)
        ),
        "mjd": time.ravel(),
        "mag": mag.ravel(),
        "mag_err": rng.uniform(0.019, 0.021, time.size).astype(np.float32),
    }
    if bands:
        table["band"] = pa.array(bands).take(rng.integers(0, len(bands), time.size))
    return pa.table(table)


def nested(table):
    """Return a long table with a row for each object, as nested-pandas and polars hold it."""
    records = table.drop_columns("object_id").to_struct_array().chunk(0)
    lists = pa.LargeListArray.from_arrays(np.arange(0, len(table) + 1, POINTS), records)
    return pa.table({"object_id": table["object_id"].take(lists.offsets[:-1]), "lc": lists})


def write_parquet(path, objects, **options):
    """Write a field in row groups of pyarrow's usual size, which cut objects in two."""
    with pq.ParquetWriter(path, long_table(1, **options).schema, use_dictionary=["band"]) as file:
        waiting = long_table(0, **options)
        for first in range(0, objects, 50_000):
            more = long_table(min(50_000, objects - first), first=first, **options)
            waiting = pa.concat_tables([waiting, more])
            whole = len(waiting) if first + 50_000 >= objects else len(waiting) >> 20 << 20
            file.write_table(waiting[:whole])
            waiting = waiting[whole:]
