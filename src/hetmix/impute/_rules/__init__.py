"""The rules between columns: finding them, keeping them, and putting them into words."""
