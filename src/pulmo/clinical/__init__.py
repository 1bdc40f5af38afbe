"""Patient tables and their units; the blood-count, outcome and response models."""
