import pytest

from urysohn_nb.core import progress as module
from urysohn_nb.core.progress import progress, watching


@pytest.mark.parametrize(
    ("switch", "patience", "shown"), [("1", -1.0, True), ("1", 1e9, False), ("0", -1.0, False)]
)
def test_a_bar_shows_only_for_long_work(monkeypatch, capsys, switch, patience, shown):
    monkeypatch.setenv("URYSOHN_PROGRESS", switch)
    monkeypatch.setattr(module, "_SECONDS_BEFORE_BAR", patience)
    with progress("Working") as report:
        report(0.5)
    assert ("Working:  50%" in capsys.readouterr().err) == shown


def test_nested_work_repeats_the_outer_share():
    heard = []
    with watching(lambda *call: heard.append(call)), progress("Outer") as outer:
        outer(0.25)
        with progress("Inner") as inner:
            inner(0.9)
    with progress("Unwatched") as report:
        report(1.0)
    assert heard == [("Outer", 0.25), ("Outer", 0.25)]
