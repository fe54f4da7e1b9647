"""Runs `mmio` programs from Python, on a simulated accelerator or on a PYNQ board."""
