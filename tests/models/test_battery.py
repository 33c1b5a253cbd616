"""What every model does alike."""

import pickle
import subprocess
import sys
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

import urysohn_nb as un
from tests.models.kinds import EVERY_KIND, KINDS, MEMORY, fitted, record

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.filterwarnings("error", "ignore:partial_fit learns one step ahead")


@pytest.fixture(params=EVERY_KIND)
def kind(request):
    return request.param


with_lags_and_online_rule = pytest.mark.parametrize("kind", KINDS)


def learn_more(model):
    return getattr(model, "partial_fit", model.update)


def with_value(values, index, value):
    changed = values.astype(object if isinstance(value, str) else np.result_type(values, value))
    changed[index] = value
    return changed


def read_only(values):
    values = values.copy("K")
    values.flags.writeable = False
    return values


FORMS = {
    "list": np.ndarray.tolist,
    "float32 column": lambda a: a.astype(np.float32).reshape(len(a), -1),
    "big-endian": lambda a: a.astype(">f8"),
    "pandas": lambda a: pd.Series(a) if a.ndim == 1 else pd.DataFrame(a),
    "read-only": read_only,
    "odd view": lambda a: read_only(np.asfortranarray(a[::-1].repeat(2, axis=0)))[::-2],
}


@cache
def run_after_more(kind):
    x, y = record(kind)
    return learn_more(fitted(kind))(x, y).predict(x, y_initial=y[:4])


# These reach a kind's own loops as they are. The others are converted in one place for all.
UNCONVERTED = [(kind, form) for kind in EVERY_KIND for form in ("float32 column", "odd view")]


@pytest.mark.parametrize(
    ("kind", "form"), sorted({*UNCONVERTED, *product(["joint", "tree"], FORMS)})
)
def test_any_form_of_array_gives_the_same_and_is_left_unchanged(kind, form):
    warnings.filterwarnings("ignore", "A column-vector y")  # scikit-learn asks it of the tree
    x, y = record(kind)
    given_x, given_y = FORMS[form](x.copy()), FORMS[form](y.copy())
    model, expected = EVERY_KIND[kind]().fit(given_x, given_y), fitted(kind)
    assert_allclose(model.predict(given_x), expected.predict(x), atol=1e-9)
    assert_allclose(model.predict_ahead(given_x, given_y), expected.predict_ahead(x, y), atol=1e-9)
    assert_allclose(
        learn_more(model)(given_x, given_y).predict(given_x, y_initial=given_y[:4]),
        run_after_more(kind),
        atol=1e-9,
    )
    assert_array_equal(np.ravel(given_x), x.ravel())
    assert_array_equal(np.ravel(given_y), y)


def test_small_integers_give_the_same_as_floats(kind):
    x, y = ((scale * part).round() for scale, part in zip((30, 20), record(kind), strict=True))
    model = EVERY_KIND[kind]().fit(x.astype(np.int8), y.astype(np.int8))
    assert_allclose(
        model.predict(x.astype(np.int8)), EVERY_KIND[kind]().fit(x, y).predict(x), atol=1e-9
    )


@with_lags_and_online_rule
def test_gaps_cost_only_the_rows_that_need_them_with_one_warning(kind):
    x, y = record(kind)
    x[100], y[200] = np.nan, np.nan
    used = 298 - MEMORY - 1 - 2 * ("feedback" in kind)
    with pytest.warns(UserWarning, match=rf"{used} of 298 rows \(9\d\.\d%\)") as heard:
        model = EVERY_KIND[kind]().fit(x, y)
    assert len(heard) == 1 and heard[0].filename == __file__
    assert np.flatnonzero(np.isnan(model.predict(x))).tolist() == [100, 101, 102]
    assert model.score(x, y) > 0.8


@with_lags_and_online_rule
def test_a_free_run_restarts_after_a_gap(kind):
    model, (x, _) = fitted(kind), record(kind)
    x[100] = np.nan
    assert_allclose(model.predict(x)[100:], model.predict(x[100:]), atol=1e-12)


def test_masked_and_pandas_missing_values_are_gaps(kind):
    model, (x, _) = fitted(kind), record(kind)
    x[100] = np.nan
    masked = np.ma.array(np.nan_to_num(x), mask=np.isnan(x))
    for given in (masked, pd.DataFrame(x).astype("Float64")):
        assert_array_equal(model.predict(given), model.predict(x))


