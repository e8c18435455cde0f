"""Whether a table has natural clusters, in which columns, and how many."""
