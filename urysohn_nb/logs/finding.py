"""One fault of a log, in words and as data."""

from dataclasses import dataclass, field
from typing import Any

# The kinds that `clean` can cure, in the order that they need, each with words for a button.
ACTIONS = {
    "error_code": "Leave the codes out",
    "unsorted_time": "Sort by time",
    "uneven_time": "Resample at even steps",
    "repeated_rows": "Drop the repeats",
    "wrapped": "Unwrap it",
    "held_output": "Keep only fresh readings",
    "clipping": "Leave them out",
    "frozen": "Leave the stretch out",
    "spikes": "Leave the spikes out",
    "seams": "Split into records",
    "drift": "Remove the drift",
    "oversampling": "Keep fewer samples",
}


@dataclass(frozen=True, repr=False)
class Finding:
    """One fault of a log: its `kind`, what was seen (`message`) and what to do (`remedy`).

    `column` names the signal, if the fault lies in one, and `settings` holds the remedy's numbers.
    Where `clean` can apply the remedy, `cure` is the plain dict that it needs and `action` says in
    a few words what it does. Otherwise they are None and "".

    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> (finding,) = un.analysis.diagnose(x, np.r_[-999, 2 * x[1:]])
    >>> finding.cure
    {'kind': 'error_code', 'column': 'y', 'values': [-999.0]}
    """

    kind: str
    message: str
    remedy: str
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    column: str | None = None
    cure: dict[str, Any] | None = field(default=None, hash=False)

    @property
    def action(self) -> str:
        return ACTIONS[self.kind] if self.cure else ""

    def __repr__(self) -> str:
        return f"{self.kind}: {self.message} {self.remedy}"


def mendable(findings: list[Finding], one_step: bool) -> list[Finding]:
    """Those that `identify` cures by itself. A model of one step needs its rows in a run."""
    kinds = ["error_code", "wrapped", "frozen", "spikes", "seams"]
    if not one_step:
        kinds.append("held_output")
    return [finding for finding in findings if finding.kind in kinds]
