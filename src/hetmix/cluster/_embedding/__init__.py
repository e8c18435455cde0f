"""Clustering in an embedding."""
