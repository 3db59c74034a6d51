"""A self-contained web page on which to vet candidates or bursts by eye."""

from lcaccel.report.ranking import write_report

__all__ = ["write_report"]
