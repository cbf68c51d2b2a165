"""Models that predict a field from its parameters."""
