import asyncio
import json
import random
import threading

import numpy as np
import pandas as pd
import pytest

import urysohn_nb as un
from urysohn_nb.core.progress import progress
from urysohn_nb.widgets import Workbench
from urysohn_nb.widgets.controls import Choice, Slider, Toggle
from urysohn_nb.widgets.workbench import pipeline, settings, structures


@pytest.fixture(scope="module")
def searched(make_table, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log.csv"
    make_table().to_csv(path, index=False)
    bench = Workbench(path, effort="quick", identified=True)
    return bench, bench.state


@pytest.fixture
def bench(searched):
    """One search serves all tests that leave the log alone."""
    bench, state = searched
    bench.set(**state)
    return bench


def scores(bench):
    return dict(bench.view.frame["scores"])


def assert_answered(bench):
    """A current picture with a model, or words of ours; never a traceback."""
    assert bench.error is None or isinstance(bench.error, ValueError), bench.error
    assert "encountered in" not in bench.message
    if bench.error is None:
        assert bench.picture.work.state == bench.state
    assert bench.message or (bench.model is not None and scores(bench))


def test_identify_beats_the_first_look_on_the_held_out_stretch(bench, assert_reproduced):
    assert bench.model is bench.result.model
    assert (bench.model.delay, bench.model.sample_time, bench.message) == (2, 0.5, "")
    assert float(scores(bench)["Held-out RMSE, free run"]) < 0.03
    assert_reproduced(bench)
    bench.set(identified=False)
    assert bench.result is None and float(scores(bench)["Held-out RMSE, free run"]) > 0.2


def test_the_state_rebuilds_a_search(bench):
    bench.set(page="candidates", candidate=2)
    twin = Workbench(**json.loads(json.dumps(bench.state)))
    assert (twin.state, twin.code()) == (bench.state, bench.code())
    assert twin.view.frame["figures"] == bench.view.frame["figures"]


def test_the_best_candidate_of_each_kind_has_every_page_and_its_code(bench, assert_reproduced):
    result = bench.result
    leaders = result.ranking.drop_duplicates("kind")
    assert {"linear", "operator"} < set(leaders.kind)
    for rank in set(leaders.index + 1) & set(structures.ranks(result)):
        for page in settings.PAGES:
            bench.set(candidate=int(rank), page=page)
            assert (bench.error, bench.message) == (None, "")
            assert bench.view.frame["figures"] or "un.read_table" in bench._details.value
        assert bench.result is result
        assert_reproduced(bench)


def test_adjusting_by_hand_keeps_the_candidates_other_settings(bench, assert_reproduced):
    bench.set(levels=9, basis="constant")
    assert (bench.model.levels, bench.model.basis, bench.model.delay) == (9, "constant", 2)
    assert_reproduced(bench)
    bench.set(memory=256, levels=64)
    assert bench.model is None and "Lower Memory" in bench.message
    bench.set(candidate=2)
    assert bench.state["levels"] == "auto" and bench.message == ""


def test_the_held_out_stretch_is_never_learned(make_table, save):
    table = make_table()
    clean = Workbench(save(table), position=50)
    table.loc[90:149, ["valve", "flow"]] *= 7
    spoiled = Workbench(save(table, "other.csv"), position=50)
    np.testing.assert_allclose(spoiled.model.kernel_, clean.model.kernel_)
    assert scores(spoiled) != scores(clean)
    spoiled.set(held_out=0)
    assert not any("Held-out" in label for label in scores(spoiled))


def test_another_log_ends_the_search_and_another_file_clears_its_settings(bench, save):
    bench.panel.widgets["held_out"].value = 40
    assert bench.result is None and not bench.state["identified"]
    bench.set(output="valve", inputs="flow", high=0.5, memory=3)
    bench.panel.widgets["example"].list.value = "amplifier"
    assert bench.state == settings.DEFAULTS | {
        "example": "amplifier",
        "held_out": 40,
        "effort": "quick",
    }
    assert (bench.model.input_names_, bench.message) == (["x"], "")


def test_a_file_that_changes_is_read_again(make_table, save):
    bench = Workbench(save(make_table()))
    save(make_table(300))
    bench.set(page="data")
    assert "300 samples" in bench.picture.note


def test_an_unreadable_file_leaves_nothing_to_download(make_table, save):
    bench = Workbench(save(make_table()), page="download")
    assert bench._download_row.layout.display is None
    bench.set(path="no such file.csv", page="download")
    assert "There is no file 'no such file.csv'" in bench.message
    assert bench.view.frame["outdated"] and bench._download_row.layout.display == "none"
    assert bench.findings == [] and bench._details.value == ""


def test_reading_options_settle_a_file_and_its_warnings_stay(tmp_path, assert_reproduced):
    rows = [f"{i % 7},{i % 5}25;{i % 3},{i % 7}25" for i in range(1, 60)]
    (tmp_path / "log.csv").write_text("\n".join(["a;b", *(f"1{row}" for row in rows), "ERR;1"]))
    bench = Workbench(tmp_path / "log.csv", decimal=",")
    for page in ("data", "fit"):
        bench.set(page=page)
        assert "ERR" in bench.message
    assert bench.model.input_range_[0, 1] < 17
    assert_reproduced(bench)


def test_a_log_too_short_to_search_can_be_fitted_by_hand(make_table, save):
    bench = Workbench(save(make_table(100)), identified=True, memory=3, levels=5)
    assert "identify needs 150" in bench.message and bench.model.levels == 5


def test_dates_with_a_jump_give_records_and_a_sample_time(make_table, save, assert_reproduced):
    table = make_table()
    minutes = pd.to_timedelta(np.r_[0:100, 500:640], "min")
    table["time"] = pd.Timestamp("2024-05-20", tz="UTC") + minutes
    bench = Workbench(save(table[::-1]))
    assert [finding.kind for finding in bench.findings] == ["unsorted_time", "time_jump"]
    assert bench.model.sample_time == 60 and "in 2 records" in bench.picture.note
    assert_reproduced(bench)


@pytest.mark.parametrize("example", ["heater", "closed_loop", "amplifier", "sunspots"])
def test_the_examples_without_a_network_have_every_page(example, assert_reproduced):
    bench = Workbench(example=example)
    for page in settings.PAGES:
        bench.set(page=page)
        assert bench.message == "" and bench.model is not None
    assert_reproduced(bench)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a,b\n",
        "a,b\n1,2\n",
        "a,b\n1,2\n2,1\n3,5\n",
        "a,b\nx,y\nz,w\n",
        "y\n" + "1\n" * 50,
        "t,x,y\n" + "1,2,3\n1,3,4\n" * 30,
        "x,y\n" + "1,inf\n2,3\n" * 30,
        "x,y\n" + "1,1e200\n2,3\n" * 30,
        "x,y\n" + "1,\n,3\n2,\n,4\n" * 30,
        "x,y\n" + "1,\n2,\n" * 30,
        "t,x,y\n" + "".join(f"{2**i},{i % 3},{i % 5}\n" for i in range(60)),
    ],
    ids=range(12),
)
def test_a_useless_file_gets_words(text, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    bench = Workbench(tmp_path / "log.csv")
    for page in settings.PAGES:
        bench.set(page=page, identified=page == "download", detrend=page == "data")
        assert_answered(bench)
    assert bench.message


def stops(control):
    if isinstance(control, Slider):
        return list(control.values)
    if isinstance(control, Choice):
        return list(control.options)
    if isinstance(control, Toggle):
        return [False, True]
    columns = ["time", "valve", "flow", "absent"]
    return {
        "time": [None, "", *columns],
        "inputs": [None, [], ["valve"], ["time", "valve"], columns],
        "output": [None, *columns],
        "candidate": [None, 2, 999],
        "low": ["", "-1e9", "0", "words", "1e9"],
        "high": ["", "1e9", "1", "nan", "-1e9"],
        "encoding": ["", "utf-16", "unheard-of"],
        "sheet": ["", "absent"],
        "page": list(settings.PAGES),
    }.get(control.name, [])


def test_every_extreme_gives_a_picture_or_a_message(bench):
    start = bench.state
    for control in bench.panel.controls.values():
        values = stops(control)
        for value in values if len(values) < 7 else [*values[:2], values[-1]]:
            bench.set(**start)
            bench.panel.widgets[control.name].value = value
            assert_answered(bench)


@pytest.mark.parametrize("seed", range(25))
def test_a_random_state_is_drawn_afresh_and_reproduced(bench, seed, assert_reproduced):
    dice = random.Random(seed)
    controls = [control for control in bench.panel.controls.values() if stops(control)]
    for control in dice.sample(controls, 6):
        bench.panel.widgets[control.name].value = dice.choice(stops(control))
        assert_answered(bench)
    if bench.error is None:
        assert_reproduced(bench)
    if not bench.state["identified"]:
        twin = Workbench(**json.loads(json.dumps(bench.state)))
        assert str(twin.error) == str(bench.error)
        assert bench.error or twin.view.frame["figures"] == bench.view.frame["figures"]


def test_stop_keeps_the_best_so_far_while_the_kernel_stays_free(make_table, save, monkeypatch):
    bench = Workbench(save(make_table()), effort="quick")
    trial, threads = un.analysis.holdout.Holdout.trial, []

    def counted(holdout, candidate):
        threads.append(threading.current_thread())
        if len(threads) == 6:
            bench._stop()
        return trial(holdout, candidate)

    async def press_identify():
        bench._identify.click()
        assert bench._tabs.disabled
        await bench._task

    monkeypatch.setattr(un.analysis.holdout.Holdout, "trial", counted)
    asyncio.run(press_identify())
    assert threading.main_thread() not in threads and len(threads) <= 7
    assert bench.result.interrupted and not bench._tabs.disabled
    bench.set(page="download")
    assert bench.model is bench.result.model and "best model so far" in bench.message
    bench.identify()
    assert not bench.result.interrupted and bench.message == ""


def test_stop_before_any_model_returns_to_the_first_look(make_table, save, monkeypatch):
    bench = Workbench(save(make_table()))

    def stopped_at_once(*_):
        bench._stop()
        with progress("Identifying") as report:
            report(0.0)

    async def press_identify():
        bench._identify.click()
        await bench._task

    monkeypatch.setattr(pipeline, "identify", stopped_at_once)
    asyncio.run(press_identify())
    assert bench.error is None and "First look" in bench.picture.note
