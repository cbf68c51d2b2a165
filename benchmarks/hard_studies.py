"""The default surrogate on shocks, fronts, wakes and waves, beside POD and a plain neural network."""

import time
import warnings
from functools import partial

import joblib
import numpy as np
import plain_network
from harness import duration, parser, report
from surrogates import percent, query_seconds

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
    "2-D Burgers": partial(bc.datasets.burgers, n_times=501),
}
RECORDED = {
    "puff": ("pitzdaily_puff", "fields"),
    "dam break, alpha": ("dambreak", "fields"),
    "dam break, p_rgh": ("dambreak", "p_rgh"),
    "forward step": ("forward_step", "rho"),
    "shedding, p": ("shedding", "p"),
    "NACA 0012": ("naca0012", "fields"),
    "shock tube": ("shock_tube", "fields"),
}
HEADLINE = ("puff", "dam break, alpha", "shedding, p", "Sod's tube", "vortex street", "swarm", "heat")
# Its published error is one norm over all times, so the others' mean over snapshots does not apply.
POOLED_TIMES = {"2-D Burgers": 501}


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


def measure(name, data, peers):
    domain, params, fields, test_params, test_fields = load(name, data)
    start = time.perf_counter()
    model = bc.Surrogate(domain).fit(params, fields)
    fit_seconds, nodes = time.perf_counter() - start, len(domain.volumes)
    ours = error(map(model.predict, test_params), test_fields, domain.volumes, POOLED_TIMES.get(name, 1))
    pod, network = peers(name, data)
    accuracy = {
        "Study": name,
        "Chosen": model.summaries_[0].method.split(";")[0],
        "barchan": percent(ours),
        "Plain network": percent(network),
        "POD": percent(pod),
        "Network over barchan": f"{network / ours:.1f}x",
    }
    rows = np.clip(test_params[:: len(test_params) // 16 + 1], *model.parameter_ranges_.T)
    plain = plain_network.onnx_query(nodes, domain.ndim + params.shape[1], fields[0].size // nodes)
    probes = domain.points[np.linspace(0, nodes - 1, 6).astype(int)[1:-1]]
    times = [
        query_seconds(each, rows) for each in (model.predict, plain, partial(model.predict_at, points=probes))
    ]
    speed = {
        "Study": name,
        "Snapshots x nodes": f"{len(params):,} x {nodes:,}",
        "Fit": duration(fit_seconds),
        "Query": duration(times[0]),
        "Plain network": duration(times[1]),
        "Speed-up": f"{times[1] / times[0]:.1f}x",
        "Four probes": duration(times[2]),
    }
    print(*accuracy.values(), *list(speed.values())[2:], sep=" | ", flush=True)
    return accuracy, speed


def main():
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", help="measure these studies alone")
    options.add_argument("--cache", help="a folder that keeps the peers' errors between runs")
    arguments = options.parse_args()
    warnings.simplefilter("ignore", bc.ExtrapolationWarning)
    peers = joblib.Memory(arguments.cache, verbose=0).cache(peer_errors, ignore=["data"])
    names = arguments.only or [*(RECORDED if arguments.data.is_dir() else ()), *SOLVED]
    accuracy, speed = zip(*(measure(name, arguments.data, peers) for name in names), strict=True)
    report("hard accuracy", accuracy, arguments.publish)
    report("hard speed", speed, arguments.publish)
    columns = ("Study", "Chosen", "barchan", "Plain network", "POD")
    headline = [
        {key: errors[key] for key in columns} | {"Query": times["Query"]}
        for errors, times in zip(accuracy, speed, strict=True)
        if errors["Study"] in HEADLINE
    ]
    if headline:
        report("headline", headline, arguments.publish)


if __name__ == "__main__":
    main()
