import warnings

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_table():
    """A log of a bent plant with a dead time of two samples."""

    def make(samples=240, names=("time", "valve", "flow")):
        x, noise = np.random.default_rng(0).uniform(-1, 1, (2, samples))
        y = np.roll(x + x**2, 2) + 0.02 * noise
        return pd.DataFrame(dict(zip(names, (np.arange(samples) / 2, x, y), strict=True)))

    return make


@pytest.fixture
def save(tmp_path):
    def save(table, name="log.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def assert_reproduced():
    """The lab's Python runs, and gives the lab's model."""

    def check(bench):
        names = {}
        with warnings.catch_warnings(action="ignore"):
            exec(bench.code(), names)
            ours, theirs = bench.model, names["model"]
            assert repr(ours) == repr(theirs)
            if ours is not None:
                assert (ours.input_names_, ours.output_name_) == (
                    theirs.input_names_,
                    theirs.output_name_,
                )
                answers = [m.predict_ahead(names["x"], names["y"]) for m in (ours, theirs)]
                np.testing.assert_allclose(*answers, rtol=1e-6, atol=1e-8)

    return check
