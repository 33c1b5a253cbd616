def stage_types(lab):
    return [lab.trace(stage, "fitted")["type"] for stage in ("first", "second")]


def held_out(lab, model):
    return float(lab.scores()[f"{model}: held-out RMSE"])


def test_plants_and_stages_change_the_picture(open_lab):
    lab = open_lab("un.widgets.CascadeLab()")
    assert stage_types(lab) == ["surface", "scatter"]
    assert held_out(lab, "Cascade") < 0.02 and held_out(lab, "Single") > 0.1
    assert len(lab.plots()["hidden"]) == 2
    assert lab.root.bounding_box()["height"] < 620  # one screen at 1,280 x 800

    lab.choose("Stages", "Curve, then filter")
    lab.until(lambda: stage_types(lab) == ["scatter", "surface"])
    assert held_out(lab, "Cascade") > 0.1

    lab.choose("Stages", "As in the plant")
    lab.choose("Plant", "Two operators")
    lab.until(lambda: stage_types(lab) == ["surface", "surface"])
    assert held_out(lab, "Cascade") < 0.02

    lab.drag("Sensor noise", 1)
    lab.until(lambda: held_out(lab, "Cascade") > 0.9)
    assert lab.message() == ""