BAD = {
    "infinite x": (lambda x, y: (with_value(x, 7, np.inf), y), r"x\[7\b.*NaN"),
    "infinite y": (lambda x, y: (x, with_value(y, 9, -np.inf)), r"y\[9\].*NaN"),
    "huge integer": (lambda x, y: (x, [10**400, *y[1:]]), r"y\[0\].*NaN"),
    "text x": (lambda x, y: (with_value(x, 7, "n/a").tolist(), y), r"x\[7\b.*n/a.*to_numeric"),
    "text y": (lambda x, y: (x, with_value(y, 9, "1.5")), r"y\[9\].*to_numeric"),
    "dates": (lambda x, y: (x, np.arange(300).astype("M8[ns]")), r"y\[0\].*date"),
    "durations": (lambda x, y: (x, np.arange(300).astype("m8[ns]")), r"y\[0\].*date"),
    "complex": (lambda x, y: (x + 1j, y), "x is complex.*real and imaginary"),
    "complex object": (lambda x, y: (x, [None, np.complex64(1j), *y[2:]]), r"y\[1\].*complex"),
    "unequal": (lambda x, y: (x, y[1:]), "x has 300 samples and y has 299. Cut"),
    "empty": (lambda x, y: (x[:0], y[:0]), "x has 0 samples"),
    "two outputs": (lambda x, y: (x, np.c_[y, y]), "MultiOutputRegressor"),
}
BAD_FOR_A_FIT = {
    "too few": (lambda x, y: (x[5:7], y[5:7]), "Too few samples.*lower (memory|the order)"),
    "constant": (lambda x, y: (0 * x, y), "x is constant.*varies"),
    "all gaps": (lambda x, y: (x * np.nan, y), "x is all NaN"),
    "lengths": (lambda x, y: (x, y, [100, 100]), "lengths.*300.*200"),
}


@pytest.mark.parametrize("case", [*BAD, *BAD_FOR_A_FIT])
def test_bad_data_is_named_and_leaves_the_model_as_it_was(kind, case):
    spoil, message = (BAD | BAD_FOR_A_FIT)[case]
    model = fitted(kind)
    before = pickle.dumps(model)
    methods = [model.fit, learn_more(model), model.predict_ahead] if case in BAD else [model.fit]
    if case == "two outputs" and kind not in KINDS:  # these may be fitted to several
        methods = methods[1:]
    for method in methods:
        with pytest.raises(ValueError, match=message):
            method(*spoil(*record(kind)))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("rate", [0, -0.1, 1.01, np.nan, "fast"])
@with_lags_and_online_rule
def test_a_bad_rate_is_refused(kind, rate):
    model = fitted(kind).set_params(learning_rate=rate)
    before = pickle.dumps(model)
    for method in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=r"learning_rate must be in \(0, 1\]"):
            method(*record(kind))
    assert pickle.dumps(model) == before


def test_predict_refuses_infinity_and_another_number_of_inputs(kind):
    model, (x, _) = fitted(kind), record(kind)
    with pytest.raises(ValueError, match=r"x\[7\b"):
        model.predict(with_value(x, 7, np.inf))
    with pytest.raises(ValueError, match="one column for each input"):
        model.predict(np.c_[x, x])


@with_lags_and_online_rule
def test_the_first_outputs_assume_that_the_input_stood_at_its_first_value(kind):
    model, (x, _) = fitted(kind), record(kind)
    led = np.concatenate([x[:1].repeat(MEMORY, axis=0), x])
    # A gap before the lead holds any feedback at its start until x[0].
    led[0] = np.nan
    assert_allclose(model.predict(led)[MEMORY:], model.predict(x), atol=1e-12)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "feedback" not in kind])
def test_the_first_outputs_are_never_fitted(kind):
    x, y = record(kind)
    y[:2] = y[1::-1]  # swapped, so that y's range and spread stay
    assert y[0] != y[1]
    assert_allclose(EVERY_KIND[kind]().fit(x, y).predict(x), fitted(kind).predict(x), atol=1e-8)


def test_records_laid_end_to_end_never_read_each_other(kind):
    x, y = record(kind)
    model = EVERY_KIND[kind]().fit(x, y, lengths=[120, 180])
    apart = np.r_[model.predict(x[:120]), model.predict(x[120:])]
    assert_array_equal(model.predict(x, lengths=[120, 180]), apart)
    if not model.predictor_.takes_measurements:
        y[120:122] = y[121:119:-1]
        assert_allclose(
            EVERY_KIND[kind]().fit(x, y, [120, 180]).predict(x), model.predict(x), atol=1e-8
        )


def test_the_top_of_the_range_belongs_to_the_last_cell(kind):
    model, top = fitted(kind), record(kind)[0][[6, 6, 6]]
    assert_allclose(model.predict(top), model.predict(top - 1e-9), atol=1e-5)


def test_values_outside_the_range_give_one_warning_with_the_count(kind):
    model, (x, y) = fitted(kind), record(kind)
    x[[20, 40, 60]] = 4.5
    for call in (model.predict, lambda x: model.predict_ahead(x, y), lambda x: model.score(x, y)):
        with pytest.warns(UserWarning, match="3 of 300 samples of x") as heard:
            assert np.isfinite(call(x)).all()
        assert len(heard) == 1 and heard[0].filename == __file__


