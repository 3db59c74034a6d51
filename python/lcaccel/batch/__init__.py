"""Jobs too large for one call: many files, many partitions, many machines."""

from lcaccel.batch.rows import classify_rows

__all__ = ["classify_rows"]
