"""Scores, verification, prediction and help with parameters."""
