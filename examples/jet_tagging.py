"""Tell W jets from QCD jets by linearised transport, and see what sets them apart.

Run: python examples/jet_tagging.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_curve

import barchan as bc


def main(folder, n_jets=1200, kappas=(np.inf, 1, 0.3, 0.1, 0.03)):
    jets, labels = (part[:n_jets] for part in bc.datasets.jets())
    train, test = slice(2 * n_jets // 3), slice(2 * n_jets // 3, None)

    model = bc.TransportClassifier(kappas, unit_mass=True, mirror=True, n_points=100)
    model.fit(jets[train], labels[train], X_test=jets[test], y_test=labels[test])
    results = pd.DataFrame(model.results_).drop(columns="settings")
    print(results.round(3).to_string(index=False))
    best = results.iloc[model.best_index_]

    figure = pyplot.figure(figsize=(10, 6.2), layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(1, 1))
    scatter, sweep, roc = top.subplots(1, 3)

    pca = bc.TangentPCA(bc.HellingerKantorovich(0.3), 10, unit_mass=True, n_points=100)
    scores = pca.fit_transform(jets[train])
    bc.plot.scores(scores, labels[train], scatter, pca=pca)

    for name, rows in results.groupby("classifier"):
        sweep.plot([f"{kappa:g}" for kappa in rows["kappa"]], rows["roc_auc"], "o-", label=name)
    sweep.set(xlabel="kappa (inf is W2)", ylabel="ROC AUC on held-out jets")
    sweep.legend()

    false_positives, true_positives, _ = roc_curve(
        labels[test], model.decision_function(jets[test]), pos_label="W"
    )
    roc.plot(false_positives, true_positives)
    roc.set(xlabel="QCD jets taken for W", ylabel="W jets found")
    roc.set_title(f"chosen: {best['classifier']}, kappa {best['kappa']:g}", fontsize="medium")

    axis = LinearDiscriminantAnalysis().fit(scores, labels[train]).coef_
    panels = bottom.subplots(1, 5)
    bc.plot.samples(pca.walk(axis, [-2, -1, 0, 1, 2]), panels)
    for panel, title in zip(panels, ["like QCD", "", "mean", "", "like W"], strict=True):
        panel.set_title(title, fontsize="medium")
    panels[0].set(xlim=(-0.25, 0.25), ylim=(-0.35, 0.35), xlabel="rapidity", ylabel="phi")

    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "jet-tagging.png", dpi=90)
    return best


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
