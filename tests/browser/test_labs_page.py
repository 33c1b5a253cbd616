"""Each lab, moved as a reader would move it."""

import numpy as np
import pytest

import urysohn_nb as un

CAMERA = "plot => plot._fullLayout.scene._scene.getCamera().eye"
# From within the page, as Playwright's mouse may take long to arrive. Then the page is busy.
DRAG_AFTER_NEXT_FRAME = """plot => plot.once("plotly_react", async () => {
    const canvas = plot.querySelector("canvas"), {left, top} = canvas.getBoundingClientRect();
    for (const [buttons, x] of [[0, 100], [1, 100], [1, 200], [0, 200]]) {
        await new Promise((resolve) => setTimeout(resolve, 2));
        const place = {clientX: left + x, clientY: top + 100};
        canvas.dispatchEvent(new MouseEvent("mousemove", {bubbles: true, buttons, ...place}));
    }
    for (const end = Date.now() + 300; Date.now() < end; );
    requestAnimationFrame(() => (plot.dataset.dragged = 100 / canvas.clientHeight));
}) && null"""
CHESSBOARD = 1 - 2 * (np.indices((8, 8)).sum(axis=0) % 2)
HEATER = """
x = un.processes.RandomSteps(steps=800, hold=100).make().values
y = un.plants.Tank(noise=0.3).respond(50 + 10 * x)
un.widgets.ControlLab(un.ProcessModel(sample_time=2.0).fit(50 + 10 * x, y))
"""


def score(lab, name):
    return float(lab.scores()[name])


def surface(lab):
    return np.array(lab.trace("kernel", "fitted")["z"])


def wait_for_the_surface_of(lab, **state):
    wanted = un.widgets.FilterLab(**state).picture.figures["kernel"]["data"][0]["z"]
    lab.until(lambda: surface(lab).shape == wanted.shape and np.allclose(surface(lab), wanted))


def eye(lab):
    position = lab.plot("kernel").evaluate(CAMERA)
    return [position[side] for side in "xyz"]


def test_filter_drag_play_pause_and_rotate(show_lab):
    lab = show_lab("un.widgets.FilterLab()")
    wait_for_the_surface_of(lab)
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800

    lab.drag("Learning rate", 0, release=False)
    wait_for_the_surface_of(lab, learning_rate=0.005)
    lab.page.mouse.up()
    lab.drag("Learning rate", 1)
    wait_for_the_surface_of(lab, learning_rate=1)

    lab.click("Reset")
    lab.until(lambda: not surface(lab).any())
    lab.click("Play")
    lab.until(lambda: surface(lab).any())
    lab.click("Pause")
    lab.until(lab.root.get_by_text("Play", exact=True).count)
    learned = float(lab.readout("Record learned (%)"))
    assert 0 < learned < 100
    wait_for_the_surface_of(lab, learning_rate=1, learned=learned)

    before = eye(lab)
    lab.click("Play")  # so that frames arrive during the rotation
    lab.plot("kernel").hover()
    box = lab.plot("kernel").bounding_box()
    lab.page.mouse.down()
    lab.page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 0.6 * box["height"], steps=4)
    lab.page.mouse.up()
    lab.click("Reset")
    lab.until(lambda: not surface(lab).any())
    rotated = eye(lab)
    assert not np.allclose(rotated, before, atol=0.2)

    lab.plot("kernel").hover()
    # Plotly scales each notch by the time since the camera last moved, which may be none.
    further = 1.1 * np.linalg.norm(rotated)
    lab.until(lambda: np.linalg.norm(eye(lab)) > further or lab.page.mouse.wheel(0, 200))
    lab.drag("Record learned (%)", 1)
    wait_for_the_surface_of(lab, learning_rate=1)
    zoom = np.linalg.norm(eye(lab)) / np.linalg.norm(rotated)
    assert zoom > 1.02 and not np.allclose(np.divide(eye(lab), zoom), before, atol=0.2)

    lab.drag("Memory", 0)
    lab.until(lambda: lab.trace("kernel", "fitted")["type"] == "scatter")
    lab.drag("Memory", 1)
    lab.until(lambda: lab.trace("kernel", "fitted")["type"] == "surface")
    assert lab.message() == ""

    context = lab.plot("kernel").evaluate_handle("plot => plot._fullLayout.scene._scene.glplot.gl")
    lab.command("notebook:clear-all-cell-outputs")
    lab.until(lambda: context.evaluate("gl => gl.isContextLost()"))


