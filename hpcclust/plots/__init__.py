"""Figures: arrays in, figures out."""
