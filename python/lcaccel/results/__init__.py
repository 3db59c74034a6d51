"""The table of results, and its files."""

from lcaccel.results.table import Column, Results, format_cell

__all__ = ["Column", "Results", "format_cell"]
