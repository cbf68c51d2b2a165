import zipfile

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

import barchan as bc
from barchan.surrogate.matched import SparsePGD

X = np.linspace(0, 1, 101)
LINE = bc.Grid(X)
TIMES = np.linspace(0, 1, 5)


def puff(times):
    times = np.asarray(times)[..., None]
    return (1 + times) * norm.pdf(X, 0.25 + 0.5 * times, 0.04 + 0.02 * times)


def fit_puff(fields=None, **options):
    return bc.MatchedSurrogate(LINE, 30, **options).fit(TIMES, puff(TIMES) if fields is None else fields)


@pytest.mark.parametrize(("study", "worst"), [(bc.datasets.heat, 0.0367), (bc.datasets.mass_transfer, 0.04)])
def test_the_papers_problems_are_solved_as_well_as_in_its_tables(study, worst):
    problem = study()
    model = bc.MatchedSurrogate(problem.domain).fit(problem.train_params, problem.train_fields)
    assert model.errors(problem.test_params, problem.test_fields).mean() < 0.03
    assert model.errors(problem.test_params, problem.test_fields, "wasserstein").max() < worst


def test_halfway_between_two_gaussians_is_their_displacement_interpolant(domain, bump):
    ends = [bump(domain, 0.35, 0.08), 3 * bump(domain, 0.6, 0.11)]
    model = bc.MatchedSurrogate(domain, 200, sigma=0.07).fit([0, 1], ends)
    # The particles' centres are displaced, and their own width stays, so the whole is a little under 0.095.
    width = np.hypot(np.sqrt(np.square([0.08, 0.11]) - 0.07**2).mean(), 0.07)
    assert model.errors([[0.5]], [2 * bump(domain, 0.475, width)]) < 0.03
    assert model.predict_particles([0.5]) == pytest.approx(model.matching_.clouds.mean(axis=0), abs=1e-3)


def test_the_published_algorithms_follow_the_quantiles_of_figure_14():
    grid = bc.Grid(x := np.linspace(0, 1, 201))
    ends = [norm.pdf(x, 0.2, 0.05), (norm.pdf(x, 0.65, 0.04) + norm.pdf(x, 0.8, 0.05)) / 2]
    model = bc.MatchedSurrogate(grid, 15, optimizer="descent", matcher="genetic").fit([0, 1], ends)
    levels = np.linspace(0.02, 0.98, 49)
    first, last, halfway = (np.interp(levels, f.cumsum() / f.sum(), x) for f in (*ends, model.predict([0.5])))
    assert halfway == pytest.approx((first + last) / 2, abs=0.012)


@pytest.mark.parametrize(
    "flat", [bc.Grid([7.0], X), bc.Mesh(np.column_stack([X, 0 * X, 0 * X]), LINE.volumes)]
)
def test_axes_without_extent_change_nothing(flat):
    model = bc.MatchedSurrogate(flat, 30).fit(TIMES, puff(TIMES).reshape(-1, *flat.shape))
    assert model.predict([0.4]).ravel() == pytest.approx(puff(0.4), abs=0.3)


def test_a_probe_on_one_line_of_nodes_reads_the_whole_field(bump):
    grid = bc.Grid(*[X[::4]] * 2)
    model = bc.MatchedSurrogate(grid, 20).fit([0, 1], [bump(grid, 0.4, 0.1), bump(grid, 0.6, 0.1)])
    nodes, unit = 13 * 26 + np.arange(10, 15), np.array([[0.5]])
    part = model.fields_[0].model.at(nodes)
    assert part(unit).ravel() == pytest.approx(model.predict([0.5]).ravel()[nodes], rel=1e-5)
    assert part.at(np.array([2]))(unit).item() == pytest.approx(
        model.predict_at([0.5], [0.52, 0.48]), rel=1e-5
    )