def test_straight_after_a_frame_the_kernel_turns_as_far_as_it_is_dragged(show_lab):
    lab = show_lab("un.widgets.FilterLab()")
    wait_for_the_surface_of(lab)
    lab.page.wait_for_timeout(600)  # a new scene first glides upright
    before = eye(lab)
    lab.plot("kernel").evaluate(DRAG_AFTER_NEXT_FRAME)
    lab.click("Reset")
    heights = float(lab.until(lambda: lab.plot("kernel").get_attribute("data-dragged")))
    turn = np.angle(complex(*before[:2]) / complex(*eye(lab)[:2]))
    assert turn == pytest.approx(np.pi * heights, abs=0.01)  # half a turn for each height


def wait_for(lab, process):
    wanted = process.make().values
    lab.until(lambda: np.allclose(lab.trace("signal", "process")["y"], wanted, atol=1e-5))


def test_process_controls_errors_theme_width_and_reload(show_lab):
    lab = show_lab("un.widgets.ProcessLab()")
    lab.choose("Process", "Auto-regression")
    lively = un.processes.AutoRegression.lively(steps=500)
    wait_for(lab, lively)
    assert lab.control("Drive b").count() == 0

    lab.control("Weight a5").locator(".noUi-handle").press("End")
    lab.until(lambda: "explosive" in lab.message())
    wait_for(lab, lively)
    lab.click("The manual's example")
    manual = un.processes.AutoRegression(steps=500)
    wait_for(lab, manual)
    assert lab.message() == ""

    lab.theme("Dark")
    assert lab.plot("signal").evaluate("plot => plot.layout.paper_bgcolor") == "rgb(17, 17, 17)"
    lab.resize(800)
    assert 300 < lab.plot("signal").bounding_box()["width"] < 500

    lab.save_and_reload()
    lab.wait_until_drawn()
    wait_for(lab, manual)


def board(lab):
    return np.array(lab.trace("early", "fitted, lag 0")["z"])


def test_play_brings_out_the_chessboards(show_lab):
    lab = show_lab("un.widgets.MultiInputLab()")
    np.testing.assert_allclose(board(lab), CHESSBOARD, atol=1e-3)
    assert len(lab.plots()["early"]) == len(lab.plots()["late"]) == 8
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800

    lab.click("Reset")
    lab.until(lambda: not board(lab).any() and lab.trace("coverage", "poorly covered"))
    lab.click("Play")
    lab.until(lambda: np.array_equal(np.sign(board(lab)), CHESSBOARD))
    lab.click("Pause")
    lab.drag("Record learned (%)", 1)
    lab.until(lambda: np.allclose(board(lab), CHESSBOARD, atol=1e-3))

    lab.choose("Model drawn", "Additive")
    lab.until(lambda: abs(np.mean(board(lab) * CHESSBOARD)) < 1e-3)
    lab.choose("Plant", "Smooth, additive")
    lab.until(lambda: float(lab.scores()["Additive: held-out RMSE"]) < 1)
    lab.drag("Inputs alike", 1)
    lab.until(lambda: len((lab.trace("coverage", "poorly covered") or {"x": []})["x"]) == 56)
    assert lab.message() == ""


def stage_types(lab):
    return [lab.trace(stage, "fitted")["type"] for stage in ("first", "second")]


def test_cascade_plants_and_stages_change_the_picture(show_lab):
    lab = show_lab("un.widgets.CascadeLab()")
    assert stage_types(lab) == ["surface", "scatter"]
    assert score(lab, "Cascade: held-out RMSE") < 0.02 and score(lab, "Single: held-out RMSE") > 0.1
    assert len(lab.plots()["hidden"]) == 2
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800

    lab.choose("Stages", "Curve, then filter")
    lab.until(lambda: stage_types(lab) == ["scatter", "surface"])
    assert score(lab, "Cascade: held-out RMSE") > 0.1

    lab.choose("Stages", "As in the plant")
    lab.choose("Plant", "Two operators")
    lab.until(lambda: stage_types(lab) == ["surface", "surface"])
    assert score(lab, "Cascade: held-out RMSE") < 0.02

    lab.drag("Sensor noise", 1)
    lab.until(lambda: score(lab, "Cascade: held-out RMSE") > 0.9)
    assert lab.message() == ""


def wait_for_the_tree_of(lab, **state):
    wanted = un.widgets.TreeLab(**state).picture.figures["predictions"]["data"][-1]["y"]
    lab.until(lambda: np.allclose(lab.trace("predictions", "tree")["y"], wanted, atol=1e-5))


