import numpy as np

CHESSBOARD = 1 - 2 * (np.indices((8, 8)).sum(axis=0) % 2)


def board(lab):
    return np.array(lab.trace("early", "fitted, lag 0")["z"])


def test_play_brings_out_the_chessboards(open_lab):
    lab = open_lab("un.widgets.MultiInputLab()")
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