def test_units_and_threads_do_not_matter():
    model = fit_puff()
    scaled = bc.MatchedSurrogate(bc.Grid(1e-6 * (X + 50)), 30).fit(1e4 * TIMES, 1e-12 * puff(TIMES))
    assert np.array_equal(fit_puff(n_jobs=1).predict([0.4]), model.predict([0.4]))
    assert scaled.sigma_ == pytest.approx(1e-6 * model.sigma_)
    assert 1e12 * scaled.predict([4e3]) == pytest.approx(model.predict([0.4]), abs=0.02)


def test_a_background_level_is_kept():
    assert fit_puff(293 + puff(TIMES)).predict([0.4]) == pytest.approx(293 + puff(0.4), abs=0.4)


def test_undershoots_holes_and_an_empty_snapshot_are_ordinary(rng):
    fields = (TIMES / (1 + TIMES))[:, None] * (puff(TIMES) + rng.normal(0, 0.05, (5, 101)))
    fields[:, :3] = np.nan
    model = fit_puff(fields.astype(np.float32))
    assert np.isnan(model.predict([0.6])[:3]).all()
    assert model.errors([[0.6]], [puff(0.6) * 0.6 / 1.6]) < 0.06
    assert np.nanmax(model.predict([0.0])) < 0.1


def test_named_fields_each_get_their_particles():
    model = fit_puff({"near": puff(TIMES), "far": puff(TIMES)[:, ::-1]})
    assert model.predict_particles([0])["far"].mean() == pytest.approx(0.75, abs=0.005)
    assert list(model.sigma_) == ["near", "far"]


@pytest.mark.parametrize(
    "regressor",
    [
        None,
        SparsePGD(degree=1, rank=1),
        make_pipeline(PolynomialFeatures(2), Ridge(1e-6)),
        GaussianProcessRegressor(2.0 * kernels.Matern(nu=2.5), optimizer=None),
        RandomForestRegressor(3),
    ],
)
def test_a_saved_model_predicts_the_same(regressor, tmp_path):
    model = fit_puff(regressor=regressor, energy=0.9)
    model.save(tmp_path / "model")
    loaded = bc.load(tmp_path / "model")
    assert np.array_equal(loaded.predict([0.4], return_std=True), model.predict([0.4], return_std=True))
    assert repr(loaded.regressor) == repr(model.regressor) == repr(regressor)
    loaded.save(tmp_path / "again")
    assert bc.load(tmp_path / "again").matching_.cost == model.matching_.cost


class OwnRegressor(LinearRegression):
    pass


@pytest.mark.parametrize("regressor", [OwnRegressor(), make_pipeline(FunctionTransformer(np.sinh), Ridge(0))])
def test_any_regressor_fits_but_code_is_not_saved(regressor, tmp_path):
    model = fit_puff(regressor=regressor)
    assert model.errors([[0.4]], [puff(0.4)]) < 0.3
    with pytest.raises(bc.InputError, match="holds no code"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new"), [('"Ridge"', '"Memory"'), ('["memory", null]', '["memory", "cache"]')]
)
def test_a_file_cannot_name_another_class_or_a_cache(old, new, tmp_path):
    fit_puff(regressor=make_pipeline(Ridge())).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as source, zipfile.ZipFile(tmp_path / "edited", "w") as edited:
        for name in source.namelist():
            edited.writestr(name, source.read(name).replace(old.encode(), new.encode()))
    with pytest.raises(bc.InputError, match="holds no code"):
        bc.load(tmp_path / "edited")


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        (np.gradient(puff(TIMES), axis=1), {}, "Use Surrogate, which takes signed"),
        (-puff(TIMES), {}, "Use Surrogate, which takes signed"),
        (np.dstack([puff(TIMES)] * 2), {}, "Use Surrogate, which takes vectors"),
        (np.ones((5, 101)), {}, "Use PODSurrogate"),
        (None, {"matcher": "best"}, "matcher"),
        (None, {"sigma": 0}, "sigma"),
        (None, {"energy": 99}, "energy"),
        (None, {"regressor": Ridge}, "such as Ridge"),
    ],
)
def test_refusals_give_the_remedy(fields, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        fit_puff(fields, **options)