@pytest.mark.parametrize("side", [-1, 1])
@with_lags_and_online_rule
def test_outside_the_range_a_constant_basis_holds_and_the_others_go_straight_on(kind, side):
    warnings.filterwarnings("ignore", ".*outside the trained range")
    model, (x, _) = fitted(kind), record(kind)

    def at(value):
        point = x[:1].copy()
        point.flat[0] = side * value
        return model.predict(point)[0]

    if kind in ("cascade", "tree"):  # straight only once every later function is past its edge
        assert at(3e3) - at(2e3) == pytest.approx(at(2e3) - at(1e3), rel=1e-2)
        assert at(2e3) != at(1e3)
    else:
        slope = 0 if kind == "online" else (at(4) - at(4 - 1e-6)) / 1e-6
        assert at(14) == pytest.approx(at(4) + 10 * slope, abs=1e-3)


def test_a_fit_starts_afresh_and_leaves_the_global_generator_alone(kind):
    model, (x, y) = fitted(kind), record(kind)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert learn_more(model)(x, y[::-1]) is model
    assert model.fit(x, y) is model
    assert_array_equal(model.predict(x), fitted(kind).predict(x))
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_another_process_gets_the_same_and_loads_no_plotting():
    script = """
import pickle, sys
from tests.models.kinds import EVERY_KIND, KINDS, fitted, record
runs = {kind: fitted(kind).predict(record(kind)[0]) for kind in KINDS}
pickle.dump((runs, list(sys.modules)), sys.stdout.buffer)
"""
    runs, modules = pickle.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    for kind in KINDS:
        assert_array_equal(runs[kind], fitted(kind).predict(record(kind)[0]))
    assert not {"plotly", "ipywidgets", "anywidget"} & set(modules)


def test_score_is_r2_of_the_free_run(kind):
    model, (x, y) = fitted(kind), record(kind)
    given = model.dynamics_.start_rows if model.dynamics_.recursive else 0
    errors = (y - model.predict(x, y_initial=y[:given]))[given:]
    assert model.score(x, y) == pytest.approx(1 - np.mean(errors**2) / y[given:].var())
    with pytest.raises(ValueError, match="nothing to score"):
        model.score(x, y * np.nan)


@pytest.mark.parametrize("length", [0, 1, 20, 400])
def test_y_initial_is_returned_with_feedback_and_ignored_without(kind, length):
    model, (x, y) = fitted(kind), record(kind)
    given = np.resize(y, length) + 0.01
    run = model.predict(x, y_initial=given)
    assert len(run) == len(x)
    if model.predictor_.takes_measurements and length:
        assert_array_equal(run[:length], given[:300])
    else:
        assert_array_equal(run, model.predict(x))


@with_lags_and_online_rule
def test_a_stream_takes_one_sample_as_it_stands(kind):
    x, y = record(kind)
    singly = fitted(kind)
    for sample in range(3):
        singly.partial_fit(x[sample], y[sample])
    assert_allclose(singly.predict(x), fitted(kind).partial_fit(x[:3], y[:3]).predict(x))
    assert not np.array_equal(singly.predict(x), fitted(kind).predict(x))


@with_lags_and_online_rule
def test_the_learning_curve_is_bounded(kind):
    model = fitted(kind).partial_fit(*record(kind, 5000))
    assert 0 < len(model.learning_curve_) == len(model.learning_curve_samples_) <= 256
    assert (model.learning_curve_ > 0).all()


def test_pandas_in_gives_a_series_on_its_index_and_the_names(kind):
    x, y = record(kind)
    index, names = pd.date_range("2020", periods=300, freq="s"), ["pump", "valve"][: x.ndim]
    x = pd.DataFrame(x, index, names) if x.ndim > 1 else pd.Series(x, index, name="pump")
    y = pd.Series(y, index, name="level")
    model = EVERY_KIND[kind]().fit(x, y)
    expected = pd.Series(fitted(kind).predict(x.to_numpy()), index, name="level")
    pd.testing.assert_series_equal(model.predict(x), expected)
    assert model.predict_ahead(x, y).index.equals(index)
    assert (model.input_names_, model.output_names_) == (names, ["level"])
    if x.ndim > 1:
        with pytest.raises(ValueError, match="in that order"):
            model.predict(x[names[::-1]])
        with pytest.raises(ValueError, match="in that order"):
            model.partial_fit(x[names[::-1]].iloc[0], y.iloc[0])


def labelled(kind, freq="2s"):
    (x, y), index = record(kind), pd.date_range("2020", periods=300, freq=freq)
    table = pd.DataFrame(x, index, ["pump", "valve"][: x.ndim]).assign(level=y)
    table.attrs["units"] = {"pump": "%", "level": "m", "other": "K"}
    return table.drop(columns="level"), table["level"]


