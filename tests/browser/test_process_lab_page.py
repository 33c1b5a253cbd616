import numpy as np

import urysohn_nb as un

LABELS = """
from urysohn_nb.widgets.lab import Lab, Picture
NAME = "<img src=x> <b>$a$</b> &amp;"
class Labels(Lab):
    def compute(self, state):
        figure = un.plots.signals.spec({NAME: [1, 2], "b": [2, 1]}, title=NAME, y_label=NAME)
        return Picture(None, "", {"figure": figure}, {NAME: NAME}, NAME)
Labels()
"""


def wait_for(lab, process):
    wanted = process.make().values
    lab.until(lambda: np.allclose(lab.trace("signal", "process")["y"], wanted, atol=1e-5))


def test_controls_errors_theme_width_and_reload(open_lab):
    lab = open_lab("un.widgets.ProcessLab()")
    lab.choose("Process", "Auto-regression")
    lively = un.processes.AutoRegression.lively(steps=500)
    wait_for(lab, lively)
    assert lab.control("Drive b").count() == 0

    lab.control("Weight a5").locator(".noUi-handle").press("End")
    lab.until(lambda: "explosive" in lab.message())
    wait_for(lab, lively)
    lab.click("The manual's example")
    manual = un.processes.AutoRegression(steps=500)
    wait_for(lab, manual)
    assert lab.message() == ""

    lab.theme("Dark")
    assert lab.plot("signal").evaluate("plot => plot.layout.paper_bgcolor") == "rgb(17, 17, 17)"
    lab.resize(800)
    assert 300 < lab.plot("signal").bounding_box()["width"] < 500

    lab.page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => null)")
    lab.page.reload()
    lab.wait_until_drawn()
    wait_for(lab, manual)


def test_text_stays_text_and_plotly_is_sent_once(open_lab):
    count = """
import plotly.offline
sent, fetch = [], plotly.offline.get_plotlyjs
plotly.offline.get_plotlyjs = lambda: sent.append(1) or fetch()
"""
    lab = open_lab(count + LABELS, "Labels()", "Labels()")
    lab.until(lambda: lab.page.locator(".un-view[data-frame]").count() == 3)
    assert lab.root.text_content().count("<img src=x> <b>$a$</b> &amp;") == 6
    assert lab.root.locator("img, b").count() == 0
    asked = """async () => {
        const code = {code: "", user_expressions: {sent: "len(sent)"}};
        const reply = await panel.sessionContext.session.kernel.requestExecute(code).done;
        return reply.content.user_expressions.sent.data["text/plain"];
    }"""
    assert lab.page.evaluate(asked) == "1"
