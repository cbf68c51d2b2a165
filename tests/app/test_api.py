import io
import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import barchan as bc
from barchan.app import create_app
from barchan.surrogate.modes import Modes

ROW = {"at": 0.8, "tilt": 2}


def client_of(model, **options):
    return TestClient(create_app(model, **options), base_url="http://localhost:8000")


@pytest.fixture(scope="module")
def client(model):
    return client_of(model, hosts=["Twin.Lab"])


def floats(values):
    return np.array(values, dtype=float)


def test_metadata_describe_the_model(client, model):
    facts = client.get("/api/model").json()
    assert facts["parameters"][1] == {"name": "tilt", "low": 1, "high": 4, "logarithmic": False}
    assert [(field["name"], field["components"]) for field in facts["fields"]] == [("T", 1), ("U", 2)]
    assert facts["domain"] == {"type": "Grid", "ndim": 2, "shape": [21, 11]}
    assert facts["training_params"] == model.training_params_.tolist()
    assert client.get("/api/domain").json()["points"] == model.domain.points.tolist()
    paths = {"/api/model", "/api/domain", "/api/predict", "/api/quantities"}
    assert set(client.get("/openapi.json").json()["paths"]) == paths


@pytest.mark.parametrize("params", [ROW, [0.8, 2], [[0.8, 2], [1, 3]], {"tilt": 2, "at": [0.8, 1]}])
def test_json_holds_exactly_the_librarys_prediction(client, model, params):
    answer = client.post("/api/predict", json={"params": params, "std": True}).json()
    for key, expected in zip(("values", "std"), model.predict(params, return_std=True), strict=True):
        for name in "TU":
            np.testing.assert_array_equal(floats(answer[key][name]), expected[name])
    assert answer["extrapolated"] == []


@pytest.mark.parametrize("std", [False, True])
def test_binary_holds_exactly_the_librarys_prediction(client, model, std):
    answer = client.post("/api/predict", json={"params": ROW, "field": "U", "format": "binary", "std": std})
    values = np.frombuffer(answer.content, "<f8").reshape(json.loads(answer.headers["X-Shape"]))
    mean, deviation = model.predict(ROW, return_std=True)
    np.testing.assert_array_equal(values, [mean["U"], deviation["U"]] if std else mean["U"])


def test_points_are_read_without_the_whole_field(client, model):
    points = [[1.05, 0.5], [0.7, 0.7]]
    answer = client.post("/api/predict", json={"params": ROW, "points": points, "field": "T"}).json()
    assert answer["values"] == {"T": model.predict_at(ROW, points)["T"].tolist()}


@pytest.mark.filterwarnings("error::barchan.ExtrapolationWarning")
def test_extrapolation_is_named_in_the_answer(client):
    query = {"params": [[1.5, 1], [1, 9]], "field": "T"}
    assert client.post("/api/predict", json=query).json()["extrapolated"] == ["tilt"]
    assert (
        client.post("/api/predict", json=query | {"format": "binary"}).headers["X-Extrapolated"] == '["tilt"]'
    )


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("at=1", 422, "Invalid JSON"),
        ("{}", 422, "params: Field required"),
        ('{"params": {"at": NaN, "tilt": 2}}', 422, "params.at: Input should be a finite number"),
        ({"params": {"at": "one", "tilt": 2}}, 422, "params.at: Input should be a valid number"),
        ({"params": [1, None]}, 422, "params.1: Input should be a valid number"),
        ({"params": {"at": 1}}, 422, "No value for tilt"),
        ({"params": ROW | {"tlit": 1}}, 422, "no parameter 'tlit'"),
        ({"params": [1, 2, 3]}, 422, "has 2 parameters"),
        ({"params": [[1, 2], [1]]}, 422, "Parameters must be numbers"),
        ({"params": {"at": [1, 1], "tilt": [1, 2, 3]}}, 422, "same length"),
        ({"params": {"at": [], "tilt": 2}}, 422, "params is empty"),
        ({"params": ROW, "field": "p"}, 422, "no field 'p'. The fields are T, U"),
        ({"params": ROW, "feild": "T"}, 422, "feild: Extra inputs"),
        ({"params": ROW, "format": "xml"}, 422, "'json' or 'binary'"),
        ({"params": ROW, "format": "binary"}, 422, "holds one field"),
        ({"params": ROW, "points": [[1, 2, 3]]}, 422, "points"),
        ({"params": ROW, "points": []}, 422, "points"),
        ({"params": [[1, 2]] * 20_000}, 413, "13,860,000 values"),
        (" " * 2_000_001, 413, "limit of 2,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_its_fault(client, body, status, cause):
    answer = client.post("/api/predict", content=body if isinstance(body, str) else json.dumps(body))
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def test_a_body_of_unstated_length_is_limited_too(client):
    assert client.post("/api/predict", content=(b" " * 500_000 for _ in range(5))).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "twin.lab:8000", "Origin": "http://twin.lab:8000"}, 200),
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Host": "other.example:8000"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_this_servers_names_and_pages_are_answered(client, headers, status):
    for answer in (
        client.get("/", headers=headers),
        client.post("/api/predict", json={"params": ROW}, headers=headers),
    ):
        assert answer.status_code == status
        assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert "Access-Control-Allow-Origin" not in answer.headers


