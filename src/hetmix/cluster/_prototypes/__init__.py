"""Clustering around means and modes: k-prototypes and its weighted variants."""
