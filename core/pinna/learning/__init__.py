"""Datasets, networks, training and prediction."""