def test_only_the_pages_own_files_are_served(client):
    assert client.get("/static/main.js").headers["Content-Type"].startswith("text/javascript")
    assert [client.get(path).status_code for path in ("/static/server.py", "/docs")] == [404, 404]


def test_an_odd_name_stays_inside_its_header():
    name = "α\r\nX-Other: 1"  # noqa: RUF001
    client = client_of(bc.PODSurrogate(bc.Grid([0, 1])).fit({name: [1, 2]}, [[0, 1], [0, 2]]))
    answer = client.post("/api/predict", json={"params": [5], "format": "binary"})
    assert json.loads(answer.headers["X-Extrapolated"]) == [name]
    assert "at least 3" in client.post("/api/predict", json={"params": [1], "std": True}).json()["detail"]


def test_modes_are_served_by_their_scores(cloud_modes, image_modes):
    answer = client_of(image_modes).post("/api/predict", json={"params": {"mode1": 1}}).json()
    np.testing.assert_array_equal(answer["values"]["density"], image_modes.at([1, 0]))

    client = client_of(cloud_modes)
    particles = client.post("/api/predict", json={"params": [1]}).json()["values"]["particles"]
    cloud = cloud_modes.at([1])
    np.testing.assert_array_equal(particles, np.column_stack([cloud.points, cloud.masses]))
    table = pd.read_csv(io.BytesIO(client.post("/page/download", json={"params": [1]}).content))
    np.testing.assert_allclose(table[["x", "y", "mass"]], particles)
    figure = client.post("/page/figure", json={"params": [1], "limits": [0, 3], "label": "$mass^"})
    assert json.loads(Image.open(io.BytesIO(figure.content)).text["Parameters"]) == {"mode1": 1}
    assert client.get("/api/domain").status_code == 404
    assert client.post("/api/predict", json={"params": [[0], [1]]}).status_code == 422


@pytest.mark.parametrize("wrap", [np.array, lambda waves: list(map(bc.SignedMeasure.from_field, waves))])
def test_signed_modes_are_served_with_both_signs(wrap):
    waves = [np.roll([1.0, -1, 0, 0, 0, 0, 0, 0], shift) for shift in (1, 3, 5)]
    client = client_of(bc.TangentPCA(n_components=1).fit(wrap(waves)))
    answer = client.post("/api/predict", json={"params": [0]}).json()
    np.testing.assert_allclose(answer["values"]["density"], waves[1], atol=0.05)
    facts = json.loads(client.post("/page/frame", json={"params": [0]}).headers["X-Facts"])
    assert facts["usual"] == pytest.approx([-1, 1], abs=0.05)


def test_a_moving_mesh_gives_its_nodes_at_the_parameters_and_results_come_beside_fields():
    lengths = np.linspace(1, 2, 5)
    rods = [bc.Mesh(np.linspace(0, length, 5), np.full(5, length / 5)) for length in lengths]
    fields = {"T": bc.ShapedField([rod.points[:, 0] for rod in rods], rods)}
    client = client_of(bc.PODSurrogate(rods[0]).fit({"length": lengths}, fields, {"mass": 3 * lengths}))
    assert client.get("/api/model").json()["shape_moves"]
    points = client.post("/api/domain", json={"params": [1.6]}).json()["points"]
    np.testing.assert_allclose(np.ravel(points), np.linspace(0, 1.6, 5), atol=1e-3)
    values = client.post("/api/predict", json={"params": [1.6]}).json()["values"]
    assert (list(values), values["mass"]) == (["T", "mass"], pytest.approx(4.8, abs=0.01))

    scalars = client_of(bc.Surrogate().fit({"length": lengths}, results={"mass": 3 * lengths}))
    assert (
        "no fields" in scalars.post("/api/predict", json={"params": [1], "format": "binary"}).json()["detail"]
    )


def test_a_frame_evaluates_the_model_only_where_it_is_drawn(monkeypatch):
    grid = bc.Grid(range(30), range(20), range(10))
    client = client_of(bc.PODSurrogate(grid).fit([1, 2], [np.zeros(grid.shape), np.ones(grid.shape)]))
    sizes, evaluate = [], Modes.__call__
    monkeypatch.setattr(
        Modes, "__call__", lambda self, unit: sizes.append(len(self.mean)) or evaluate(self, unit)
    )
    query = {"params": [1.5], "view": {"axis": 2, "position": 4}}
    assert json.loads(client.post("/page/frame", json=query).headers["X-Facts"])["range"] == pytest.approx(
        [0.5] * 2, abs=0.2
    )
    assert sizes == [30 * 20]
    assert client.post("/page/frame", json=query, headers={"X-Model": "another"}).status_code == 409


def test_other_models_are_refused(cloud_modes):
    with pytest.raises(bc.InputError, match="Serve a surrogate or a TangentPCA"):
        create_app(cloud_modes.embedding_)
