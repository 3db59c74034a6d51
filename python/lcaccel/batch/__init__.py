"""Jobs too large for one call: many files, many partitions, many machines."""
