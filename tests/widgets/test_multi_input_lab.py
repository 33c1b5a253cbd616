import numpy as np
import pytest

import urysohn_nb as un

CHESSBOARDS = 1 - 2 * (np.indices((8, 8, 8)).sum(axis=0) % 2)


def held_out(lab):
    return [lab.picture.scores[f"{name}: held-out RMSE"] for name in ("Additive", "Joint")]


def test_the_chessboards_emerge_signs_first():
    lab = un.widgets.MultiInputLab(learned=0)
    assert not lab.model.kernel_.any()
    lab.set(learned=30)
    assert np.array_equal(np.sign(lab.model.kernel_), CHESSBOARDS)
    assert np.abs(lab.model.kernel_ - CHESSBOARDS).max() > 0.05
    lab.set(learned=100)
    np.testing.assert_allclose(lab.model.kernel_, CHESSBOARDS, atol=1e-3)
    assert "128 additive, 512 joint" in lab.picture.note


def test_only_a_joint_plant_needs_the_joint_model():
    lab = un.widgets.MultiInputLab(plant="additive", basis="linear", solver="batch", samples=2000)
    assert max(held_out(lab)) < 0.04
    lab.set(plant="joint")
    additive, joint = held_out(lab)
    assert joint < 0.04 and additive > 0.4


def test_coupling_picks_the_model_and_leaves_the_scores():
    lab = un.widgets.MultiInputLab(levels=5)
    scores = lab.picture.scores
    lab.set(coupling="additive")
    assert [kernel.shape for kernel in lab.model.kernel_] == [(5, 8), (5, 8)]
    assert lab.picture.scores == scores


def test_inputs_that_move_together_leave_cells_empty_and_fail_on_held_out_data():
    lab = un.widgets.MultiInputLab(likeness=1)
    assert len(lab.picture.figures["coverage"]["data"][1]["x"]) == 64 - 8
    assert lab.picture.scores["Joint: training RMSE"] < 1e-6
    assert held_out(lab)[1] > 2


@pytest.mark.parametrize("solver", ["online", "batch"])
def test_scores_are_those_of_the_code(solver):
    lab = un.widgets.MultiInputLab(solver=solver, levels=4, noise=0.1, likeness=0.5, learned=40)
    names = {}
    exec(lab.code(), names)
    model, x, y = names["model"], names["x"][:4000], names["y"][:4000]
    errors = {"training": model.predict(x) - y, "held-out": names["fitted"] - names["y_held_out"]}
    for kind, error in errors.items():
        wanted = np.sqrt(np.mean(error[7:] ** 2))
        assert lab.picture.scores[f"Joint: {kind} RMSE"] == pytest.approx(wanted)
