"""Tagging jets that are placed and turned at random, with and without alignment."""

import harness
import numpy as np

import barchan as bc

PERIOD = (None, 2 * np.pi)
SEEDS = 3


def scattered(jets, rng):
    """Each jet turned by any angle, and moved to any azimuth and to a rapidity within 1.7."""
    moved = []
    for jet, angle in zip(jets, rng.uniform(0, 2 * np.pi, len(jets)), strict=True):
        points = jet.points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        y, phi = (points + rng.uniform([-1.7, -np.pi], [1.7, np.pi])).T
        moved.append(bc.Measure(np.c_[y, np.angle(np.exp(1j * phi))], jet.masses))
    return moved


def held_out_auc(jets, labels, seed, **options):
    train, test = np.split(np.random.default_rng(seed).permutation(len(jets)), [2 * len(jets) // 3])
    model = bc.TransportClassifier([np.inf], ["svm"], n_points=100, n_jobs=1, **options)
    model.fit([jets[index] for index in train], labels[train])
    return model.evaluate([jets[index] for index in test], labels[test])["roc_auc"]


def main():
    publish = harness.parser(__doc__).parse_args().publish
    jets, labels = bc.datasets.jets()
    cases = {
        "prepared as in the talk": (False, {}),
        "scattered": (True, {"period": PERIOD}),
        "scattered, `--center`": (True, {"period": PERIOD, "align": "center"}),
        "scattered, `--align`": (True, {"period": PERIOD, "align": True}),
        "scattered, `--align --period none`": (True, {"align": True}),
    }
    rows = []
    for name, (scatter, options) in cases.items():
        scores = [
            held_out_auc(
                scattered(jets, np.random.default_rng(seed)) if scatter else jets, labels, seed, **options
            )
            for seed in range(SEEDS)
        ]
        rows.append(
            {
                "jets": name,
                "ROC AUC": f"{np.mean(scores):.3f}",
                "range": f"{min(scores):.3f} to {max(scores):.3f}",
            }
        )
    harness.report("jet alignment", rows, publish)


if __name__ == "__main__":
    main()
