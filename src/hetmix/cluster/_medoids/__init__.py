"""Clustering around real rows."""
