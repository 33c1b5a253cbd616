import runpy

import numpy as np
import pandas as pd

import urysohn_nb as un

INPUT, OUTPUT = "<img src=x>", "=1+1"


def upload(lab, path):
    with lab.page.expect_file_chooser() as chooser:
        lab.click("Upload (up to 100 MB)")
    chooser.value.set_files(path)


def download(lab, label, folder):
    with lab.page.expect_download() as started:
        lab.click(f"↓ {label}")
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def note(lab):
    return "".join(lab.root.locator(".un-note").all_inner_texts())


def test_from_an_upload_to_a_downloaded_model(open_lab, tmp_path):
    x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    y = np.roll(x + x**2, 2)
    table = pd.DataFrame({"time": np.arange(400) / 2, OUTPUT: y + 0.02 * noise, INPUT: x})
    table[OUTPUT] += np.linspace(-0.5, 0.5, 400)
    table.to_csv(tmp_path / "log.csv", index=False, sep=";", decimal=",")
    lab = open_lab("un.widgets.Workbench(effort='quick')")
    upload(lab, tmp_path / "log.csv")
    lab.until(lambda: "400 samples, 0.5 s apart" in note(lab))
    lab.choose("Output", OUTPUT)
    lab.until(lambda: lab.control("Inputs").locator("option:checked").inner_text() != OUTPUT)
    lab.click("Remove the drift")
    lab.until(lambda: "drift removed" in note(lab))
    assert INPUT in lab.plot("preview").text_content()
    assert lab.root.locator("img").count() == 0

    lab.click("Identify")
    lab.until(lambda: lab.trace("fit", "fitted") and "First look" not in note(lab))
    assert float(lab.scores()["Held-out RMSE, free run"]) < 0.05
    for page, figure in (("Candidates", "ranking"), ("Checks", "residuals"), ("Inside", "steps 1")):
        lab.click(page)
        lab.until(lambda figure=figure: lab.plots().get(figure))
        assert lab.root.locator("img").count() == 0

    lab.click("Download")
    model = un.load(download(lab, "Model", tmp_path))
    assert (model.input_names_, model.output_name_, model.sample_time) == ([INPUT], OUTPUT, 0.5)
    fitted = model.predict(x[:300])
    assert un.analysis.rmse(y[5:300], fitted[5:]) < 0.05
    again = runpy.run_path(download(lab, "Python", tmp_path))["model"]
    np.testing.assert_allclose(again.predict(x[:300]), fitted, atol=1e-6)
    predictions = pd.read_csv(download(lab, "Predictions", tmp_path))
    assert f"'{OUTPUT}" in predictions
    np.testing.assert_allclose(predictions["free-run prediction"][:300], fitted)
    assert download(lab, "C file", tmp_path).read_text(encoding="utf-8") == model.to_c()
    assert lab.message() == ""


def test_large_uploads_and_stop(open_lab, tmp_path):
    lab = open_lab("un.widgets.Workbench(effort='thorough')")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(101_000_000)
    upload(lab, tmp_path / "huge.csv")
    lab.until(lambda: "101 MB: give its path" in lab.message())

    x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 300_000))
    pd.DataFrame({"x": x, "y": x**2 + 0.1 * noise}).to_csv(tmp_path / "long.csv", index=False)
    assert (tmp_path / "long.csv").stat().st_size > 10 * 2**20  # this server's largest message
    upload(lab, tmp_path / "long.csv")
    lab.until(lambda: "300,000 samples" in note(lab))

    lab.click("Identify")
    bar = lab.root.locator(".un-busy .progress-bar")
    lab.until(lambda: float(bar.evaluate("bar => parseFloat(bar.style.width) || 0")) > 0.5)
    lab.click("Stop")
    lab.until(lambda: "best model so far" in lab.message())
    lab.click("Download")
    assert un.load(download(lab, "Model", tmp_path)).input_names_ == ["x"]
