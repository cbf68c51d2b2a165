import numpy as np
import pytest

import barchan as bc


@pytest.mark.filterwarnings("ignore::barchan.ExtrapolationWarning")
def test_pod_is_chosen_to_survive_a_query_beyond_the_runs(shared_data):
    """One test run of Graetz's problem lies outside the range, where the likeliest kernel is 68% wrong."""
    study = np.load(shared_data / "graetz" / "graetz.npz")
    model = bc.PODSurrogate(bc.Mesh(study["points"], study["volumes"]))
    model.fit(study["train_params"], study["train_fields"])
    assert model.errors(study["test_params"], study["test_fields"]).mean() < 1e-3
