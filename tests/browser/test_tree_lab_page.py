import numpy as np

import urysohn_nb as un


def wait_for_the_tree_of(lab, **state):
    wanted = un.widgets.TreeLab(**state).picture.figures["predictions"]["data"][-1]["y"]
    lab.until(lambda: np.allclose(lab.trace("predictions", "tree")["y"], wanted, atol=1e-5))


def test_drag_choose_and_play(open_lab):
    lab = open_lab("un.widgets.TreeLab()")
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
