import numpy as np
import pandas as pd
import pytest

import urysohn_nb as un
from urysohn_nb.plots import coverage_board, kernel_boards, kernel_surface

X = np.random.default_rng(0).uniform([0, 10], [1, 30], (3000, 2))
RANGES = [(0, 1), (10, 30)]
NAMES = ["<b>flow</b>", "$heat$ %{x}"]
ESCAPED = ["&lt;b&gt;flow&lt;/b&gt;", "&#36;heat&#36; &#37;{x}"]


def kernel(x):
    """Two lags, neither symmetric in the inputs, both of mean 0."""
    first, second = x[:, 0] - 0.5, x[:, 1] - 20
    return np.column_stack([first * second + first, 3 * second])


def fitted(x=X, **settings):
    values = kernel(np.asarray(x))
    y = values[:, 0] + np.roll(values[:, 1], 1)
    settings = {"memory": 2, "levels": [3, 4], "coupling": "joint"} | settings
    return un.Urysohn(**settings, input_range=RANGES).fit(x, y)


def at_points(board):
    return np.stack(np.meshgrid(board.x, board.y), axis=-1).reshape(-1, 2)


def test_boards_show_the_kernel_whatever_constant_the_truth_moves_between_lags():
    boards = kernel_boards(fitted(), lambda x: kernel(x) + [5, -5]).data
    assert [b.name for b in boards] == [f"{n}, lag {j}" for n in ("fitted", "true") for j in (0, 1)]
    for board, lag in zip(boards, [0, 1, 0, 1], strict=True):
        np.testing.assert_allclose(board.z.ravel(), kernel(at_points(board))[:, lag], atol=1e-3)


def test_the_constant_basis_has_a_square_for_each_cell():
    board = kernel_boards(fitted(basis="constant", levels=[2, 4])).data[0]
    assert board.x.tolist() == [0.25, 0.75]
    assert board.y.tolist() == [12.5, 17.5, 22.5, 27.5]


def test_an_additive_board_is_the_sum_of_kernels_of_unequal_memory():
    y = 2 * (X[:, 0] - 0.5) + (X[:, 1] - 20) + 3 * np.roll(X[:, 1] - 20, 1)
    now, before = kernel_boards(un.Urysohn([1, 2], 2, input_range=RANGES).fit(X, y)).data
    first, second = (at_points(now) - [0.5, 20]).T
    np.testing.assert_allclose(now.z.ravel(), 2 * first + second, atol=1e-3)
    np.testing.assert_allclose(before.z.ravel(), 3 * second, atol=1e-3)


def test_a_model_longer_than_the_truth_is_drawn_with_the_same_offset():
    model = un.Urysohn(3, 2, input_range=RANGES).fit(X, X[:, 0] + 9)
    boards = np.array([board.z for board in kernel_boards(model, lambda x: x[:, :1] + 9).data])
    np.testing.assert_allclose(boards[:3], boards[3:], atol=1e-3)


def test_a_long_memory_shows_its_first_lags_or_the_chosen_ones():
    model = fitted(memory=10, delay=2)
    assert len(kernel_boards(model).data) == 8
    assert [board.name for board in kernel_boards(model, lags=[9]).data] == ["fitted, delay + 9"]


@pytest.mark.parametrize("lags", [[], [2], [-1], [0.5], [0] * 9])
def test_lags_that_cannot_be_drawn_are_refused(lags):
    with pytest.raises(ValueError, match="lags must hold 1 to 8 whole numbers from 0 to 1"):
        kernel_boards(fitted(), lags=lags)


@pytest.mark.parametrize("draw", [kernel_boards, coverage_board])
def test_other_models_are_refused(draw):
    with pytest.raises(ValueError, match="call fit"):
        draw(un.Urysohn())
    with pytest.raises(ValueError, match="this model has 1"):
        draw(un.Urysohn(1, 2).fit(X[:, 0], X[:, 1]))


def test_coverage_counts_samples_and_marks_the_empty_corner():
    x = X[(X[:, 0] < 0.5) | (X[:, 1] > 15)]
    counts, poor = coverage_board(fitted(x, basis="constant", levels=[2, 4])).data
    wanted = np.histogram2d(*x[1:].T, bins=[2, 4], range=RANGES)[0]
    np.testing.assert_allclose(counts.z, wanted.T)
    assert (poor.x.tolist(), poor.y.tolist()) == ([0.75], [12.5])
    with pytest.raises(ValueError, match="additive model has no cell"):
        coverage_board(fitted(coupling="additive"))


@pytest.mark.parametrize("draw", [kernel_boards, coverage_board])
def test_column_names_label_the_boards_as_text(draw):
    layout = draw(fitted(pd.DataFrame(X, columns=NAMES))).layout
    assert [layout.xaxis.title.text, layout.yaxis.title.text] == ESCAPED


@pytest.mark.parametrize("coupling", ["additive", "joint"])
@pytest.mark.parametrize("in_cascade", [False, True])
def test_column_names_label_the_surfaces_of_several_inputs_as_text(coupling, in_cascade):
    x, y = pd.DataFrame(X[:300], columns=NAMES), pd.Series(X[:300, 0], name="<i>level</i>")
    model = un.Urysohn(2, 3, coupling=coupling)
    if in_cascade:
        model, last = un.Cascade([model, un.Urysohn(1, 3)], iterations=1).fit(x, y).stages_
        curve = kernel_surface(last).layout
        assert curve.xaxis.title.text == "input hidden 1"
        assert curve.yaxis.title.text == "part of &lt;i&gt;level&lt;/i&gt;"
    else:
        model.fit(x, y)
    first, second = (kernel_surface(model, name=name).layout.scene for name in NAMES)
    assert first.yaxis.title.text == "input ‹b›flow‹/b›"
    assert second.yaxis.title.text == "input $heat$ %{x}"
    assert first.zaxis.title.text == f"part of {'hidden 1' if in_cascade else '‹i›level‹/i›'}"
