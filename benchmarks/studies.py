"""The studies that the surrogates are measured on, and their peers' errors."""

from functools import partial

import numpy as np
import plain_network

import barchan as bc

SOLVED = {
    "Sod's tube": bc.datasets.sod_tube,
    "shock reflection": bc.datasets.shock_reflection,
    "shock and bubble": bc.datasets.shock_bubble,
    "vortex street": bc.datasets.vortex_street,
    "slotted disc": bc.datasets.slotted_disc,
    "periodic blob": partial(bc.datasets.periodic_blob, periodic=True),
    "periodic blob, period not given": partial(bc.datasets.periodic_blob, periodic=False),
    "swarm": bc.datasets.swarm,
    "heat": bc.datasets.heat,
    "mass transfer": bc.datasets.mass_transfer,
    "vortex pair": bc.datasets.vortex_pair,
    "hot spot": bc.datasets.hot_spot,
    "plume, 3-D": bc.datasets.plume,
    "2-D Burgers": partial(bc.datasets.burgers, n_times=501),
}
RECORDED = {
    "puff": ("pitzdaily_puff", "fields"),
    "dam break, alpha": ("dambreak", "fields"),
    "dam break, p_rgh": ("dambreak", "p_rgh"),
    "dam break, U": ("dambreak", "U"),
    "graetz": ("graetz", "fields"),
    "backstep": ("backstep", "fields"),
    "forward step": ("forward_step", "rho"),
    "shedding, p": ("shedding", "p"),
    "NACA 0012": ("naca0012", "fields"),
    "shock tube": ("shock_tube", "fields"),
}
# Its published error is one norm over all times, so the others' mean over snapshots does not apply.
POOLED_TIMES = {"2-D Burgers": 501}


def available(names, data):
    """Those of the studies that are solved, or recorded in the folder `data`."""
    return [name for name in names if name in SOLVED or data.is_dir()]


def load(name, data):
    """The domain, and the parameters and fields for training and for testing."""
    if name in SOLVED:
        study = SOLVED[name]()
        train, test = study.train_params.to_numpy(), study.test_params.to_numpy()
        return study.domain, train, study.train_fields, test, study.test_fields
    folder, field = RECORDED[name]
    study = np.load(data / folder / f"{folder}.npz")
    arrays = (study[f"{part}_{kind}"] for part in ("train", "test") for kind in ("params", field))
    return bc.Mesh(study["points"], study["volumes"]), *arrays


def error(predicted, true, volumes, times=1):
    """The mean relative L2 error, with the squares summed over each `times` snapshots."""
    squares = [
        [volumes @ np.square(each, dtype=float).reshape(len(volumes), -1).sum(axis=1) for each in pair]
        for pair in (
            (ours.reshape(theirs.shape) - theirs, theirs)
            for ours, theirs in zip(predicted, true, strict=True)
        )
    ]
    misses, sizes = np.reshape(squares, (-1, times, 2)).sum(axis=1).T
    return float(np.sqrt(misses / sizes).mean())


def peer_errors(name, data):
    """Of POD and of the plain network."""
    domain, params, fields, test_params, test_fields = load(name, data)
    flat = fields.reshape(len(fields), len(domain.volumes), -1)
    network = plain_network.fit_and_predict(domain.points, domain.volumes, params, flat, test_params)
    pod = bc.PODSurrogate(domain).fit(params, fields)
    return [
        error(predicted, test_fields, domain.volumes, POOLED_TIMES.get(name, 1))
        for predicted in (map(pod.predict, test_params), network)
    ]
