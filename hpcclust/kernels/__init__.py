"""Compiled loops of one process: arrays in, arrays out."""
