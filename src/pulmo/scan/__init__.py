"""Scans and label maps, and the readers that make them."""
