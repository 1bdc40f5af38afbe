"""Trains a model on a dataset, tests the recipe by nested cross-validation, and saves both."""
