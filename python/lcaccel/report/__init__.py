"""A self-contained web page on which to vet candidates or bursts by eye."""

from lcaccel.report.files import report_on_file
from lcaccel.report.writing import write_report

__all__ = ["report_on_file", "write_report"]
