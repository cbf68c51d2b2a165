"""Particles whose attributes are fitted jointly to all snapshots."""

from barchan.surrogate.methods.particles.method import candidates

__all__ = ["candidates"]
