"""Simulated jets from proton collisions, as in Thorpe's talk."""

from importlib.resources import files

import numpy as np

from barchan.geometry import Measure


def jets() -> tuple[list[Measure], np.ndarray]:
    """1,200 jets, from W bosons and from quarks or gluons (QCD).

    They were simulated for barchan with Pythia 8.317: pp at 14 TeV, anti-kT with R = 1, transverse
    momentum from 500 to 550 GeV, and no detector. Each is centred, and turned so that its long axis lies
    along phi. Numbers are kept to three digits, and a label is the simulated process.

    Returns
    -------
    jets : list of 1,200 Measures
        Particles at (rapidity, phi), with their transverse momenta in GeV as masses.
    labels : array of shape (1200,)
        "W" or "QCD".

    Examples
    --------
    >>> jets, labels = bc.datasets.jets()
    >>> jets[0].ndim, round(jets[0].total, -2), str(labels[0])
    (2, 500.0, 'QCD')
    """
    with (files(__package__) / "jets.npz").open("rb") as file, np.load(file) as data:
        particles = np.split(data["y_phi_pt"].T, np.cumsum(data["counts"])[:-1])
        return [Measure(jet[:, :2], jet[:, 2]) for jet in particles], data["labels"]
