"""One self-contained HTML page on how far a model can be trusted."""

from dtc.report.page import render
from dtc.report.writing import write_report

__all__ = ["render", "write_report"]
