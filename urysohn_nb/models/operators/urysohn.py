"""One Urysohn operator as a scikit-learn estimator."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.disturbance import Disturbance, OutputErrors
from urysohn_nb.core.hyperparameters import most_probable
from urysohn_nb.core.names import Names
from urysohn_nb.core.operator import Operator, Term
from urysohn_nb.core.records import Records
from urysohn_nb.core.threads import one_blas_thread
from urysohn_nb.export.archive import Archive, field
from urysohn_nb.export.c_source import Program
from urysohn_nb.models import intervals
from urysohn_nb.models.base import Model
from urysohn_nb.models.operators import structure
from urysohn_nb.models.operators.dynamics import Chain, operators_program
from urysohn_nb.models.posterior import SAMPLES, Descending, bare_copy
from urysohn_nb.models.signals import takes_capital_x
from urysohn_nb.solvers import batch, chain
from urysohn_nb.solvers.free_run import chain_descent
from urysohn_nb.solvers.levenberg import Descent
from urysohn_nb.solvers.online import LearningCurve, Stream
from urysohn_nb.solvers.starts import as_regression, refined

_RATE, _PASSES = 0.5, 1
_BLOCK_VALUES = 4_000_000
_MOST_ABSORBED = 0.5  # the share of the noise that a fit is ever taken to have followed


class Urysohn(Descending, Model):
    """``y[i] = Σ_j U[x[i - delay - j], j]``, with the table U learned from a record.

    Parameters
    ----------
    memory : int, or one for each additive input
        The number of lags.
    levels : int, or one for each input
        Coefficients at each lag: equal cells, nodes or B-splines, according to the basis.
    basis : "constant", "linear" or "cubic"
        The kernel's shape between levels.
    delay : int, or one for each input
        Dead time in samples, before lag 0.
    feedback : int
        Lags of the model's own output, each through its own function.
    feedback_levels : int, optional
        Levels of those functions; by default the largest of ``levels``.
    coupling : "additive" or "joint"
        With several inputs: a kernel for each, or one kernel of them all.
    solver : "batch" or "online"
        Exact penalised least squares (with feedback, of the free-run error), or the
        sample-by-sample rule.
    learning_rate : float in (0, 1]
        Online only: the share of each error that is corrected.
    passes : int
        Online only: how often `fit` goes through the record.
    smoothing : "auto", a number, or a pair (along levels, along lags)
        Batch only: the weights of the squared second differences, free of units.
    iterations : int
        Batch with feedback only: the most Levenberg-Marquardt steps. 0 keeps the fit of one step
        ahead, for a plant that no free run can follow.
    input_range, output_range : (low, high), optional
        The ends of the grids; by default those of the data. ``input_range`` may hold a pair for
        each input, and ``output_range`` serves the feedback.
    sample_time : float, optional
        Seconds between samples; by default as a time index gives them.
    disturbance : bool
        Batch only. Whether the output may also wander by itself. The wandering is then fitted too,
        and is not learned as plant. If not, the noise is taken as white.
    loss : "squared" or "robust"
        Batch only. "robust" passes over outliers, up to about one in six.

    Attributes
    ----------
    input_range_ : (inputs, 2) array
    output_range_ : (2,) array, with feedback
    smoothing_ : (kernels, 2) array
        The weights that the batch solver used, with the feedback's last; zeros for the online one.
    interrupted_ : bool
        Whether the last fit was stopped early.

    Examples
    --------
    >>> import numpy as np, urysohn_nb as un
    >>> x = np.random.default_rng(0).uniform(-1, 1, 2000)
    >>> y = np.convolve(x**2, [1.0, 0.5])[:2000]
    >>> model = un.Urysohn(memory=2, levels=8, basis="cubic").fit(x, y)
    >>> model.kernel_.shape
    (8, 2)
    >>> model.predict([0.8, 0.2]).round(3)
    array([0.96, 0.36])
    """

    _stream: Stream
    _covariances: list[np.ndarray] | None  # as the solver found them
    _disturbed: list[np.ndarray] | None = None
    smoothing_: np.ndarray

    def __init__(
        self,
        memory: Any = 16,
        levels: Any = 16,
        *,
        basis: str = "linear",
        delay: Any = 0,
        feedback: int = 0,
        feedback_levels: int | None = None,
        coupling: str = "additive",
        solver: str = "batch",
        learning_rate: float = _RATE,
        passes: int = _PASSES,
        smoothing: Any = "auto",
        iterations: int = 60,
        input_range: Any = None,
        output_range: Any = None,
        sample_time: float | None = None,
        disturbance: bool = False,
        loss: str = "squared",
    ) -> None:
        self.memory = memory
        self.levels = levels
        self.basis = basis
        self.delay = delay
        self.feedback = feedback
        self.feedback_levels = feedback_levels
        self.coupling = coupling
        self.solver = solver
        self.learning_rate = learning_rate
        self.passes = passes
        self.smoothing = smoothing
        self.iterations = iterations
        self.input_range = input_range
        self.output_range = output_range
        self.sample_time = sample_time
        self.disturbance = disturbance
        self.loss = loss

    @property
    def _fits_in_batch(self) -> bool:
        return self.solver == "batch"

    def _fit(self, records: Records, names: Names) -> bool:
        structure.check_solver(self)
        operator = structure.empty_operator(self, *structure.ranges(self, self, records))
        wanted = structure.smoothing_weights(self.smoothing, len(operator.terms))
        if self.disturbance and not (self._fits_in_batch and self.iterations):
            raise ValueError("disturbance=True needs solver='batch', and iterations of 1 or more.")
        if self._fits_in_batch:
            return self._fit_batch(operator, records, names, wanted)
        if records.weights is not None:
            raise ValueError("sample_weight and loss='robust' need solver='batch'.")
        stream = Stream.start(operator, records.x.shape[1])
        interrupted = stream.learn_passes(records, float(self.learning_rate), self.passes)
        if not interrupted:
            checks.check_rows(stream.curve.seen // self.passes, 1, records, operator.reach)
        self._adopt(stream, names)
        return interrupted

    def _fit_batch(
        self, operator: Operator, records: Records, names: Names, wanted: np.ndarray
    ) -> bool:
        if (self.learning_rate, self.passes) != (_RATE, _PASSES):
            checks.warn("The batch solver ignores learning_rate and passes. Set solver='online'.")
        structure.limit_matrix(len(operator.table))
        sums = batch.accumulate(operator, records)
        checks.check_rows(sums.rows, operator.lags + 1, records, operator.reach)
        solution = batch.solve(operator, sums, wanted)
        free_run = bool(operator.feedback and operator.input_terms and self.iterations)
        if (free_run or self.disturbance) and not solution.interrupted:
            start, seen = self._as_fitted(solution.stages[0], records)
            how = wanted, self.iterations, self.disturbance
            solution = refined(replace(solution, stages=[start]), sums, seen, *how)
        operator = replace(solution.stages[0], terms=operator.terms)
        stream = Stream(operator, sums.coverage, records.tail(operator.reach))
        self._adopt(stream, names, solution.weights, solution.covariances)
        self._disturbance = list(solution.disturbances or ()) or None
        self._obey(records)
        return solution.interrupted

    def _as_fitted(self, operator: Operator, records: Records) -> tuple[Operator, Records]:
        """A series, or a model with no iterations, is fitted one step ahead."""
        if operator.feedback and not (operator.input_terms and self.iterations):
            return as_regression(operator, records)
        return operator, records

    def _descent(self, records: Records) -> Descent:
        operator, records = self._as_fitted(self._operator, records)
        return chain_descent([operator], records, self.smoothing_.ravel())

    def _of_problem(self, problem: Any, disturbances: Any) -> Self:
        refit, own = bare_copy(self), self._operator
        operator = replace(own, table=problem.run.stages[0].table)
        refit._stream = replace(self._stream, operator=operator)
        if disturbances and (self.iterations or not own.feedback):  # else they are of other errors
            refit._disturbance = list(disturbances)
        return refit

    @property
    def _kind(self) -> str:
        if np.max(self.levels) == 2 and self.coupling == "additive":
            return "linear"
        return "feedback" if self.feedback else "operator"

    @property
    def _size(self) -> int:
        return len(self._operator.table)

    def _neighbours(self, least_delay: np.ndarray) -> Iterator[tuple[dict[str, Any], bool]]:
        return ((changes, True) for changes in structure.moves(self, least_delay).values())

    def _plausible(self, records: Records, count: int, generator: np.random.Generator) -> list[Any]:
        if self._covariances is None:  # the online rule has no posterior
            return intervals.refits(self, records)
        return super()._plausible(records, count, generator)

    def _adopt(
        self,
        stream: Stream,
        names: Names,
        weights: np.ndarray | None = None,
        covariances: list[np.ndarray] | None = None,
    ) -> Self:
        """Become the fitted model that a stream holds."""
        terms, ends = stream.operator.terms, stream.operator.ranges
        self._stream, self._names, self._covariances = stream, names, covariances
        self._disturbed = None
        self.input_range_ = ends[: len(names.inputs)]
        self.__dict__.pop("output_range_", None)
        if stream.operator.feedback:
            self.output_range_ = ends[-1]
        self.smoothing_ = np.zeros((len(terms), 2)) if weights is None else weights.reshape(-1, 2)
        self.interrupted_ = False
        return self

    @takes_capital_x
    def partial_fit(self, x: Any, y: Any) -> Self:
        """Continue the stream by the online rule, with one sample or many.

        An unfitted model needs ``input_range``, and with feedback ``output_range``.

        >>> import urysohn_nb as un
        >>> model = un.Urysohn(1, 2, basis="constant", input_range=(0, 1))
        >>> model.partial_fit([0.2], [8.0]).partial_fit([0.2], [8.0]).kernel_
        array([[6.],
               [0.]])
        """
        rate = checks.rate(self.learning_rate)
        records = self._streamed(x, y, self._start_stream)
        if self._covariances is not None and self._operator.feedback and self.n_features_in_:
            checks.warn(
                "partial_fit learns one step ahead, which spoils the free run of a feedback "
                "model that was fitted in batch. Call update(x, y) to add data to it."
            )
        stream, seen = self._stream, self._curve.seen
        self._covariances = None
        self._moved()
        for signals in records.chunks(stream.operator.reach, before=stream.tail):
            stream.learn(signals, rate)
        if stream.curve.seen - seen < len(records) and records.has_gaps:
            checks.warn_gaps(stream.curve.seen - seen, len(records))
        return self

    def _start_stream(self, records: Records, names: Names) -> None:
        inputs = structure.given_range(self, "input_range", len(names.inputs))
        output = structure.given_range(self, "output_range", 1)[0] if self.feedback else None
        operator = structure.empty_operator(self, inputs, output)
        checks.sample_time(self.sample_time)
        checks.warn_outside(records.x, inputs)
        self._adopt(Stream.start(operator, len(inputs)), names)

    @property
    def shows_(self) -> tuple[str, ...]:
        has = {"kernel": self._operator.input_terms, "feedback": self._operator.feedback}
        return tuple(word for word in has if has[word])

    @property
    def dynamics_(self) -> Chain:
        return Chain([self._operator], [self._stream.coverage], self._true_covariances)

    def _pack(self, archive: Archive) -> None:
        # With its records at hand, a loaded model can allow for the noise's colour by itself.
        covariances = self._covariances if archive.header["records"] else None
        covariances = covariances or self._true_covariances()
        if archive.header["plausible"] is None:  # it is itself a plausible model
            covariances = None
        operator, stream = self._operator, self._stream
        archive.header["operator"] = structure.described(operator)
        archive.header["has_covariance"] = covariances is not None
        archive.arrays.update(
            **structure.pack_table("kernel", operator, operator.table),
            **structure.pack_table("coverage", operator, stream.coverage),
            **{f"covariance_{index}": part for index, part in enumerate(covariances or [])},
            recent=stream.tail,
            smoothing=self.smoothing_,
        )

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        described, inputs = field(archive.header, "operator", dict), len(names.inputs)
        operator, covariances = structure.unpack_operator(archive, described, "", inputs), None
        recent = archive.array("recent", (inputs + 1, operator.reach), gaps=True)
        if field(archive.header, "has_covariance", bool):
            covariances = [
                archive.array(f"covariance_{index}", (term.memory, term.cells, term.cells))
                for index, term in enumerate(operator.terms)
            ]
        coverage = structure.unpack_table(archive, "coverage", operator)
        weights = archive.array("smoothing", (len(operator.terms), 2))
        self._adopt(Stream(operator, coverage, recent, curve), names, weights, covariances)

    def _c_program(self) -> Program:
        return operators_program([self._operator], self.n_features_in_)

    # Reading it. Every array is a copy, so a snapshot stays as it is while a stream goes on.

    @property
    def _operator(self) -> Operator:
        self._need_fit()
        return self._stream.operator

    @property
    def _curve(self) -> LearningCurve:  # type: ignore[override]
        return self._stream.curve

    @property
    def _feedback_term(self) -> Term:
        if self._operator.feedback is None:
            raise AttributeError("This model has no feedback. Fit one with feedback=1 or more.")
        return self._operator.feedback

    def _by_input(self, flat: np.ndarray) -> Any:
        arrays = self._operator.kernels(flat)[: len(self._operator.input_terms)]
        return arrays[0] if len(arrays) == 1 else arrays

    @property
    def kernel_(self) -> Any:
        """Coefficients: (levels, memory), a list of those (additive) or (levels, ..., memory)."""
        return self._by_input(self._operator.table)

    @property
    def coverage_(self) -> Any:
        """How many training samples each cell of `kernel_` has seen, counted by their weights."""
        return self._by_input(self._stream.coverage.clip(0))

    def _true_covariances(self) -> list[np.ndarray] | None:
        """Those for the disturbance as it is. They take a pass over the records, so they wait."""
        white = self._covariances is not None and not self.disturbance  # as the fit took it
        if not (white and self._kept and self.n_features_in_):
            return self._covariances
        if self._disturbed is None:
            self._disturbed = self._covariances
            with one_blas_thread(), suppress(Divergence, np.linalg.LinAlgError):
                self._disturbed = self._sandwich(self._kept.excerpt(SAMPLES)) or self._covariances
        return self._disturbed

    def _sandwich(self, records: Records) -> list[np.ndarray] | None:
        """``H⁻¹ (JᵀΣJ + σ² penalty) H⁻¹``: H is the fit's matrix, and Σ the disturbance's."""
        operator, descent = self._operator, self._descent(records)
        problem = descent.problem
        if (disturbance := _plainest_disturbance(problem.residuals(smooth=True)[0])) is None:
            return None
        _, _, system, uncertainty = descent.linearised()
        if not operator.feedback:  # the exact fit chose its smoothing as if no rows were alike
            uncertainty *= problem.independent_rows / problem.rows
        how = problem.run, problem.coordinates, problem.scored, disturbance
        inverse, middle = system.root @ system.root.T, chain.disturbed_normal(*how) / problem.rows
        # The fit has followed some of the disturbance, so the errors understate it.
        absorbed = min(np.sum(inverse * middle) / (problem.mean_square + 1e-300), _MOST_ABSORBED)
        spread = inverse @ (middle / (1 - absorbed) ** 2 + np.diag(uncertainty * system.diagonal))
        share = problem.scored.sum() / operator.split(self._stream.coverage)[0][0].sum()
        both = (operator.split(problem.coordinates.table(one)) for one in (spread, inverse))
        return [share * (a @ b.transpose(0, 2, 1)) for a, b in zip(*both, strict=True)]

    def _cell_errors(self, covariances: list[np.ndarray] | None) -> Any:
        if covariances is None:
            return self._by_input(np.full_like(self._operator.table, np.nan))
        variances = np.concatenate([np.einsum("jcc->jc", each).ravel() for each in covariances])
        return self._by_input(np.sqrt(variances.clip(0)))

    @property
    def standard_error_(self) -> Any:
        """The standard error of each cell of `kernel_`; NaN once the online rule has moved it."""
        self._need_fit()
        return self._cell_errors(self._true_covariances())

    @property
    def white_noise_error_(self) -> Any:
        """`standard_error_` if the noise were white, which needs no pass over the records."""
        self._need_fit()
        return self._cell_errors(self._covariances or None)

    @property
    def delay_(self) -> np.ndarray:
        """The dead time of each input, in samples."""
        return np.array([delay for term in self._operator.input_terms for delay in term.delays])

    @property
    def nodes_(self) -> Any:
        """The input value at the centre of each level; a list for several inputs."""
        nodes = [grid.nodes for term in self._operator.input_terms for grid in term.grids]
        return nodes[0] if len(nodes) == 1 else nodes

    @property
    def feedback_kernel_(self) -> np.ndarray:
        """Coefficients of the output's own lags, from lag 1 on: (levels, feedback)."""
        term = self._feedback_term
        return self._operator.tables[-1].T.reshape(term.cells, term.memory).copy()

    def _at(self, x: Any, read: Callable[[int, np.ndarray], np.ndarray]) -> Any:
        """``read(term's number, design)`` for each input term, in blocks that bound memory."""
        terms = self._operator.input_terms
        values = checks.as_inputs(np.atleast_1d(x))
        if values.shape[1] != self.n_features_in_:
            raise ValueError(
                f"x has {values.shape[1]} column(s) for {self.n_features_in_} input(s). "
                "Pass (points, inputs)."
            )
        checks.value_range(values, "x")
        results = []
        for index, term in enumerate(terms):
            size = max(_BLOCK_VALUES // (term.cells * term.memory), 1)
            blocks = np.split(values, range(size, len(values), size))
            results.append(np.vstack([read(index, term.design(block.T)) for block in blocks]))
        return results[0] if len(results) == 1 else results

    def kernel_at(self, x: Any) -> Any:
        """The kernel's values, (points, memory); a list of those for additive inputs.

        >>> import numpy as np, urysohn_nb as un
        >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
        >>> un.Urysohn(1, 6, basis="cubic").fit(x, x**2).kernel_at([0.5]).round(3)
        array([[0.25]])
        """
        return self._at(x, lambda index, design: design @ self._operator.tables[index].T)

    def standard_error_at(self, x: Any) -> Any:
        """The standard error of `kernel_at`, in the same shape.

        >>> import numpy as np, urysohn_nb as un
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 10_000))
        >>> un.Urysohn(1, 2).fit(x, x + noise).standard_error_at([0.0]).round(3)
        array([[0.01]])
        """

        def errors(index: int, design: np.ndarray) -> np.ndarray:
            if (covariances := self._true_covariances()) is None:
                return np.full((len(design), self._operator.terms[index].memory), np.nan)
            return np.sqrt((design @ covariances[index] * design).sum(axis=2).clip(0)).T

        return self._at(x, errors)

    def feedback_kernel_at(self, y: Any) -> np.ndarray:
        """The feedback kernel's values, (points, feedback).

        >>> import numpy as np, urysohn_nb as un
        >>> y = np.tile([0.0, 1.0, 3.0], 50)
        >>> un.Urysohn(levels=4, feedback=1).fit(None, y).feedback_kernel_at([1.0]).round(2)
        array([[3.]])
        """
        grid = self._feedback_term.grids[0]
        return grid.design(checks.as_output(np.atleast_1d(y))) @ self._operator.tables[-1].T


def _plainest_disturbance(errors: OutputErrors) -> Disturbance | None:
    """With only the wanderings that the errors call for; None for white noise.

    The prior alone would leave a slow one, too small to see, which widens the error of a level.
    """
    prior, both = errors.prior, errors.disturbance().position(smooth=True)
    starts = both, both[[1, 0, 3, 2]]
    quick = most_probable(errors, prior.fixing([0], prior.low[0]), starts)
    white, one, two = map(errors.likelihood, (prior.low, quick, both))
    if max(one, two - 2) - white < np.log(errors.rows):  # Schwarz's price of two numbers
        return None
    return errors.disturbance_at(both if two - 2 > one else quick)  # Akaike's, of two more
