import pytest
from fastapi.testclient import TestClient

from barchan.app import create_app


def ask(model, **body):
    return TestClient(create_app(model), base_url="http://localhost").post("/api/quantities", json=body)


@pytest.mark.parametrize("params", [{"at": 0.8, "tilt": 2}, [[0.8, 2], [1.1, 3]]])
def test_quantities_are_the_librarys(model, params):
    texts = ["peak = max(T)", "mean(U.y, x=1:)"]
    answer = ask(model, params=params, quantities=texts, std=True).json()
    for key, expected in zip(("values", "std"), model.quantity(texts, params, return_std=True), strict=True):
        assert answer[key] == {label: value.tolist() for label, value in expected.items()}
    assert answer["extrapolated"] == []


def test_refusals(model, cloud_modes, monkeypatch):
    mistake = ask(model, params=[0.8, 2], quantities=["max(p)"])
    assert mistake.status_code == 422 and "nothing called 'p'" in mistake.json()["detail"]
    assert ask(model, params=[0.8, 2], quantities=[]).status_code == 422
    assert ask(cloud_modes, params=[0], quantities=["1"]).status_code == 404
    monkeypatch.setattr("barchan.app.api.MAX_REDUCED_VALUES", 300)
    assert ask(model, params=[[0.8, 2]] * 2, quantities=["max(T)"]).status_code == 413
    assert ask(model, params=[0.8, 9], quantities=["log(-at)"]).json() == {
        "values": {"log(-at)": None},
        "extrapolated": ["tilt"],
    }
