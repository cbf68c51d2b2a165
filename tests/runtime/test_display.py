import base64
import io
import re

import numpy as np
import pytest
from matplotlib.image import imread

import barchan as bc
from barchan.runtime.display import percent

MARKUP = "<script>alert(1)</script>"


def shown(thing):
    return thing._repr_mimebundle_(include=None, exclude=None)["text/html"]


def picture(html):
    return imread(io.BytesIO(base64.b64decode(re.search(r"base64,([^\"]+)", html)[1])))


@pytest.mark.parametrize(
    ("fraction", "text"),
    [(0.12345, "12.3%"), (12.345, "1230%"), (0.00001, "0.001%"), (np.nan, "n/a")],
)
def test_percentages_have_three_digits(fraction, text):
    assert percent(fraction) == text


@pytest.mark.parametrize("ndim", [1, 2, 5])
def test_a_cloud_shows_its_size_and_a_picture(ndim, rng):
    html = shown(bc.Measure(rng.normal(size=(30, ndim))))
    assert f"30 points in {ndim}-D, total mass 1" in html
    red, green, *_ = np.moveaxis(picture(html), -1, 0)
    assert (red - green > 0.2).sum() > 300


def test_an_image_is_shown_with_its_first_row_on_top():
    image = np.zeros((8, 8))
    image[:2] = 1
    pixels = picture(shown(bc.Measure.from_field(image)))
    column = pixels[:, pixels.shape[1] // 2, 1]
    assert column[len(column) // 8] > 0.9
    assert column[len(column) // 2] < 0.1


def test_an_empty_measure_has_no_picture():
    assert "<img" not in shown(bc.Measure(np.empty((0, 2))))


def test_a_surrogate_lists_its_fields_and_ranges_as_text():
    model = bc.PODSurrogate(bc.Grid([0, 1]))
    assert model._repr_mimebundle_() == {"text/plain": "PODSurrogate(<Grid of 2 nodes on [0, 1]>)"}
    html = shown(model.fit({MARKUP: [1.5, 2.5]}, {"<T>": [[0, 1], [0, 2]]}))
    assert "<td>&lt;script&gt;alert(1)&lt;/script&gt;</td><td>1.5</td><td>2.5</td>" in html
    assert "&lt;T&gt;" in html


def test_modes_list_their_variance_and_long_lists_are_cut(rng):
    clouds = [bc.Measure(rng.normal(size=(12, 2))) for _ in range(20)]
    pca = bc.TangentPCA(bc.HellingerKantorovich(3), n_components=15, reference=clouds[0]).fit(clouds)
    html = shown(pca)
    assert f"<td>1</td><td>{percent(pca.explained_variance_ratio_[0])}</td>" in html
    assert "<td>…</td>" in html
    assert "<td>15</td>" not in html
    assert "reference of 12 points" in shown(pca.embedding_)
