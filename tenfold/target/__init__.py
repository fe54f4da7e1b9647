"""Descriptions of hardware."""
