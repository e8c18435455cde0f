"""One module for each stage, whose `sections(result)` puts that stage's result into words."""
