"""Jobs too large for one call: many files, many partitions, many machines."""

from lcaccel.batch.files import Outcome, classify_files, map_files
from lcaccel.batch.rows import classify_rows

__all__ = ["Outcome", "classify_files", "classify_rows", "map_files"]
