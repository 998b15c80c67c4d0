"""Scaling studies: sweeps, the timings file, speedup and projection."""
