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
from urysohn_nb.widgets.lab import Job
from urysohn_nb.widgets.workbench import pipeline, settings


def operator_rank(bench):
    return next(n for n, name in pipeline.ranks(bench.result).items() if name[:8] == "Urysohn(")


def scores(bench):
    return dict(bench.view.frame["scores"])


def assert_answered(bench):
    """A current picture with a model, or words. conftest.py sees that the words are our own."""
    assert bench.error is None or isinstance(bench.error, ValueError), bench.error
    assert "encountered in" not in bench.message
    if bench.error is None:
        assert bench.picture.work.state == bench.state
    assert bench.message or (bench.model is not None and scores(bench))


def test_identify_beats_the_first_look_on_the_held_out_stretch(bench):
    assert bench.model is bench.result.model
    assert (bench.model.delay, bench.model.sample_time_, bench.message) == (2, 0.5, "")
    assert float(scores(bench)["Held-out RMSE, free run"]) < 0.03
    bench.set(identified=False)
    assert bench.result is None and float(scores(bench)["Held-out RMSE, free run"]) > 0.2


@pytest.mark.slow
def test_the_state_rebuilds_a_search(bench):
    bench.set(page="candidates", candidate=2)
    twin = Workbench(**json.loads(json.dumps(bench.state)))
    assert (twin.state, twin.code()) == (bench.state, bench.code())
    assert twin.view.frame["figures"] == bench.view.frame["figures"]


@pytest.mark.slow
def test_the_best_candidate_of_each_kind_has_every_page_and_its_code(bench, assert_reproduced):
    result = bench.result
    leaders = result.ranking.drop_duplicates("kind")
    assert {"linear", "operator"} < set(leaders.kind)
    for rank in set(leaders.index + 1) & set(pipeline.ranks(result)):
        for page in settings.PAGES:
            bench.set(candidate=int(rank), page=page, samples=100)
            if page == "tuning" and "no tuning is safe" in bench.message:
                continue
            assert (bench.error, bench.message) == (None, "")
            assert bench.view.frame["figures"] or "un.read_log" in bench._details.value
        assert bench.result is result
        assert_reproduced(bench)


@pytest.mark.slow
def test_adjusting_by_hand_keeps_the_candidates_other_settings(bench, assert_reproduced):
    bench.set(candidate=operator_rank(bench), levels=9, basis="constant")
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


def test_no_control_discards_a_search(bench, see):
    winner, screen = bench.model, see(bench)
    bench.panel.widgets["effort"].value = "thorough"
    assert bench.model is winner and "Held-out fit, free run" in screen.scores
    screen.pick("output", ("spare",))
    assert bench.result is None and "Search 1, of 'flow' from 'valve', is kept" in screen.advice
    screen.pick("output", ("flow",))
    assert bench.model is winner
    screen.pick("example", "amplifier")
    assert bench.model.input_names_ == ["x"] and "First look" in bench.picture.note
    screen.press("Back to it")
    assert bench.model is winner and bench.state["path"] == "log.csv"
    screen.pick("search", 0)
    assert bench.result is None
    screen.pick("search", 1)
    assert bench.model is winner


def test_rows_that_the_winner_has_learned_are_never_called_held_out(bench, see):
    winner, screen = bench.model, see(bench)
    bench.panel.widgets["position"].value = 0
    assert bench.model is winner and "may have seen the held-out stretch" in screen.advice
    assert list(screen.scores) == ["This log's fit, free run", "This log's RMSE, free run"]
    screen.press("Back to its settings")
    assert bench.state["position"] == 100 and "Held-out fit, free run" in screen.scores


@pytest.mark.slow
def test_a_second_log_scores_the_model_and_can_join_the_first(bench, see, make_table, save):
    winner, screen, second = bench.model, see(bench), make_table(200, seed=1)
    bench._upload._arrived(save(second, "second.csv"))
    assert bench.model is winner and "scored here on all of second.csv" in screen.advice
    wanted = un.analysis.compare(winner, second[["valve"]], second.flow)
    assert bench.picture.scores["This log's RMSE, free run"] == pytest.approx(wanted.rmse)
    screen.press("Fit on both")
    assert bench.state["search"] == 2 and bench.result.lengths.tolist() == [150, 180]
    assert float(screen.scores["Held-out RMSE, free run"]) < 0.03
    screen.pick("search", 1)
    assert bench.model is winner and not bench.state["more"]

    # With two searches of the same columns, the older one is on screen.
    bench.set(path=save(make_table(names=("t", "u", "y")), "wrong.csv"))
    assert "Search 1, of" in screen.advice
    screen.press("Back to it")
    assert bench.model is winner
    bench.set(path="wrong.csv")
    bench.set(path=save(make_table(seed=2), "third.csv"))
    assert bench.model is winner


