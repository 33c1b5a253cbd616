"""Operators in series, learned from the first input and the last output alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from urysohn_nb.core import checks
from urysohn_nb.core.names import Names
from urysohn_nb.core.operator import Operator
from urysohn_nb.core.records import Records
from urysohn_nb.export.archive import Archive, field, need
from urysohn_nb.export.c_source import Program
from urysohn_nb.models.base import Model
from urysohn_nb.models.operators import structure
from urysohn_nb.models.operators.dynamics import Chain, operators_program
from urysohn_nb.models.operators.urysohn import Urysohn
from urysohn_nb.models.posterior import SAMPLES, Descending, bare_copy
from urysohn_nb.models.signals import takes_capital_x
from urysohn_nb.solvers import chain
from urysohn_nb.solvers.free_run import chain_descent, fit_chain
from urysohn_nb.solvers.levenberg import Descent
from urysohn_nb.solvers.online import BLOCK, ChainStream, LearningCurve, Stream
from urysohn_nb.solvers.smoothing import first_weights
from urysohn_nb.solvers.starts import cascade_starts, low_pass, steadiest

_HIDDEN_RANGE = np.array([[-1.0, 1.0]])


class Cascade(Descending, Model):
    """Urysohn operators in series. It needs no starting values and no hidden signal.

    A stage with two levels is a linear filter and one with memory 1 a static curve, so Wiener,
    Hammerstein and Wiener-Hammerstein models are all cascades.

    Parameters
    ----------
    stages : list of Urysohn
        Their structure and smoothing are used, and the first one's ``input_range``. The first
        may have several inputs, and any may have feedback.
    learning_rate : float in (0, 1]
        For `partial_fit`.
    iterations : int
        The most Levenberg-Marquardt steps for the best start.
    random_state : int or None
        Seeds the random ones among the starts.
    sample_time : float, optional
        Seconds between samples; by default as a time index gives them.
    disturbance : bool
        Whether the output may also wander by itself. The wandering is then fitted too,
        and is not learned as plant. If not, the noise is taken as white.
    loss : "squared" or "robust"
        "robust" passes over outliers, up to about one in six.

    Attributes
    ----------
    input_range_ : (inputs, 2) array
    interrupted_ : bool
        Whether the last fit was stopped early.

    Examples
    --------
    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 2000)
    >>> middle = np.convolve(x, [1.0, -0.7, 0.3])[:2000]
    >>> model = un.Cascade([un.Urysohn(3, 2), un.Urysohn(1, 15)]).fit(x, abs(middle))
    >>> bool(abs(np.corrcoef(model.hidden(x)[0], middle)[0, 1]) > 0.999)
    True
    """

    _stream: ChainStream
    _weights: np.ndarray

    _kind = "cascade"

    def __init__(
        self,
        stages: Any,
        *,
        learning_rate: float = 0.5,
        iterations: int = 60,
        random_state: Any = 0,
        sample_time: float | None = None,
        disturbance: bool = False,
        loss: str = "squared",
    ) -> None:
        self.stages = stages
        self.learning_rate = learning_rate
        self.iterations = iterations
        self.random_state = random_state
        self.sample_time = sample_time
        self.disturbance = disturbance
        self.loss = loss

    def _check_settings(self) -> None:
        listed = isinstance(self.stages, list | tuple) and len(self.stages) > 0
        if not listed or not all(isinstance(stage, Urysohn) for stage in self.stages):
            raise ValueError(
                "stages must be a list of Urysohn models, such as [Urysohn(16, 2), "
                f"Urysohn(1, 16)]; got {self.stages!r:.80}."
            )
        checks.rate(self.learning_rate)
        checks.sample_time(self.sample_time)
        for stage in self.stages:
            structure.check_solver(stage)
            if stage.loss != "squared" or stage.disturbance:
                raise ValueError("A stage has a loss or a disturbance. Give those to the Cascade.")

    def _empty_stages(self, input_range: np.ndarray, output_range: Any) -> list[Operator]:
        if not len(input_range):
            raise ValueError("A Cascade needs an input x. For a series alone, use Urysohn.")
        inputs = [input_range] + [_HIDDEN_RANGE] * (len(self.stages) - 1)
        outputs = [_HIDDEN_RANGE[0]] * (len(self.stages) - 1) + [output_range]
        stages = list(map(structure.terms_of, self.stages, inputs, outputs))
        structure.limit_matrix(sum(map(structure.size_of, stages)))
        return list(map(Operator.zeros, stages))

    def _fit(self, records: Records, names: Names) -> bool:
        self._check_settings()
        iterations = checks.whole(self.iterations, "iterations", 1)
        generator = checks.generator(self.random_state)
        stages = self._empty_stages(*structure.ranges(self.stages[0], self.stages[-1], records))
        smoothing, kernels = [s.smoothing for s in self.stages], [len(s.terms) for s in stages]
        wanted = np.concatenate(list(map(structure.smoothing_weights, smoothing, kernels)))
        lead = chain.total_reach(stages)
        joined = records.joined(lead)
        rows = chain.simulate(stages, joined).rows
        needed = sum(stage.lags for stage in stages) + 1
        checks.check_rows(rows, needed, records, chain.warm_up(stages))
        weights, near = first_weights(wanted), None
        if self._warm_start is not None:
            fitted, weights = self._warm_start._fitted_stages(records)
            near = list(map(chain.resized, fitted, stages))

        def starts(part: np.ndarray) -> list[chain.Simulation]:
            return [steadiest(near, part)] if near else cascade_starts(stages, part, generator)

        how = weights, np.isnan(wanted), iterations, self.disturbance, bool(near)
        solution = fit_chain(stages, records, starts, *how)
        run = chain.attempt(solution.stages, joined) or steadiest(solution.stages, joined)
        stages = chain.rescaled(run, 1.0)
        stream = ChainStream(stages, stages, records.tail(lead), chain.coverage(run))
        self._adopt(stream, names, solution.weights)
        self._disturbance = list(solution.disturbances or ()) or None
        self._allow_for_loop(records)
        self._obey(records)
        return solution.interrupted

    @property
    def _size(self) -> int:
        return sum(len(stage.table) for stage in self._stream.stages)

    def _neighbours(self, least_delay: np.ndarray) -> Iterator[tuple[dict[str, Any], bool]]:
        """A move of all the stages that have it, and then of each alone."""
        moves = [structure.moves(stage, least_delay) for stage in self.stages]
        for name in "longer", "finer", "basis", "shorter", "coarser":
            able = [
                i
                for i, own in enumerate(moves)
                if name in own and (name != "longer" or np.max(self.stages[i].memory) > 1)
            ]
            for moved in dict.fromkeys([tuple(able), *((index,) for index in able)]):
                changes = [own[name] if index in moved else {} for index, own in enumerate(moves)]
                stages = [
                    clone(stage).set_params(**own)
                    for stage, own in zip(self.stages, changes, strict=True)
                ]
                yield {"stages": stages}, True

    def _fitted_stages(self, records: Records) -> tuple[list[Operator], np.ndarray]:
        """With the hidden signals as large as the output, which the smoothing was chosen for."""
        stages = self._stream.stages
        run = chain.simulate(stages, records.excerpt(SAMPLES).joined(chain.total_reach(stages)))
        return chain.rescaled(run, float(np.nanstd(records.y)) or 1.0), self._weights

    def _descent(self, records: Records) -> Descent:
        stages, weights = self._fitted_stages(records)
        return chain_descent(stages, records, weights)

    def _of_problem(self, problem: Any, disturbances: Any) -> Self:
        refit, stages = bare_copy(self), chain.rescaled(problem.run, 1.0)
        refit._stream = replace(self._stream, stages=stages, anchor=stages)
        refit._disturbance = list(disturbances or ()) or None
        return refit

    def _adopt(self, stream: ChainStream, names: Names, weights: np.ndarray) -> Self:
        """Become the fitted model that a stream holds."""
        self._stream, self._names, self._weights = stream, names, weights
        self.input_range_ = stream.stages[0].ranges[: len(names.inputs)]
        self.interrupted_ = False
        return self

    @takes_capital_x
    def partial_fit(self, x: Any, y: Any) -> Self:
        """Continue the stream by the online rule, with one sample or many.

        An unfitted cascade needs the first stage's ``input_range``. No stage may have feedback.

        >>> import numpy as np, urysohn_nb as un
        >>> x = np.random.default_rng(0).uniform(-1, 1, 5000)
        >>> y = np.tanh(np.convolve(x, [1.0, 1.0])[:5000])
        >>> model = un.Cascade([un.Urysohn(2, 2, input_range=(-1, 1)), un.Urysohn(1, 12)])
        >>> round(model.partial_fit(x, y).score(x, y), 2)
        1.0
        """
        self._check_settings()
        if any(stage.feedback for stage in self.stages):
            raise ValueError("A cascade with feedback has no online rule. Use fit.")
        records = self._streamed(x, y, self._start_stream)
        used = sum(self._stream.learn(part, self.learning_rate) for part in records.chunks(0))
        self._moved()
        if records.has_gaps:
            checks.warn_gaps(used, len(records))
        return self

    def _start_stream(self, records: Records, names: Names) -> None:
        input_range = structure.given_range(self.stages[0], "input_range", len(names.inputs))
        *early, last = self._empty_stages(input_range, None)
        checks.warn_outside(records.x, input_range)
        level = np.nan_to_num(records.y[np.isnan(records.y).argmin()])
        stages = [low_pass(stage, 0.5) for stage in early]
        stages.append(replace(last, table=last.table + level / last.lags))
        pending = np.full((len(input_range) + 1, chain.total_reach(stages)), np.nan)
        stream = ChainStream(stages, stages, pending, [np.zeros(len(s.table)) for s in stages])
        self._adopt(stream, names, np.zeros(2 * sum(len(stage.terms) for stage in stages)))

    @property
    def dynamics_(self) -> Chain:
        self._need_fit()
        return Chain(self._stream.stages, self._stream.coverage)

    def _pack(self, archive: Archive) -> None:
        stream = self._stream
        archive.header["stages"] = list(map(structure.described, stream.stages))
        for i, stage in enumerate(stream.stages):
            tables = stage.table, stream.anchor[i].table, stream.coverage[i]
            for name, table in zip(("kernel", "block_start", "coverage"), tables, strict=True):
                archive.arrays.update(structure.pack_table(f"stage_{i}_{name}", stage, table))
        archive.arrays.update(recent=stream.pending, output_moments=stream.moments)
        archive.arrays["smoothing"] = self._weights.reshape(-1, 2)

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        inputs, stages, anchor, coverage = len(names.inputs), [], [], []
        for i, described in enumerate(field(archive.header, "stages", list)):
            stage = structure.unpack_operator(archive, described, f"stage_{i}_", 1 if i else inputs)
            start = structure.unpack_table(archive, f"stage_{i}_block_start", stage)
            stages.append(stage)
            anchor.append(replace(stage, table=start))
            coverage.append(structure.unpack_table(archive, f"stage_{i}_coverage", stage))
        need(stages and inputs, "the cascade has no stage or no input")
        structure.limit_matrix(sum(len(stage.table) for stage in stages))
        recent = archive.array("recent", (inputs + 1, None), gaps=True)
        unfinished = recent.shape[1] - chain.total_reach(stages)
        need(0 <= unfinished < BLOCK, "the array recent has a wrong length")
        moments = archive.array("output_moments", (3,))
        weights = archive.array("smoothing", (sum(len(stage.terms) for stage in stages), 2))
        stream = ChainStream(stages, anchor, recent, coverage, moments, curve)
        self._adopt(stream, names, weights.ravel())

    def _c_program(self) -> Program:
        return operators_program(self._stream.stages, self.n_features_in_)

    @property
    def _curve(self) -> LearningCurve:  # type: ignore[override]
        return self._stream.curve

    @property
    def shows_(self) -> tuple[str, ...]:
        return ("hidden",) * (len(self.dynamics_.stages) > 1)

    @property
    def parts_(self) -> dict[str, Any]:
        return {f"Stage {number}": stage for number, stage in enumerate(self.stages_, 1)}

    @property
    def stages_(self) -> list[Urysohn]:
        """Copies of the fitted stages. Each has its kernel and coverage, and predicts alone."""
        operators, models = self.dynamics_.stages, []
        signals = [*(f"hidden {i}" for i in range(1, len(operators))), *self.output_names_]
        weights = np.split(self._weights, np.cumsum([2 * len(o.terms) for o in operators]))
        for index, operator in enumerate(operators):
            names = replace(self._names, outputs=(signals[index],))
            if index:
                names = replace(names, inputs=(signals[index - 1],), given=False)
            stream = Stream.start(replace(operator, table=operator.table.copy()), len(names.inputs))
            stream.coverage += self._stream.coverage[index]
            model = clone(self.stages[index]).set_params(sample_time=self.sample_time)
            models.append(model._adopt(stream, names, weights[index]))
        return models

    def hidden(self, x: Any) -> list[np.ndarray]:
        """The signal after each stage but the last.

        The data fix it only up to a scale, a sign and an offset (and, beside a stage that can
        undo one, a curve or a filter). `fit` gives it mean 0 and standard deviation 1.
        """
        inputs = self._new_inputs(x)
        checks.warn_outside(inputs, self.input_range_)
        return [signal[:, 0] for signal in self.dynamics_.signals(inputs)[1:]]
