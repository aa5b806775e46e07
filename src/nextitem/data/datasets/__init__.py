"""Public benchmark data sets: where they come from, and how to fetch one."""