def test_a_second_log_scores_the_candidate_as_it_was_changed_by_hand(
    bench, see, make_table, save, assert_reproduced
):
    bench.set(candidate=(operator := operator_rank(bench)), levels=3)
    tuned, second = bench.model, make_table(200, seed=1)
    wanted = un.analysis.compare(tuned, second[["valve"]], second.flow).rmse
    bench.set(path=save(second, "second.csv"))
    assert bench.model is tuned and "scored here on all of second.csv" in see(bench).advice
    for each in (bench, Workbench(keep=True)):
        assert (each.state["candidate"], each.state["levels"]) == (operator, 3)
        assert each.picture.scores["This log's RMSE, free run"] == pytest.approx(wanted)
    assert_reproduced(bench)
    save(make_table(seed=5))
    assert "has changed or gone" in Workbench(keep=True).message


@pytest.mark.parametrize(
    "wrong", ["", "u,y\n" + "1,2\n3,5\n2,1\n" * 20, "flow\n" + "1\n4\n2\n" * 20]
)
def test_a_wrong_file_in_between_loses_nothing(wrong, bench, make_table, save, tmp_path):
    cures, winner = [{"kind": "error_code", "column": "flow", "values": [-999.0]}], bench.model
    bench.set(remedies=cures, high=9)
    (tmp_path / "wrong.csv").write_text(wrong)
    bench.set(path="wrong.csv")
    for each in (Workbench(keep=True), bench):
        each.set(path=save(make_table(seed=1), "right.csv"))
        assert [each.state[name] for name in ("remedies", "high", "search")] == [cures, "9", 1]
    assert bench.model is winner


@pytest.mark.parametrize(
    "thinning", [{"decimate": 2}, {"remedies": [{"kind": "oversampling", "factor": 2}]}]
)
def test_keeping_fewer_samples_carries_over_only_to_the_same_step(thinning, make_table, save):
    bench = Workbench(save(make_table()), inputs="valve", output="flow", high=9, **thinning)
    bench.set(path=save(make_table().assign(time=np.arange(240) * 3), "slow.csv"))
    assert (bench.model.sample_time_, bench.state["high"]) == (3, "9")
    bench.set(path=save(make_table(seed=1), "same.csv"))
    assert bench.model.sample_time_ == 1


def test_logs_with_different_steps_are_neither_joined_nor_scored_in_silence(
    bench, see, make_table, save
):
    save(make_table().assign(time=np.arange(240.0)), "slow.csv")
    bench.set(path="slow.csv")
    assert "0.5 s apart and this log's 1 s" in see(bench).advice
    assert "its score here means nothing" in see(bench).report.partition("<nav>")[0]
    bench.set(more=["log.csv"])
    assert "[1.0, 0.5] s apart" in bench.message


def test_a_file_of_the_same_plant_takes_over_the_settings_and_another_does_not(make_table, save):
    bench = Workbench(save(make_table()), output="valve", inputs="flow", high=0.5, held_out=40)
    bench.set(path=save(make_table(seed=1), "same.csv"))
    assert (bench.model.output_names_[0], bench.state["high"]) == ("valve", "0.5")
    bench.set(memory=3)
    bench.set(path=(other := save(make_table(names=("t", "u", "y")), "other.csv")))
    assert bench.state == settings.DEFAULTS | {"path": str(other), "held_out": 40}
    assert (bench.model.input_names_, bench.message) == (["u"], "")


def test_a_file_that_grows_is_read_again_only_with_notice(bench, see, make_table, save):
    winner, screen = bench.model, see(bench)
    save(make_table(300))
    bench.panel.widgets["page"].value = "data"
    assert "240 samples" in bench.picture.note and "log.csv has changed" in screen.advice
    screen.press("Read it again")
    assert "300 samples, where there were 240" in bench.message and bench.model is winner
    save(make_table(320))
    bench.set(page="data")
    assert "320 samples" in bench.picture.note and "read again" in bench.message


def test_a_saved_model_opens_and_waits_for_its_log(bench, see, assert_reproduced):
    bench.model.save("model.npz")
    fresh = Workbench("model.npz")
    assert repr(fresh.model) == repr(bench.model) and fresh.message == ""
    assert not see(fresh).scores and "To score it, upload a log" in see(fresh).advice
    for page in settings.PAGES:
        fresh.set(page=page)
        assert fresh.message == ""
    fresh.set(path="log.csv")
    assert float(see(fresh).scores["This log's RMSE, free run"]) < 0.03
    assert_reproduced(fresh)
    see(fresh).press("Close it")
    assert "First look" in fresh.picture.note


def test_an_npz_file_of_signals_is_a_log(make_table, tmp_path):
    np.savez(tmp_path / "log.npz", **make_table())
    assert Workbench(tmp_path / "log.npz").model.input_names_ == ["valve"]


