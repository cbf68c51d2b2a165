"""Jet tagging as in Thorpe's talk: the whole sweep in one command, and then a learned reference."""

import json
import math
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import pandas as pd

KAPPAS = "inf,100,10,5,1,0.7,0.5,0.3,0.1,0.05,0.01"
LEARNED_KAPPAS = "0.5,0.3,0.2"
CLASSIFIERS = {"lda": "LDA", "knn": "kNN", "svm": "SVM"}
# Balanced accuracy of LDA, kNN and SVM on these jets with the talk's own settings, and no created mass.
TALK_SETTINGS = {
    math.inf: (0.680, 0.800, 0.818),
    10: (0.722, 0.800, 0.820),
    1: (0.724, 0.805, 0.823),
    0.5: (0.725, 0.815, 0.827),
    0.3: (0.737, 0.817, 0.826),
    0.1: (0.722, 0.803, 0.815),
    0.05: (0.733, 0.757, 0.788),
    0.01: (0.676, 0.694, 0.690),
}


def write_talk_reference(path):
    y, phi = np.meshgrid(np.linspace(-1.7, 1.7, 15), np.linspace(-np.pi / 2, np.pi / 2, 15))
    pd.DataFrame({"y": y.ravel(), "phi": phi.ravel()}).to_csv(path, index=False)


def classify(jets, *options):
    """Run the command; return its seconds, its peak bytes and its report."""
    command = [sys.executable, "-m", "barchan", "classify", jets / "jets.parquet"]
    command += ["--labels", jets / "labels.csv", "--unit-mass", "--test-fraction", "0.5", "--in-order"]
    seconds, peak, output = harness.run_measured([*command, "--json", *options])
    return seconds, peak, json.loads(output)


def kappa_of(row):
    return row["kappa"] or math.inf  # JSON has no infinity.


def sweep_rows(results):
    rows = {}
    for result in results:
        kappa, place = kappa_of(result), list(CLASSIFIERS).index(result["classifier"])
        before = f" ({TALK_SETTINGS[kappa][place]:.3f})" if kappa in TALK_SETTINGS else ""
        row = rows.setdefault(kappa, {"kappa": "W2" if kappa == math.inf else f"{kappa:g}"})
        row[CLASSIFIERS[result["classifier"]]] = f"{result['balanced_accuracy']:.3f}{before}"
        if result["classifier"] == "svm":
            row |= {
                f"SVM {key.upper().replace('_', ' ')}": f"{result[key]:.3f}"
                for key in ("tpr", "fpr", "roc_auc")
            }
    return list(rows.values())


def winner_row(name, seconds, peak, report):
    best = report["best"]
    return {
        "reference": name,
        "chosen": f"{CLASSIFIERS[best['classifier']]}, kappa {kappa_of(best):g}",
        "validation score": f"{best['validation']:.3f}",
        "balanced accuracy": f"{best['balanced_accuracy']:.3f}",
        "ROC AUC": f"{best['roc_auc']:.3f}",
        "time": harness.duration(seconds),
        "peak memory": f"{peak / 1e9:.2f} GB",
    }


def talk_sweep(jets):
    with tempfile.TemporaryDirectory() as folder:
        reference = Path(folder, "reference.csv")
        write_talk_reference(reference)
        return classify(jets, "--kappa", KAPPAS, "--reference", reference)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--only", choices=["sweep", "learned"], help="run one of the two parts")
    options = parser.parse_args()
    jets = options.data / "jets"
    if not jets.is_dir():
        print(f"Skipped: there is no {jets}. Give --data.")
        return
    # Compile the kernels, so that the times are those of any run but the first.
    few = ",".join(map(str, range(40)))
    classify(jets, "--select", few, "--kappa", "inf,0.3,0.01", "--classifiers", "lda")
    if options.only != "learned":
        sweep = talk_sweep(jets)
        harness.report("jet sweep", sweep_rows(sweep[2]["results"]), options.publish)
        harness.report("jet sweep winner", [winner_row("the talk's", *sweep)], options.publish)
    if options.only != "sweep":
        learned = ["--kappa", LEARNED_KAPPAS, "--classifiers", "svm"]
        rows = [
            winner_row("learned", *classify(jets, *learned)),
            winner_row("learned, `--mirror`", *classify(jets, *learned, "--mirror")),
        ]
        harness.report("jet learned", rows, options.publish)


if __name__ == "__main__":
    main()
