"""From an analysis to the files that people open."""
