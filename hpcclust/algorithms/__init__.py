"""The drivers, which compose kernels and communication."""
