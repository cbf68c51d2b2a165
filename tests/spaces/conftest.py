import pytest

import barchan as bc


@pytest.fixture(
    params=[bc.Wasserstein(), bc.HellingerKantorovich(0.15), bc.HellingerKantorovich(2.0)], ids=repr
)
def space(request):
    return request.param


@pytest.fixture
def cloud(rng):
    def draw(count, ndim=2, shift=0.0):
        return bc.Measure(rng.random((count, ndim)) + shift, rng.uniform(0.2, 2, count) / count)

    return draw
