"""Fitting classifiers, and keeping them in a portable file. Knows nothing of medicine.

`model.Model` predicts with NumPy alone; only `pipelines.fit` needs scikit-learn.
"""
