import pytest

from urysohn_nb.core.progress import progress
from urysohn_nb.widgets.job import Job
from urysohn_nb.widgets.workbench.stopping import step


@pytest.mark.parametrize(
    ("stop", "reached"),
    [("never", []), ("in its first task", ["search"]), ("anywhere", ["search", "checks"])],
)
def test_stop_reaches_only_the_tasks_that_can_answer_it(stop, reached):
    stopped = []

    def compute(_):
        with step("Step", stop):
            for task in ("search", "checks"):
                try:
                    with progress(task) as report:
                        report(0.5)
                except KeyboardInterrupt:
                    stopped.append(task)

    job = Job(compute, {})
    job.stop_wanted = True
    job.run()
    assert (stopped, job.label, job.error) == (reached, "Step", None)
