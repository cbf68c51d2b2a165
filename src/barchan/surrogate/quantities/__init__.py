"""Scalars of predicted fields, such as `max(T)` or `force(p, wall).x`: their syntax, values and errors."""
