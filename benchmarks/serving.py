"""What the HTTP API adds to a prediction, and how often the explorer redraws while a slider plays."""

import http.client
import json
import multiprocessing
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import harness
import numpy as np
import pyvista
from fastapi import FastAPI
from files import unpack_puff
from playwright.sync_api import sync_playwright
from scipy.spatial import KDTree

import barchan as bc
from barchan.app import create_app, listen, serve

REQUESTS = 300
SIDE = 100  # of a cube of a million cells
# Every drawn frame rewrites the label once. The first second lets the page find its coarseness.
COUNT_FRAMES = """async () => {
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  await pause(1000);
  const pixels = [];
  const observer = new MutationObserver(() => pixels.push(picture.width * picture.height));
  observer.observe(document.getElementById("quantity"), { childList: true });
  const began = performance.now();
  await pause(2000);
  observer.disconnect();
  return [(1000 * pixels.length) / (performance.now() - began), pixels];
}"""


def plain_app(model):
    """The endpoint that one would write by hand, for comparison."""
    app = FastAPI()

    @app.post("/api/predict")
    async def predict(query: dict) -> dict[str, list[float]]:
        return {name: values.ravel().tolist() for name, values in model.predict(query["params"]).items()}

    return app


def run_server(make_app, path, listener):
    serve(make_app(bc.load(path)), listener)


@contextmanager
def served(make_app, path):
    """The port of a server in a process of its own."""
    with listen("127.0.0.1", 0) as listener:
        server = multiprocessing.get_context("spawn").Process(
            target=run_server, args=(make_app, path, listener)
        )
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()
            server.join()


def timings(work):
    """The median and the 95th percentile of the time that a call takes."""
    work()
    times = []
    for _ in range(REQUESTS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return np.quantile(times, [0.5, 0.95])


def request_row(name, port, query, library_call):
    connection, body = http.client.HTTPConnection("127.0.0.1", port), json.dumps(query).encode()

    def ask():
        connection.request("POST", "/api/predict", body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        assert answer.status == 200
        return answer.read()

    (median, slow), (direct, _) = timings(ask), timings(library_call)
    return {
        "request": name,
        "answer": f"{len(ask()) / 1000:.3g} kB",
        "round trip": harness.duration(median),
        "95th percentile": harness.duration(slow),
        "library call": harness.duration(direct),
        "overhead": harness.duration(median - direct),
    }


def overheads(model, path):
    row = model.parameter_ranges_.mean(axis=1).tolist()
    points = np.random.default_rng(0).choice(model.domain.points, 10, replace=False).tolist()
    query = {"params": row}
    with served(create_app, path) as port:
        rows = [
            request_row("Field, binary", port, query | {"format": "binary"}, lambda: model.predict(row)),
            request_row("Field, JSON", port, query, lambda: model.predict(row)),
            request_row(
                "10 points, JSON", port, query | {"points": points}, lambda: model.predict_at(row, points)
            ),
        ]
    with served(plain_app, path) as port:
        return [*rows, request_row("Field, JSON, plain FastAPI", port, query, lambda: model.predict(row))]


def frame_rates(page, name, path, plays):
    with served(create_app, path) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        for showing, slider in plays:
            page.get_by_text(showing, exact=True).click()
            page.wait_for_selector("#plot[aria-busy=false]")
            play = page.get_by_label(f"Play along {slider}", exact=True)
            play.press("Space")
            rate, pixels = page.evaluate(COUNT_FRAMES)
            play.press("Space")
            yield {
                "model": name,
                "showing": showing.lower(),
                "playing": slider,
                "frames a second": f"{rate:.0f}",
                "pixels": f"{round(np.median(pixels or [0]), -3):,.0f}",
            }


def plume_on(domain):
    """A network for the plume's runs, on any domain inside the plume's box."""
    plume = bc.datasets.plume(12, 0, n_parameters=2)
    points = np.pad(domain.points, [(0, 0), (0, 3 - domain.ndim)], constant_values=60)
    nearest = KDTree(plume.domain.points).query(points, workers=-1)[1]
    fields = plume.train_fields.astype(np.float32)[:, nearest].reshape(-1, *domain.shape)
    return bc.Surrogate(domain, "network").fit(plume.train_params, fields)


def large_models(folder):
    """Networks on a million cells of each kind, which are fitted unless the folder has them."""
    points = bc.datasets.plume(1, 0, n_cells=SIDE**3).domain
    box = np.transpose([points.points.min(axis=0), points.points.max(axis=0)])

    def hexahedra():
        cube = pyvista.RectilinearGrid(*(np.linspace(*ends, SIDE + 1) for ends in box))
        cube.cast_to_structured_grid().cast_to_unstructured_grid().rotate_z(5).save(folder / "cube.vtu")
        return bc.io.read_domain(folder / "cube.vtu")

    domains = {
        "a 2-D grid": lambda: bc.Grid(*(np.linspace(*ends, 10 * SIDE) for ends in box[:2])),
        "a 3-D mesh of hexahedra": hexahedra,
        "scattered points in 3-D": lambda: points,
    }
    for index, (name, domain) in enumerate(domains.items()):
        if not (path := folder / f"large{index}.barchan").exists():
            plume_on(domain()).save(path, snapshots=False)
        plays = [("Prediction", "time"), ("Prediction", "z") if index else ("Uncertainty", "time")]
        yield f"Network on {name}, 1,000,000 cells", path, plays


def flat_model(data, folder):
    """The puff on the cells of its own files, or else a study that needs no data; and its time's name."""
    if table := unpack_puff(data, folder):
        study = bc.io.read_study(table, "T")
        return "Puff", bc.Surrogate(study.domain, "joint").fit(study.params, study.fields), "time"
    problem = bc.datasets.mass_transfer(n_test=0)
    model = bc.Surrogate(problem.domain, "joint").fit(
        problem.train_params, {problem.field: problem.train_fields}
    )
    return "Mass transfer", model, "t"


def main():
    options = harness.parser(__doc__)
    options.add_argument("--keep", type=Path, help="a folder that keeps the large models between runs")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        name, model, clock = flat_model(arguments.data, Path(folder))
        flat, solid = Path(folder, "flat.barchan"), Path(folder, "solid.barchan")
        model.save(flat)
        harness.report("http", overheads(model, flat), arguments.publish)
        if not shutil.which("chromium"):
            return
        plume = bc.datasets.plume(16, 0)
        bc.Surrogate(plume.domain, "joint").fit(plume.train_params, plume.train_fields).save(solid)
        cases = [
            (
                f"{name}, {len(model.domain.volumes):,} cells",
                flat,
                [("Prediction", clock), ("Uncertainty", clock)],
            ),
            (
                f"Plume in 3-D, {len(plume.domain.volumes):,} cells",
                solid,
                [("Prediction", "time"), ("Prediction", "z")],
            ),
            *large_models(arguments.keep or Path(folder)),
        ]
        with sync_playwright() as driver:
            flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
            page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
            rows = [row for case in cases for row in frame_rates(page, *case)]
        harness.report("frames", rows, arguments.publish)


if __name__ == "__main__":
    main()
