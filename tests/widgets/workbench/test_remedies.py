import numpy as np
import pandas as pd

import urysohn_nb as un
from urysohn_nb.widgets import Workbench


def kinds(bench):
    return [finding.kind for finding in bench.findings]


def press(bench, label):
    """The button beside a finding, whose words are on the page."""
    rows = [row.children for row in bench._advice.children]
    assert len(rows) == len(bench.findings)
    (button,) = (b for _, *buttons in rows for b in buttons if b.description.startswith(label))
    button.click()


def test_clipping_drift_and_few_values(assert_reproduced):
    bench = Workbench(memory=20, delay=7, levels=12)
    assert kinds(bench) == ["clipping", "drift", "few_values"]
    assert bench.picture.scores["Held-out RMSE, free run"] > 2
    for label in ("Leave them out", "Remove the drift", "Use 6 levels"):
        press(bench, label)
    assert kinds(bench) == ["few_values"] and bench.model.levels == 6
    assert len(bench._advice.children[0].children) == 1
    assert bench.picture.scores["Held-out RMSE, free run"] < 0.4  # the noise is 0.3
    assert_reproduced(bench)


def test_a_closed_loop_is_fitted_from_the_set_point():
    bench = Workbench(example="closed_loop")
    assert un.analysis.step_responses(bench.model).gains[0] < 0
    press(bench, "Fit from 'set_point'")
    assert "closed_loop" not in kinds(bench)
    assert un.analysis.step_responses(bench.model).gains[0] > 0


def test_oversampling(save, assert_reproduced):
    t = np.arange(6000.0)
    x = np.sin(t / 100) + np.sin(t / 61)
    bench = Workbench(save(pd.DataFrame({"t": t, "x": x, "y": np.roll(x, 30)})[30:]))
    press(bench, "Keep 1 sample in")
    assert "oversampling" not in kinds(bench)
    assert bench.model.sample_time == bench.state["decimate"] > 5
    assert_reproduced(bench)


def test_an_input_that_never_changes(make_table, save):
    bench = Workbench(save(make_table().assign(idle=1.0)), inputs=["valve", "idle"])
    assert bench.model is None and "'idle' never changes" in bench.message
    press(bench, "Leave it out")
    assert bench.model.input_names_ == ["valve"]


def test_uneven_time(make_table, save, assert_reproduced):
    table = make_table()
    table["time"] += np.random.default_rng(1).uniform(-0.1, 0.1, len(table))
    bench = Workbench(save(table))
    assert kinds(bench) == ["uneven_time"]
    press(bench, "Resample")
    assert "uneven_time" not in kinds(bench)
    assert_reproduced(bench)
