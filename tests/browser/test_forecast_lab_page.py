import numpy as np

import urysohn_nb as un


def test_drag_choose_and_diverge(open_lab):
    lab = open_lab("un.widgets.ForecastLab(levels=4)")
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
