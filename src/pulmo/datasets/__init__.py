"""Labelled scans or patient tables as rows of features, for training and scoring."""
