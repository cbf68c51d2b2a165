"""Writing fields back in the form that they were read in."""
