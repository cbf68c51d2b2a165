import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app

GEOMETRIES = pytest.mark.parametrize("geometry", ["", "--kappa 20"])


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in command else result.output


def block(row, column, height=2, width=2):
    image = np.zeros((16, 16), np.uint8)
    image[row : row + height, column : column + width] = 255
    return image


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, rng):
    """Two blocks 10 pixels apart; tall and wide bars in folders; the same bars as a table of points."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(block(2, 2)).save("a.png")
    Image.fromarray(block(8, 10)).save("b.png")
    for label, size in (("tall", (8, 2)), ("wide", (2, 8))):
        (tmp_path / "bars" / label).mkdir(parents=True)
        for index in range(8):
            Image.fromarray(block(*rng.integers(3, 6, 2), *size)).save(f"bars/{label}/{index}.png")
    bars = bc.io.read_collection("bars")
    bc.io.write_samples("points.csv", bars.measures, bars)
    pd.read_csv("points.csv").rename(columns={"x": "u", "y": "v"}).to_csv("points.csv", index=False)
    pd.DataFrame({"id": range(16), "label": bars.labels}).to_csv("labels.csv", index=False)


def test_distance_has_its_closed_form_and_names_the_solver():
    assert {"Wasserstein distance: 10", "Solver: exact"} <= set(run("distance a.png b.png").splitlines())
    apart = run("distance a.png b.png --kappa 2 --json")
    assert (apart["cost"], apart["solver"]) == (pytest.approx(2**2 * (4 + 4)), "exact")
    assert run("distance a.png b.png --kappa 2 --unit-mass --json")["cost"] == pytest.approx(2**2 * 2)


def test_large_images_go_to_the_grid_solver_and_every_command_says_so():
    rows, columns = np.indices((180, 180))
    blobs = [np.exp(-((rows - 87 - 3 * k) ** 2 + (columns - 86 - 4 * k) ** 2) / 1250) for k in range(3)]
    np.save("large.npy", blobs)
    found = run("distance large.npy --select 0,1 --json")
    assert (found["distance"], found["solver"]) == (pytest.approx(5, rel=0.01), "grid")
    for command in ("distance", "interpolate --select 0,2 -o path.npy", "barycenter", "embed -o vectors.npy"):
        assert re.search("Solver: .*grid", run(f"{command} large.npy"))
    assert run("distance a.png b.png --solver grid --json")["solver"] == "grid"


def test_the_matrix_is_the_same_for_images_and_for_their_pixels_as_points():
    run("distance bars -o matrix.csv")
    matrix = pd.read_csv("matrix.csv", index_col=0)
    np.testing.assert_allclose(run("distance points.csv --json")["distances"], matrix, atol=1e-7)
    pair = run("distance points.csv --select 0,9 --json")
    assert pair["distance"] == pytest.approx(matrix.loc["tall/0.png", "wide/1.png"])


def test_halfway_there_is_one_block_not_two_ghosts():
    run("interpolate a.png b.png --steps 3 -o frames.npy")
    np.testing.assert_allclose(
        255 * np.load("frames.npy"), [block(2, 2), block(5, 6), block(8, 10)], atol=1e-9
    )
    run("barycenter a.png b.png -o middle.png")
    np.testing.assert_array_equal(Image.open("middle.png"), block(5, 6))
    run("barycenter a.png b.png --kappa 2 --weights 3,1 -o faded.npy")
    np.testing.assert_allclose(255 * np.load("faded.npy"), 0.75**2 * block(2, 2) + 0.25**2 * block(8, 10))


@pytest.mark.parametrize("pair", ["a.png b.png", "points.csv --select 0,9 --kappa 9"])
def test_a_strip_and_a_gif_that_plays_forwards_and_back(pair):
    run(f"interpolate {pair} --steps 3 --blend")
    run(f"interpolate {pair} --steps 3 --blend -o path.gif")
    with Image.open("interpolation.png") as strip, Image.open("path.gif") as gif:
        assert strip.width / strip.height == pytest.approx(3 / 2, rel=0.1)
        assert gif.n_frames == 4


@pytest.mark.parametrize("geometry", ["", "--kappa 1000 --unit-mass"])
def test_pictures_keep_the_brightness_of_the_inputs(geometry):
    Image.fromarray(block(8, 10) // 5).save("dim.png")
    run(f"barycenter a.png dim.png {geometry} -o middle.png")
    np.testing.assert_array_equal(Image.open("middle.png"), block(5, 6) // 5 * 3)


def test_barycenters_by_label():
    run("barycenter points.csv --labels labels.csv --by-label --points 16 -o centres.csv")
    tall, wide = (np.ptp(each.points, axis=0) for each in bc.io.read_collection("centres.csv").samples)
    np.testing.assert_allclose([tall, wide], [[7, 1], [1, 7]], atol=1e-6)


@GEOMETRIES
def test_embed_matches_python_and_a_saved_model_reads_columns_by_name(geometry):
    run(f"embed points.csv {geometry} --unit-mass --points 9 --save embedding.barchan --labels labels.csv")
    table, model = pd.read_parquet("vectors.parquet"), bc.load("embedding.barchan")
    assert list(table)[:3] == ["id", "label", "v0"]
    np.testing.assert_array_equal(
        table.iloc[:, 2:], model.transform(bc.io.read_collection("points.csv").samples)
    )
    pd.read_csv("points.csv")[["id", "mass", "v", "u"]].to_parquet("swapped.parquet")
    run("embed swapped.parquet --model embedding.barchan -o again.npy")
    np.testing.assert_array_equal(np.load("again.npy"), table.iloc[:, 2:])


def test_embed_at_a_given_reference():
    run("embed a.png b.png --reference a.png -o vectors.csv")
    vectors = pd.read_csv("vectors.csv", index_col="name")
    np.testing.assert_allclose(vectors, [[0] * 8, [3, 4] * 4], atol=1e-12)


@pytest.mark.parametrize("samples", ["bars", "points.csv --labels labels.csv --kappa 20"])
def test_the_first_mode_parts_tall_from_wide(samples):
    found = run(f"modes {samples} -n 1 --scores scores.csv --scores scores.png --save pca.barchan --json")
    assert found["explained_variance_ratio"] == bc.load("pca.barchan").explained_variance_ratio_.tolist()
    scores = pd.read_csv("scores.csv")
    assert abs(np.corrcoef(scores["mode 1"], scores["label"] == "tall")[0, 1]) > 0.95
    assert Image.open("modes.png").format == Image.open("scores.png").format == "PNG"


@GEOMETRIES
def test_generated_bars_are_tall_or_wide(geometry):
    run(f"generate bars {geometry} --components 2 -n 6 --points 16 -o new")
    spreads = [
        np.cov(each.points.T, aweights=each.masses).diagonal()
        for each in bc.io.read_collection("new").measures
    ]
    assert len(spreads) == 6
    assert all(max(spread) > 5 * min(spread) for spread in spreads)


def test_classify_reports_saves_and_labels_new_samples():
    found = run("classify bars --kappa inf,4 --classifiers lda,knn --save best.barchan -o sweep.csv --json")
    assert (found["n_train"], found["n_test"], found["best"]["roc_auc"]) == (12, 4, 1)
    assert pd.read_csv("sweep.csv")["kappa"].tolist() == [np.inf, np.inf, 4, 4]
    assert run("classify bars --model best.barchan --json")["balanced_accuracy"] == 1
    Image.fromarray(block(4, 4, 7, 3)).save("new.png")
    run("classify new.png --model best.barchan -o new.csv")
    assert pd.read_csv("new.csv")["predicted"].tolist() == ["tall"]
    Image.fromarray(block(4, 4)[:12]).save("cropped.png")
    assert "(12, 16)" in run("classify cropped.png --model best.barchan", status=1)
    text = run("classify points.csv --labels labels.csv --kappa inf --classifiers svm --pos-label tall")
    assert "for class tall" in text
    assert "TPR 1.000, FPR 0.000" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("distance a.png", "at least 2 samples"),
        ("distance a.png c.png", "c.png: There is no file or folder"),
        ("distance a.png points.csv", "either images or tables"),
        ("distance a.png b.png --kappa 0", "kappa"),
        ("distance points.csv --select 1,99", "no sample 99"),
        ("interpolate bars", "two samples"),
        ("interpolate a.png b.png -o b.png", "b.png is an input"),
        ("barycenter bars --weights 1,2", "2 numbers for 16 samples"),
        ("barycenter points.csv -o centre.npy", "End it in"),
        ("embed points.csv --labels labels.csv -o labels.csv", "labels.csv is an input"),
        ("embed bars --reference bars", "A reference is one sample"),
        ("embed points.csv --reference a.png", "Give a reference like them"),
        ("modes bars -o same.png --scores same.png", "Two results"),
        ("generate bars -o .", "not empty"),
        ("barycenter bars -o bars/mean.png", "would become a sample of bars"),
        ("generate bars -o bars/new", "would become a sample of bars"),
        ("embed bars -o a.png/vectors.csv", "not a writable folder"),
        ("classify points.csv", "no labels"),
        ("classify bars --kappa small", "--kappa takes numbers"),
        ("classify bars --test-fraction 1", "No samples are left"),
        ("classify bars --model a.png", "not a barchan model"),
    ],
)
def test_mistakes_get_a_message(command, message):
    assert message in run(command, status=1)
