"""Passes on tensor expressions."""

PASSES: dict[str, str] = {"te-check-reads": "check_reads:CheckReadsPass"}
