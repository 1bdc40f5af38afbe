"""Fitting classifiers, and keeping them in a without_training_rows file. Knows nothing of medicine.

`model.Model` predicts with NumPy alone; only `pipelines.fit` needs scikit-learn.
"""
