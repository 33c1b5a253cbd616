import numpy as np
import pytest

from urysohn_nb.widgets.controls import Choice, Slider, Toggle, log_steps, round_steps, steps

WHOLE = Slider("levels", "Levels", "Tip", 4, values=steps(2, 8))
REAL = Slider("smoothing", "Smoothing", "Tip", "auto", values=["auto", 0.0, 1.0])
CHOICE = Choice("basis", "Basis", "Tip", "a", options={"a": "A", "b": "B"})
TOGGLE = Toggle("wrap", "Wrap", "Tip", False)


def test_steps_are_round_numbers():
    assert steps(0, 0.4, 0.1) == [0, 0.1, 0.2, 0.3, 0.4]
    assert log_steps(0.05, 0.2) == [0.05, 0.07, 0.1, 0.15, 0.2]
    assert round_steps(-0.01, 50) == steps(0, 50, 2)
    assert round_steps(1.03e-12, 3.2e-12)[::21] == [1.1e-12, 3.2e-12]


@pytest.mark.parametrize(
    ("control", "value"),
    [
        *((WHOLE, value) for value in (1, 9, 2.5, True, "4", None, [4], np.nan, 10**400)),
        *((REAL, value) for value in ("Auto", -0.1, np.inf)),
        *((CHOICE, value) for value in ("A", None, np.array(["a", "b"]))),
        (TOGGLE, "yes"),
    ],
    ids=lambda value: f"{value!s:.12}",
)
def test_a_value_that_does_not_fit_is_refused_by_name(control, value):
    with pytest.raises(ValueError, match=f"{control.name}=.* does not fit this lab: give"):
        control.check(value)


def test_numpy_values_become_plain():
    checked = [WHOLE.check(np.int8(3)), REAL.check(np.float32(1)), TOGGLE.check(np.True_)]
    assert [type(value) for value in checked] == [int, float, bool]


def test_a_value_between_stops_is_kept_exactly():
    widget = REAL.build()
    for value in (0.123456789, 0.5):
        REAL.put(widget, {"smoothing": value})
        assert (widget.value, widget.index) == (value, 2)
