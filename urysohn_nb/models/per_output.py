"""One model for each output, side by side: as an estimator, as a machine and as C."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from urysohn_nb.core import checks
from urysohn_nb.core.disturbance import Disturbance
from urysohn_nb.core.names import Names
from urysohn_nb.core.progress import checkpoint, progress
from urysohn_nb.core.records import Records
from urysohn_nb.export.archive import Archive, need
from urysohn_nb.export.c_source import Program, render
from urysohn_nb.models import saving
from urysohn_nb.models.base import Model
from urysohn_nb.models.dynamics import Dynamics, Kernel
from urysohn_nb.solvers.online import LearningCurve

_C = """\
% for part in parts
{{ part.code }}

% endfor
static void $_start($_state *s, const double *x, const double *measured)
{
% for j in range(parts | length)
    $_output{{ j }}_start(&s->output{{ j }}, x, measured + {{ j }});
% endfor
}

static void $_advance($_state *s, const double *x, const double *measured, double *y)
{
% for j in range(parts | length)
    $_output{{ j }}_advance(&s->output{{ j }}, x, measured + {{ j }}, y + {{ j }});
% endfor
}"""


def _names_of(names: Names, output: int) -> Names:
    return replace(names, outputs=names.outputs[output : output + 1])


class PerOutput(Model):
    """Several outputs of the same inputs, each from a model of its own.

    Parameters
    ----------
    models : list
        An unfitted model, of any kind, for each column of y.
    sample_time : float, optional
        Seconds between samples; by default as a time index gives them.

    Attributes
    ----------
    models_ : list
        The fitted models. Each has its tables, and predicts its output alone.

    Examples
    --------
    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> model = un.PerOutput([un.Urysohn(1, 2), un.Urysohn(1, 3)]).fit(x, np.c_[2 * x, abs(x)])
    >>> model.predict([-0.5]).round(2)
    array([[-1. ,  0.5]])
    """

    _kind = "per output"
    _several_outputs = _plausible_by_parts = True

    def __init__(self, models: Any, *, sample_time: float | None = None) -> None:
        self.models = models
        self.sample_time = sample_time

    def _fit(self, records: Records, names: Names) -> bool:
        count = len(names.outputs)
        listed = isinstance(self.models, list | tuple)
        if not (listed and all(isinstance(model, Model) for model in self.models)):
            raise ValueError(
                "models must be a list of models, such as [Urysohn(8, 2), Urysohn(4, 12)]; got "
                f"{self.models!r:.80}."
            )
        if len(self.models) != count:
            raise ValueError(
                f"y has {count} column(s), and models has {len(self.models)}. Give one model for "
                "each output."
            )
        if not names.inputs:
            raise ValueError("A PerOutput needs an input x. Fit each series alone.")
        fitted, names = [], replace(names, sample_time=self.sample_time or names.sample_time)
        with progress("Fitting each output") as report:
            for output, model in enumerate(self.models):
                checkpoint()  # a model of only some outputs is of no use
                report(output / count)
                fitted.append(clone(model)._learn(records.output(output), _names_of(names, output)))
        self._adopt(fitted, names, checks.value_range(records.outputs, "y"))
        return any(model.interrupted_ for model in fitted)

    @classmethod
    def of_fitted(cls, models: list[Any], records: Records) -> Self:
        """Join models that have each been fitted to one output of the records."""
        whole = cls([clone(model) for model in models])
        names = Names.of(records.x, records.y, records.x.shape[1])
        whole._adopt(models, names, checks.value_range(records.outputs, "y"))
        whole._keep(records)
        return whole

    def _adopt(self, models: list[Any], names: Names, output_range: np.ndarray) -> None:
        ranges = np.array([model.input_range_ for model in models])
        self.input_range_ = np.c_[ranges[:, :, 0].min(axis=0), ranges[:, :, 1].max(axis=0)]
        self.models_, self._names, self._output_range = models, names, output_range

    @property
    def _size(self) -> int:
        return sum(model._size for model in self.models_)

    @property
    def _time_constant(self) -> float:
        return max(model._time_constant for model in self.models_)

    def rename(self, names: Names) -> None:
        super().rename(names)
        for output, model in enumerate(self.models_):
            model.rename(_names_of(names, output))

    @property
    def dynamics_(self) -> "SideBySide":
        self._need_fit()
        parts = [model.dynamics_ for model in self.models_]
        return SideBySide(parts, self.input_range_.mean(axis=1), self._output_range)

    @property
    def predictor_(self) -> "SideBySide":
        self._need_fit()
        parts = [model.predictor_ for model in self.models_]
        return SideBySide(parts, self.input_range_.mean(axis=1), self._output_range)

    @property
    def parts_(self) -> dict[str, Any]:
        return dict(zip(self.output_names_, self.models_, strict=True))

    @property
    def play_(self) -> np.ndarray:
        self._need_fit()
        return np.max([model.play_ for model in self.models_], axis=0)

    @property
    def disturbance_(self) -> list[Disturbance]:
        self._need_fit()
        return [model.disturbance_[0] for model in self.models_]

    @property
    def plausible_models_(self) -> list[Any]:
        self._need_fit()
        if self._plausible_models:
            return super().plausible_models_
        lists = [model.plausible_models_ for model in self.models_]
        wholes = []
        for number in range(max(map(len, lists))):
            parts = [each[number % len(each)] for each in lists]
            wholes.append(PerOutput([clone(part) for part in parts], sample_time=self.sample_time))
            wholes[-1]._adopt(parts, self._names, self._output_range)
        return wholes

    def _keep(self, records: Records) -> None:
        super()._keep(records)
        for output, model in enumerate(self.models_):
            if model._kept is None:  # older files have the records of the whole alone
                model._keep(records.output(output))

    def _pack(self, archive: Archive) -> None:
        how = bool(archive.header["records"]), archive.header["plausible"] is None
        parts = [saving.pack(model, *how) for model in self.models_]
        archive.arrays["output_range"] = self._output_range
        archive.header["models"] = archive.nest("model", parts)

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        models = list(map(saving.unpack, archive.nested("model", "models")))
        need(len(models) == len(names.outputs), "it has not one model for each output")
        signals = {(model.n_features_in_, len(model.output_names_)) for model in models}
        need(names.inputs and signals == {(len(names.inputs), 1)}, "its models' signals differ")
        self._adopt(models, names, archive.array("output_range", (len(models), 2)))

    def _c_program(self) -> Program:
        parts = [
            model._whole_program().as_part(f"output{j}") for j, model in enumerate(self.models_)
        ]
        return Program(
            "a model for each output",
            set().union(*(part.bases for part in parts)),
            [line for part in parts for line in part.state],
            render(_C, parts=parts),
            [part.offsets[0] for part in parts],
            any(part.measures for part in parts),
        )


def _own(y: np.ndarray | None, output: int) -> np.ndarray | None:
    return None if y is None else np.array(y[..., output : output + 1], float, order="C")


class SideBySide(Dynamics):
    """The state holds that of each part in turn. Whole records go through the parts' own loops."""

    def __init__(self, parts: list[Dynamics], x: np.ndarray, output_range: np.ndarray) -> None:
        """``x`` is any sample of the inputs; it shows how large each state is."""
        self._parts, self._x, self._trained = parts, x, output_range
        self.inputs, self.outputs = parts[0].inputs, len(parts)
        self.reach = max(part.reach for part in parts)
        ends = np.cumsum([0, *(len(part.initial(x, np.array([np.nan]))) for part in parts)])
        self._places = [slice(start, stop) for start, stop in pairwise(ends)]
        self.hidden = np.concatenate([p.hidden + end for p, end in zip(parts, ends, strict=False)])
        if any(part.recursive for part in parts):
            self.output_range = output_range

    @property
    def reads_output(self) -> bool:
        return any(part.reads_output for part in self._parts)

    @property
    def tracks_disturbance(self) -> list[bool]:
        return [part.tracks_disturbance[0] for part in self._parts]

    @property
    def start_rows(self) -> int:
        return max(part.start_rows for part in self._parts)

    def initial(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.concatenate([p.initial(x, y[k : k + 1]) for k, p in enumerate(self._parts)])

    def resting(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.concatenate([p.resting(x, y[k : k + 1]) for k, p in enumerate(self._parts)])

    def free(self, states: np.ndarray, x: np.ndarray) -> np.ndarray:
        each = zip(self._parts, self._places, strict=True)
        return np.concatenate([part.free(states[:, place], x) for part, place in each], axis=2)

    def advance(
        self, states: np.ndarray, x: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        out = np.empty((*x.shape[:2], self.outputs))
        for output, (part, place) in enumerate(zip(self._parts, self._places, strict=True)):
            own = states[:, place].copy()
            out[:, :, output] = part.advance(own, x, _own(measured, output))[:, :, 0]
            states[:, place] = own
        return out

    def simulate(self, x: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        return np.hstack([p.simulate(x, _own(known, k)) for k, p in enumerate(self._parts)])

    def follow(
        self, x: np.ndarray, known: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        runs = [part.follow(x, _own(known, k)) for k, part in enumerate(self._parts)]
        return np.hstack([out for out, _ in runs]), np.concatenate([state for _, state in runs])

    def ahead(
        self, x: np.ndarray, y: np.ndarray, steps: int, state: np.ndarray | None = None
    ) -> np.ndarray:
        if state is not None:
            return super().ahead(x, y, steps, state)
        return np.hstack([p.ahead(x, y[:, k : k + 1], steps) for k, p in enumerate(self._parts)])

    def smoothed(self) -> "SideBySide":
        return SideBySide([part.smoothed() for part in self._parts], self._x, self._trained)

    def without_play(self) -> "SideBySide":
        return SideBySide([part.without_play() for part in self._parts], self._x, self._trained)

    def kernel(self, points: np.ndarray, rest: np.ndarray, column: int, output: int) -> Kernel:
        return self._parts[output].kernel(points, rest, column, 0)

    def cell_counts(self) -> np.ndarray:
        return np.concatenate([part.cell_counts() for part in self._parts])

    def input_counts(self) -> list[np.ndarray]:
        return next(filter(None, (part.input_counts() for part in self._parts)), [])
