"""From a table of runs to stacks of fields on one domain."""
