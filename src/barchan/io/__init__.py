"""Reading users' files, and writing results in the same form."""
