"""Rewriting the JSON of a format-1 file as format 2."""

import re
from typing import Any

# Format 1 named each thing by its class. Those not listed here became the same words in snake case.
_KINDS = {
    "Corrected": "corrected_model",
    "Constrained": "constrained_model",
    "ErrorBars": "whole_field_error_bars",
    "Modes": "pod",
    "Motion": "particle_trajectories",
    "NormalisedModes": "normalised_pod",
    "PODSurrogate": "pod_surrogate",
    "Recipe": "estimator_spec",
    "Refitted": "refitted_regressor",
}
_KEYS = {
    "Constrained": {"predictor": "model"},
    "Corrected": {"particles": "model", "rest": "residual"},
    "ErrorBars": {"priors": "hyperparameters"},
    "FittedField": {"predictor": "model", "priors": "hyperparameters", "training_values": "snapshots"},
    "Particles": {"motion": "trajectories"},
    "Regression": {"priors": "hyperparameters", "sites": "inputs"},
}


def from_format_1(node: Any) -> Any:
    """The description of a model, or of any part of one, in format 2."""
    if isinstance(node, list):
        return [from_format_1(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "class" not in node:
        return {key: from_format_1(item) for key, item in node.items()}
    name, keys = node["class"], _KEYS.get(node["class"], {})
    values = from_format_1(
        {keys.get(key, key): item for key, item in (node["arguments"] | node["learned"]).items()}
    )
    if name == "FittedField":
        values["snapshots"] = {"deferred": values["snapshots"]["array"]}
    return {"kind": _KINDS.get(name, re.sub(r"(?<=[a-z])([A-Z])", r"_\1", name).lower()), "values": values}
