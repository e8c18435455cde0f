"""The networks as torch modules, and the fitted parts that they are built from."""