@cache
def fitted_to_labelled(kind):
    """Shared, so no test may change it."""
    return EVERY_KIND[kind]().fit(*labelled(kind))


def test_the_step_and_the_units_reach_the_file_the_plausible_models_and_the_c(kind, tmp_path):
    fitted_to_labelled(kind).save(tmp_path / "model.npz")
    model = un.load(tmp_path / "model.npz")
    for each in (model, *model.plausible_models_):
        assert (each.sample_time_, each.units_) == (2.0, {"pump": "%", "level": "m"})
    assert '"pump" in "%"' in model.to_c() and "One step is 2 s" in model.to_c()
    assert model.set_params(sample_time=3).plausible_models_[0].sample_time_ == 3


def test_times_that_contradict_the_model_are_refused(kind):
    model, (x, y) = fitted_to_labelled(kind), labelled(kind)
    for call in (
        lambda x, y: model.predict(x),
        model.predict_ahead,
        model.score,
        learn_more(model),
    ):
        with pytest.raises(ValueError, match="goes backwards"):
            call(x[::-1], y[::-1])
        with pytest.raises(ValueError, match="4 s apart.*steps of 2 s"):
            call(x[::2], y[::2])
    model.predict(pd.concat([x, x]), lengths=[300, 300])
    with pytest.warns(UserWarning, match="uneven: 1 of 249 steps"):
        model.predict(x.drop(x.index[100:150]))
    with pytest.raises(ValueError, match="goes backwards"):
        model.start(y_past=y[::-1])
    with pytest.raises(ValueError, match="y_past starts at .*00:00:20 and the input at"):
        model.start(x[:10], y[10:20])
    if model.predictor_.takes_measurements:
        with pytest.raises(ValueError, match="y_initial starts at"):
            model.predict(x[10:], y[:10])
    for call in (model.fit, learn_more(model)):
        with pytest.raises(ValueError, match="different indexes"):
            call(x[1:], y[:-1])


def test_rows_with_no_memory_may_come_in_any_order():
    x, y = labelled("batch")
    assert un.Urysohn(1, 4).fit(x, y).predict(x[::-3]).index.equals(x.index[::-3])


@pytest.mark.parametrize("kind", ["additive", "cascade", "state space", "per output"])
def test_a_constant_column_is_refused_by_its_name(kind):
    x, y = labelled("additive")
    with pytest.raises(ValueError, match="The column 'valve' of x is constant at 7"):
        EVERY_KIND[kind]().fit(x.assign(valve=7), y)


def test_a_tree_names_its_column_too():
    x, y = labelled("batch")
    for learn in (un.UrysohnTree().fit, un.UrysohnTree().partial_fit):
        with pytest.raises(ValueError, match="The column 'pump' of x is constant"):
            learn(x.assign(pump=7), y)


def test_the_tags_tell_which_kinds_take_several_outputs(kind):
    several = kind in ("state space", "per output")
    assert get_tags(EVERY_KIND[kind]()).target_tags.multi_output == several


def test_sample_time_only_labels_and_is_saved(kind, tmp_path):
    x, y = record(kind)
    model = EVERY_KIND[kind]().set_params(sample_time=0.25).fit(x, y)
    model.save(tmp_path / "model.npz", keep_records=True)
    model = un.load(tmp_path / "model.npz")
    assert model.sample_time == 0.25
    assert_array_equal(model.predict(x), fitted(kind).predict(x))


def test_a_clone_has_the_settings_and_nothing_learned(kind):
    model = clone(fitted(kind))
    assert is_regressor(model) and repr(model) == repr(EVERY_KIND[kind]())
    assert vars(model).keys() == model.get_params().keys()
    for use in (lambda: model.predict([0.0]), lambda: model.learning_curve_, model.to_c):
        with pytest.raises(NotFittedError):
            use()


@with_lags_and_online_rule
def test_a_grid_search_finds_the_memory(kind):
    warnings.filterwarnings("ignore", ".*outside the trained range")
    grid = {"memory": [1, MEMORY]}
    if kind == "cascade":
        grid = {"stages": [[un.Urysohn(memory, 2)] for memory in grid["memory"]]}
    search = GridSearchCV(EVERY_KIND[kind](), grid, cv=TimeSeriesSplit(2), error_score="raise")
    scores = search.fit(*record(kind, 900)).cv_results_["mean_test_score"]
    assert search.best_index_ == 1 and scores[1] > 0.8


def test_several_outputs_work_through_the_wrapper(kind):
    x, y = record(kind)
    both = MultiOutputRegressor(EVERY_KIND[kind]()).fit(x, np.c_[y, 2 * y]).predict(x)
    assert_allclose(both, fitted(kind).predict(x)[:, None] * [1, 2], atol=1e-6)
