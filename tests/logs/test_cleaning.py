import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import urysohn_nb as un
from urysohn_nb.analysis import clean, diagnose, rmse

pytestmark = pytest.mark.filterwarnings("ignore:.*gaps", "ignore:.*outside the trained range")

ROWS = np.arange(1500)
TIMES = pd.date_range("2025-03-01", periods=1500, freq="10s", name="when")


def heater(seed, noise=0.05):
    random = np.random.default_rng(seed)
    x = np.repeat(random.uniform(0, 100, 1500), random.integers(3, 15, 1500))[:1500]
    y = 20 + lfilter([0, 0, 0, 0.2], [1, -0.8], 40 * np.tanh(x / 60))
    return x, y + random.normal(0, noise, 1500)


X, Y = heater(0)


def error(x, y, lengths=None):
    model = un.Urysohn(36, 6, basis="cubic").fit(x, y, lengths=lengths)
    x_test, y_test = heater(1, noise=0)
    return rmse(y_test[40:], np.asarray(model.predict(x_test))[40:])


def taking(rows):
    return X[rows], Y[rows]


def timed(rows):
    return pd.Series(X, TIMES).iloc[rows], pd.Series(Y, TIMES).iloc[rows]


SPOILT = {
    "code in y": ("error_code", X, np.where(ROWS % 500 == 200, -999, Y)),
    "code in x": ("error_code", np.where(ROWS % 500 == 200, 32767, X), Y),
    "drop-outs": ("error_code", X, np.where(ROWS % 300 > 290, 0, Y)),
    "spikes": ("spikes", X, Y + 12 * (ROWS % 100 == 7) - 9 * (ROWS % 400 > 397)),
    "one huge spike": ("spikes", X, Y + 1e5 * (ROWS == 700)),
    "frozen": ("frozen", X, np.where((ROWS > 600) & (ROWS < 850), Y[600], Y)),
    "frozen to the end": ("frozen", X, np.where(ROWS > 1300, Y[1300], Y)),
    "held": ("held_output", X, Y[ROWS // 3 * 3]),
    "held by another clock": ("held_output", X, Y[np.ceil(ROWS // 2.5 * 2.5).astype(int)]),
    "interpolated": ("held_output", X, np.interp(ROWS, ROWS[2::3], Y[2::3])),
    "interpolated and rounded": ("held_output", X, np.interp(ROWS, ROWS[1::2], Y[1::2]).round(3)),
    "some rows twice": ("repeated_rows", *taking(np.repeat(ROWS, 1 + (ROWS % 13 == 0)))),
    "all rows twice": ("repeated_rows", *taking(np.repeat(ROWS, 2))),
    "overlap": ("repeated_rows", *taking(np.r_[0:700, 600:1500])),
    "drift": ("drift", X, Y + np.linspace(-3, 3, 1500)),
    "newest first": ("unsorted_time", *timed(ROWS[::-1])),
    "stamps twice": ("uneven_time", *timed(np.repeat(ROWS, 1 + (ROWS % 13 == 0)))),
    "outages": ("uneven_time", *timed(ROWS[ROWS % 300 < 280])),
}


@pytest.mark.parametrize("fault", SPOILT)
def test_each_fault_is_named_and_its_remedy_restores_the_clean_fit(fault):
    kind, x, y = SPOILT[fault]
    before = np.array(x), np.array(y)
    (finding,) = diagnose(x, y)
    assert finding.kind == kind and finding.action
    log = clean(x, y, json.loads(json.dumps([finding.cure])))
    assert error(log.x, log.y, log.lengths) < 2.5 * error(X, Y)
    assert diagnose(log.x, log.y, lengths=log.lengths) == []
    np.testing.assert_array_equal((x, y), before)
    names = {"un": un, "x": x, "y": y}
    exec(re.search(r"\w+ = un\.[\w.]+\(.*?\)(\.[xy])?", finding.remedy)[0], names)
    as_written = (names["log"].x, names["log"].y) if "log" in names else (names["x"], names["y"])
    np.testing.assert_array_equal(as_written, (log.x, log.y))


def test_several_outputs_are_each_named_and_cured_in_any_order():
    y = pd.DataFrame({"sound": heater(0, 0.1)[1], "bad": SPOILT["frozen"][2] + 0}, TIMES)
    y.iloc[[100, 300], 1], y.iloc[900, 0] = -999, 5.0
    x = pd.DataFrame({"valve": X}, TIMES)
    findings = diagnose(x, y, fitted=np.c_[Y, Y])
    assert [(finding.kind, finding.column) for finding in findings] == [
        ("error_code", "bad"),
        ("spikes", "sound"),
        ("frozen", "bad"),
    ]
    assert "rows 601 to 849" in findings[2].message
    log = clean(x, y, findings[::-1])
    pd.testing.assert_frame_equal(log.x, x)
    assert log.y.isna().sum().to_dict() == {"sound": 1, "bad": 251}


def test_a_cure_serves_for_another_log_and_leaves_a_sound_one_alone():
    cures = [
        diagnose(*SPOILT[fault][1:])[0] for fault in ("code in y", "spikes", "held", "overlap")
    ]
    x, y = heater(2)
    np.testing.assert_array_equal(clean(x, y, cures).y, y)
    y[[5, 50]] = -999, 90
    assert np.flatnonzero(np.isnan(clean(x, y, cures).y)).tolist() == [5, 50]


@pytest.mark.parametrize("held_out", [(1100, 1500), (500, 900), (0, 300)])
def test_the_drift_is_learned_without_the_held_out_rows_and_taken_out_of_them_too(held_out):
    y = SPOILT["drift"][2]
    steady = clean(X, y, ["drift"], held_out=held_out).y
    assert (steady - Y).std() < 0.1
    changed = y + 50 * ((held_out[0] <= ROWS) & (held_out[1] > ROWS))
    np.testing.assert_allclose(
        changed - clean(X, changed, "drift", held_out=held_out).y, y - steady
    )


def test_records_and_the_held_out_stretch_follow_the_rows():
    remedies = [{"kind": "oversampling", "factor": 5}, "repeated_rows"]
    log = clean(*SPOILT["all rows twice"][1:], remedies, [1000, 2000], held_out=(2000, 3000))
    assert (log.lengths.tolist(), log.factor, log.held_out) == ([100, 200], 5, (200, 300))
    log = clean(X, Y, remedies[:1], held_out=([100, 1000], [200, 1500]))
    assert log.held_out == ([20, 200], [40, 300])


def test_a_few_missing_stamps_are_filled():
    log = clean(*timed(ROWS[ROWS % 100 != 50]), ["uneven_time"])
    assert log.y.index.equals(TIMES) and log.y.index.name == "when" and len(log.lengths) == 1


@pytest.mark.parametrize(
    ("remedies", "held_out", "message"),
    [
        (["spike"], None, "kind must be one of"),
        ([{"kind": "spikes", "column": "T"}], None, "column of the remedy 'spikes'"),
        ([{"kind": "clipping", "top": 1}], None, "no setting 'top'"),
        ([{"kind": "error_code", "values": ["n/a"]}], None, "values"),
        (["drift"], (0, 2000), "held_out must be"),
    ],
)
def test_bad_remedies_are_refused(remedies, held_out, message):
    with pytest.raises(ValueError, match=message):
        clean(X, Y, remedies, held_out=held_out)
