"""Descriptions of FPGA hardware: overlays and their layers, register maps, and boards."""
