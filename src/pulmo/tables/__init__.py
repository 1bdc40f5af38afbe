"""Reads tables as people save them, and writes CSV. Knows nothing of medicine."""
