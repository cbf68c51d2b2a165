"""Figures of fields, embeddings and modes."""

from barchan.plot.decisions import propagation, sensitivity
from barchan.plot.fields import field
from barchan.plot.measures import sample, samples
from barchan.plot.morphometry import barycenters, modes, scores
from barchan.plot.strips import save_animation, strip
from barchan.plot.views import View

__all__ = [
    "View",
    "barycenters",
    "field",
    "modes",
    "propagation",
    "sample",
    "samples",
    "save_animation",
    "scores",
    "sensitivity",
    "strip",
]
