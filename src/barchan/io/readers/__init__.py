"""One reader for each kind of file that holds fields. All of them yield `Snapshot`s."""