def test_tree_drag_choose_and_play(show_lab):
    lab = show_lab("un.widgets.TreeLab()")
    wait_for_the_tree_of(lab)
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800
    scores = lab.scores()
    assert float(scores["Tree, held-out RMSE"]) < float(scores["One operator, held-out RMSE"])

    lab.control("Marked branch").locator(".noUi-handle").press("ArrowRight")
    lab.until(lambda: lab.trace("functions", "branch 1"))
    lab.drag("Branches", 0)
    lab.choose("Table", "Formula B")
    wait_for_the_tree_of(lab, branches=1, table="formula_b")

    lab.click("Reset")
    wait_for_the_tree_of(lab, branches=1, table="formula_b", passes=1)
    lab.click("Play")
    lab.until(lambda: lab.trace("curve", "held-out")["x"][-1] == 50)
    wait_for_the_tree_of(lab, branches=1, table="formula_b")
    assert lab.message() == ""


def test_forecast_drag_choose_and_diverge(show_lab):
    lab = show_lab("un.widgets.ForecastLab(levels=4)")
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800
    learned, true = (lab.trace("function", name)["y"] for name in ("Urysohn", "true"))
    np.testing.assert_allclose(learned, true, atol=1e-4)

    lab.drag("Horizon", 1)
    lab.until(lambda: len(lab.trace("horizon", "S-Map")["y"]) == 60)

    lab.drag("Samples", 0)
    lab.control("Growth a").locator(".noUi-handle").press("End")
    for _ in range(5):
        lab.control("Sensor noise").locator(".noUi-handle").press("ArrowRight")
    lab.until(lambda: "Urysohn diverges" in lab.message())
    assert np.isfinite(lab.trace("horizon", "Simplex")["y"]).all()

    lab.choose("Process", "Sunspots (measured)")
    held_out = un.datasets.load("sunspots").train.y[221:281]
    lab.until(lambda: np.allclose(lab.trace("forecasts", "measured")["y"], held_out))
    assert lab.control("Samples").count() == 0


def test_a_state_and_a_table_close_the_loop(show_lab):
    lab = show_lab("un.widgets.StateSpaceLab(order=2)")
    assert score(lab, "Held-out RMSE") > 0.05 and "tables" not in lab.plots()

    lab.drag("Tables", 0.5)
    lab.until(
        lambda: score(lab, "Held-out RMSE") < 0.006 and len(lab.plots().get("tables", [])) == 1
    )
    assert lab.message() == ""


def test_a_pid_is_tuned_on_a_given_model(show_lab):
    lab = show_lab(HEATER)
    before = lab.scores()
    assert before["Stable plausible models"] == "32 of 32" and not lab.unreadable()
    lab.drag("Speed", 1)
    lab.until(lambda: score(lab, "Gain margin") < float(before["Gain margin"]))
    assert lab.message() == ""


def test_the_room_misleads_least_squares_until_it_is_modelled(show_lab):
    lab = show_lab("un.widgets.DisturbanceLab(controller=True)")
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800
    lab.drag("Room wanders", 1)
    lab.until(lambda: score(lab, "Fitted gain") < 0.5)
    lab.control("Model the disturbance").locator("input").click()
    lab.until(lambda: score(lab, "Fitted gain") > 1.5)
    assert lab.message() == ""


def test_the_surface_sinks_as_the_budget_is_spent(show_lab):
    lab = show_lab("un.widgets.ExperimentLab(spent=0)")
    assert lab.root.bounding_box()["height"] < 620
    start = np.array(lab.trace("uncertainty", "uncertainty")["z"])
    lab.click("Play")
    lab.until(lambda: len(lab.trace("race", "you")["y"]) == 13)
    assert np.max(lab.trace("uncertainty", "uncertainty")["z"] / start) < 0.7
    before = score(lab, "Your error")
    lab.choose("Input 3", "Random steps")
    lab.until(lambda: score(lab, "Your error") < before)


def test_the_pi_swings_in_a_full_tank_until_it_is_tuned_there(show_lab):
    lab = show_lab("un.widgets.ControlLab()")
    assert score(lab, "PI: RMS error (cm)") < 1.6
    assert len(lab.plots()["bode"]) == 2 * 2 * 2  # models, panels, and a line with its band

    lab.drag("Level (cm)", 1)
    lab.until(lambda: score(lab, "PI: RMS error (cm)") > 4)
    assert score(lab, "Predictive: RMS error (cm)") < 1.6

    lab.drag("Tuned at (cm)", 1)
    lab.until(lambda: score(lab, "PI: RMS error (cm)") < 1.8)
    assert lab.message() == "" and not lab.unreadable()
