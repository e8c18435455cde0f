"""The rules between columns: finding them, and keeping them."""