def test_several_outputs_have_every_page_and_download(bench, see, assert_reproduced):
    bench.set(output=["flow", "spare"], memory=3, levels=6)
    assert float(see(bench).scores["Held-out fit of flow, free run"].rstrip("%")) > 90
    assert float(see(bench).scores["Held-out fit of spare, free run"].rstrip("%")) < 10
    for page in settings.PAGES:
        bench.set(page=page)
        assert bench.message == "" and "No " not in bench.picture.note
    assert_reproduced(bench)
    assert all(bench._file(name) for name in bench._downloads["download"].labels)


@pytest.mark.slow
@pytest.mark.parametrize("outputs", [["flow"], ["flow", "spare"]])
def test_every_control_works_on_the_best_candidate_of_each_kind(bench, outputs):
    bench.set(output=outputs)
    bench.identify()
    result = bench.result
    changes = [{"basis": "cubic"}, {"basis": "constant"}, {"levels": 2}, {"feedback": 1}]
    changes += [{"feedback": 0}, {"memory": 1}, {"delay": 1}, {"smoothing": 1.0}]
    beyond_some_kinds = [{"basis": "constant"}, {"memory": 1}]
    for rank in set(result.ranking.drop_duplicates("kind").index + 1) & set(pipeline.ranks(result)):
        for change in changes:
            bench.set(candidate=int(rank), **dict.fromkeys(settings.BY_HAND, "auto") | change)
            (name,) = change
            if change in beyond_some_kinds and bench.message.startswith(f"{name} must be"):
                continue
            assert bench.model is not None and bench.error is None, (rank, change, bench.message)
            offered = "un-absent" not in bench.panel.widgets[name]._dom_classes
            assert ("no such" in bench.message) if not offered else ("=" not in bench.message)


def test_smooth_suits_a_model_with_straight_feedback(bench):
    model = un.Urysohn(3, 6, feedback=1, feedback_levels=2)
    model.fit(*(pd.read_csv("log.csv")[name] for name in ("valve", "flow"))).save("model.npz")
    bench.set(saved="model.npz", basis="cubic")
    assert (bench.model.basis, bench.model.feedback, bench.message) == ("cubic", 1, "")


def test_a_doubt_about_a_file_points_to_a_control(tmp_path):
    (tmp_path / "log.csv").write_text("".join(f"{i * 5 % 7},{i * 4 % 9}\n" for i in range(60)))
    bench = Workbench(tmp_path / "log.csv")
    assert "Set 'Decimal mark' under More options" in bench.message and "=" not in bench.message
    bench.set(decimal=".")
    assert bench.message == "" and bench.model.n_features_in_ == 1


def test_an_unreadable_file_leaves_nothing_to_download(make_table, save):
    bench = Workbench(save(make_table()), page="download")
    assert bench._downloads["download"].layout.display is None
    bench.set(path="no such file.csv", page="download")
    assert "There is no file 'no such file.csv'" in bench.message
    assert bench.view.frame["outdated"] and bench._downloads["download"].layout.display == "none"
    assert bench.findings == [] and bench._details.value == ""


def test_reading_options_settle_a_file_and_its_warnings_stay(tmp_path, see, assert_reproduced):
    rows = [f"{i % 7},{i % 5}25;{i % 3},{i % 7}25" for i in range(1, 60)]
    (tmp_path / "log.csv").write_text("\n".join(["a;b", *(f"1{row}" for row in rows), "ERR;1"]))
    bench = Workbench(tmp_path / "log.csv", decimal=",")
    for page in ("data", "fit"):
        bench.set(page=page)
        assert "ERR" in see(bench).advice
    assert bench.model.input_range_[0, 1] < 17
    assert_reproduced(bench)


def test_a_log_too_short_to_search_can_be_fitted_by_hand(make_table, save):
    bench = Workbench(save(make_table(60)), identified=True, memory=3, levels=5)
    assert "has 60 samples, of which 45 are for training" in bench.message
    assert bench.model.levels == 5


def test_dates_with_a_jump_give_records_and_a_sample_time(make_table, save, assert_reproduced):
    table = make_table()
    minutes = pd.to_timedelta(np.r_[0:100, 500:640], "min")
    table["time"] = pd.Timestamp("2024-05-20", tz="UTC") + minutes
    bench = Workbench(save(table[::-1]))
    assert [finding.kind for finding in bench.findings] == ["unsorted_time", "time_jump"]
    assert bench.model.sample_time_ == 60 and "in 2 records" in bench.picture.note
    assert_reproduced(bench)


