"""Analyses every study in an archive: finding them, running them, and the cohort's table and page."""
