"""The paper's figures, and more, from any runs or bags."""

from bof_viz.report.page import write_report

__all__ = ["write_report"]
