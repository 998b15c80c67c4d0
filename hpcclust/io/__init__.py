"""Readers, the result file and data generators."""
