"""The tables of a paper: `describe` gives its baseline table, and `regression_table` its model."""
