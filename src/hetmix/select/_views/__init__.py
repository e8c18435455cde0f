"""Selection across several views of the same rows."""
