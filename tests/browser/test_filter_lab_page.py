import numpy as np

import urysohn_nb as un

CAMERA = "plot => plot._fullLayout.scene._scene.getCamera().eye"


def surface(lab):
    return np.array(lab.trace("kernel", "fitted")["z"])


def wait_for_the_surface_of(lab, **state):
    wanted = un.widgets.FilterLab(**state).picture.figures["kernel"]["data"][0]["z"]
    lab.until(lambda: surface(lab).shape == wanted.shape and np.allclose(surface(lab), wanted))


def eye(lab):
    position = lab.plot("kernel").evaluate(CAMERA)
    return [position[side] for side in "xyz"]


def test_drag_play_pause_and_rotate(open_lab):
    lab = open_lab("un.widgets.FilterLab()")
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
    lab.page.mouse.wheel(0, 200)
    lab.until(lambda: np.linalg.norm(eye(lab)) > 1.02 * np.linalg.norm(rotated))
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