@pytest.mark.parametrize("example", ["heater", "closed_loop", "amplifier", "sunspots"])
@pytest.mark.slow
def test_the_examples_without_a_network_have_every_page(example, assert_reproduced):
    bench = Workbench(example=example)
    for page in settings.PAGES:
        bench.set(page=page)
        assert bench.message == "" and bench.model is not None
    assert_reproduced(bench)


USELESS = [
    ("", "no row of numbers"),
    ("a,b\n", "no row of numbers"),
    ("a,b\n1,2\n", "'b' never changes"),
    ("a,b\n1,2\n2,1\n3,5\n", "The log has 3 samples"),
    ("a,b\nx,y\nz,w\n", "no row of numbers"),
    ("y\n" + "1\n" * 50, "'y' never changes"),
    ("t,x,y\n" + "1,2,3\n1,3,4\n" * 30, "The log has 60 samples"),
    ("x,y\n" + "1,inf\n2,3\n" * 30, "is inf"),
    ("x,y\n" + "1,1e200\n2,3\n" * 30, "is 1e+200"),
    ("x,y\n" + "1,\n,3\n2,\n,4\n" * 30, "leave 0 complete rows"),
    ("x,y\n" + "1,\n2,\n" * 30, "The log has 60 samples"),
    ("t,x,y\n" + "".join(f"{2**i},{i % 3},{i % 5}\n" for i in range(8)), "Identify needs"),
]


@pytest.mark.parametrize(("text", "words"), USELESS, ids=range(len(USELESS)))
@pytest.mark.slow
def test_a_useless_file_gets_words_that_name_its_fault(text, words, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    bench = Workbench(tmp_path / "log.csv")
    for page in settings.PAGES:
        bench.set(page=page, identified=page == "download", detrend=page == "data")
        assert_answered(bench)
    assert words in bench.message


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
        "output": [None, [], ["flow", "spare"], *columns],
        "search": [0, 1, 7],
        "more": [["absent.csv"], ["log.csv"]],
        "saved": ["absent.npz", "log.csv"],
        "candidate": [None, 2, 999],
        "low": ["", "-1e9", "0", "words", "1e9"],
        "high": ["", "1e9", "1", "nan", "-1e9"],
        "encoding": ["", "utf-16", "unheard-of"],
        "sheet": ["", "absent"],
        "page": list(settings.PAGES),
    }.get(control.name, [])


@pytest.mark.slow
def test_every_extreme_gives_a_picture_or_a_message(bench):
    start = bench.state
    for control in bench.panel.controls.values():
        values = stops(control)
        for value in values if len(values) < 7 else [*values[:2], values[-1]]:
            bench.set(**start)
            bench.panel.widgets[control.name].value = value
            assert_answered(bench)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_a_random_state_is_drawn_afresh_and_reproduced(bench, seed, assert_reproduced):
    dice = random.Random(seed)
    controls = [control for control in bench.panel.controls.values() if stops(control)]
    for control in dice.sample(controls, 6):
        bench.panel.widgets[control.name].value = dice.choice(stops(control))
        assert_answered(bench)
    if bench.error is None and (bench.result is None or bench.model is not bench.result.model):
        assert_reproduced(bench)
    if not bench.state["identified"]:
        twin = Workbench(**json.loads(json.dumps(bench.state)))
        assert str(twin.error) == str(bench.error)
        assert bench.error or twin.view.frame["figures"] == bench.view.frame["figures"]


@pytest.mark.slow
def test_stop_keeps_the_best_so_far_while_the_kernel_stays_free(make_table, save, monkeypatch):
    bench = Workbench(save(make_table()), effort="quick")
    watch, threads = Job._watch, []

    def stop_after_some_trials(job, label, share):
        watch(job, label, share)
        if label == "Identifying":
            threads.append(threading.current_thread())
            if share > 0.1:
                bench._stop()

    async def press_identify():
        bench._identify.click()
        assert bench._tabs.disabled and bench.panel.widgets["effort"].disabled
        await bench._task

    monkeypatch.setattr(Job, "_watch", stop_after_some_trials)
    asyncio.run(press_identify())
    assert threads and threading.main_thread() not in threads
    assert bench.result.interrupted and not bench._tabs.disabled
    bench.set(page="download")
    assert bench.model is bench.result.model and "best model so far" in bench.message
    bench.identify()
    assert not bench.result.interrupted and bench.message == ""


def test_stop_before_any_model_returns_to_the_first_look(make_table, save, monkeypatch):
    bench = Workbench(save(make_table()))

    def stopped_at_once(*_, **__):
        bench._stop()
        with progress("Identifying") as report:
            report(0.0)

    async def press_identify():
        bench._identify.click()
        await bench._task

    monkeypatch.setattr(un, "identify", stopped_at_once)
    asyncio.run(press_identify())
    assert bench.error is None and "First look" in bench.picture.note
