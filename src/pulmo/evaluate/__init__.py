"""Scores models and masks against the truth."""
