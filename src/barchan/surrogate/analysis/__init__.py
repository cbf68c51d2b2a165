"""Questions that a fitted model answers: which runs to make, and which parameters explain readings."""
