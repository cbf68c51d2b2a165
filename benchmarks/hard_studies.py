"""The default surrogate on shocks, fronts, wakes and waves, beside POD and a plain neural network."""

import time
import warnings
from functools import partial

import joblib
import numpy as np
import plain_network
from harness import duration, parser, report
from studies import POOLED_TIMES, available, error, load, peer_errors
from surrogates import percent, query_seconds

import barchan as bc

NAMES = (
    "puff",
    "dam break, alpha",
    "dam break, p_rgh",
    "forward step",
    "shedding, p",
    "NACA 0012",
    "shock tube",
    "Sod's tube",
    "shock reflection",
    "shock and bubble",
    "vortex street",
    "slotted disc",
    "periodic blob",
    "periodic blob, period not given",
    "swarm",
    "heat",
    "mass transfer",
    "2-D Burgers",
)
HEADLINE = ("puff", "dam break, alpha", "shedding, p", "Sod's tube", "vortex street", "swarm", "heat")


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
    some = slice(None, None, len(test_params) // 100 + 1)
    true = model.errors(test_params[some], test_fields[some], metric="variation").mean()
    accuracy["Reported over true"] = f"{model.summaries_[0].validation_error / true:.2f}"
    accuracy["90% band covers"] = f"{model.coverage(test_params[some], test_fields[some]):.0%}"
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
    names = arguments.only or available(NAMES, arguments.data)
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
