"""Checks of a result against its definition, built on NumPy and SciPy and not on the kernels."""
