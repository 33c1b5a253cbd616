import numpy as np
import pandas as pd
import pytest
from scipy.signal import freqz

import urysohn_nb as un
from tests.control import systems
from urysohn_nb.control import linearise, static_curve


def test_the_bode_plot_is_the_true_one_even_with_a_long_dead_time():
    linear = linearise(systems.linear((0,) * 80 + (0.1,), (1, -0.95), sample_time=2.0))
    gain, phase = linear.plot().data[:2]
    lag = freqz([0.1], [1, -0.95], np.array(gain.x, float), fs=0.5)[1]
    np.testing.assert_allclose(gain.y, abs(lag), rtol=1e-3)
    np.testing.assert_allclose(phase.y, np.degrees(np.angle(lag)) - 360 * 160 * gain.x, atol=0.1)


def test_operating_points_are_named_and_equal_ones_kept():
    low, high = (linearise(systems.tank(), x) for x in (30, 90))
    assert [line.name for line in low.plot(high).data[:2]] == ["x = 30", "x = 90"]
    assert [line.name for line in un.plots.bode([low, low]).data[:2]] == ["1: x = 30", "2: x = 30"]
    with pytest.raises(ValueError, match="results of un.control.linearise"):
        un.plots.bode([systems.tank()])


def test_column_names_stay_text():
    x = pd.Series(systems.X, name="<b>")
    model = un.Urysohn(1, 2).fit(x, x.rename("<i>"))
    for figure in (linearise(model).plot(), static_curve(model).plot()):
        assert "&lt;b&gt;" in str(figure.to_dict()) and "<b>" not in str(figure.to_dict())


def test_the_band_spans_the_plausible_models_and_the_axes_have_units():
    models = [systems.linear((0, gain), (1, -0.5)) for gain in (0.1, 0.2, 0.4)]
    _, _, band, _ = linearise(systems.uncertain(models[1], models)).plot().data
    assert (band.y[0], band.y[-1]) == pytest.approx((0.2, 0.8), rel=1e-3)
    assert linearise(systems.oven()).plot().layout.yaxis.title.text.endswith("(°C per %)")
    assert static_curve(systems.oven()).plot().layout.xaxis.title.text == "held valve (%)"
