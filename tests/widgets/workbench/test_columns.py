import numpy as np
import pandas as pd
import pytest

from urysohn_nb.widgets.workbench.columns import choose, time_unit

GUESS = {"time": None, "inputs": None, "output": None}


def table(*names):
    return pd.DataFrame(np.random.default_rng(0).uniform(size=(20, len(names))), columns=names)


@pytest.mark.parametrize(
    ("names", "chosen", "wanted"),
    [
        (["Time (s)", "pump", "level"], {}, ("Time (s)", ["pump"], "level")),
        (["y", "u1", "u2", "note", "t_ms"], {}, ("t_ms", ["u1", "u2"], "y")),
        (["torque", "inertia", "yield"], {}, ("", ["inertia"], "yield")),
        (["T1", "T2"], {}, ("", ["T1"], "T2")),
        (["time", "sales"], {}, ("time", [], "sales")),
        (["time", "pump", "level"], {"output": "pump"}, ("time", ["level"], "pump")),
        (["time", "pump", "level"], {"inputs": ["time"]}, ("", ["time"], "level")),
    ],
)
def test_guesses(names, chosen, wanted):
    columns = choose(table(*names), GUESS | chosen)
    assert (columns.time, columns.inputs, columns.output) == wanted


def test_a_rising_first_column_is_the_time_and_text_and_constants_are_passed_over():
    columns = choose(table("a", "b", "c").assign(a=np.arange(20), d=1.0, e="ok"), GUESS)
    assert (columns.time, columns.inputs, columns.output) == ("a", ["b"], "c")


@pytest.mark.parametrize(
    ("name", "unit"),
    [("t (ms)", "ms"), ("time_min", "min"), ("Time [µs]", "us"), ("time", "s"), ("clock", "h")],
)
def test_the_unit_of_time_is_read_from_the_name_or_the_row_of_units(name, unit):
    log = table(name)
    log.attrs["units"] = {"clock": "hours"}
    assert time_unit(log, name) == unit
