import re
import subprocess
import sys
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def test_the_python_code_runs(request, tmp_path):
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", README.read_text("utf-8"), re.M | re.S))
    assert "urysohn_nb" in code
    if "datasets.load" in code:
        request.getfixturevalue("measured_data")
    # Outside a notebook, Plotly would open a browser for a figure that is shown.
    quiet = "import plotly.io; plotly.io.renderers.default = None\n"
    run = subprocess.run([sys.executable, "-c", quiet + code], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
