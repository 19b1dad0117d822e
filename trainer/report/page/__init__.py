"""`report.html` and the other pages: one file each, which needs no network. Nothing here imports MXNet."""

from trainer.report.page.report import Report

__all__ = ["Report"]
