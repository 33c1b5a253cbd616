"""What every model does alike. docs/contributing.md shows how to add one."""

import copy
import inspect
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from urysohn_nb.core import checks
from urysohn_nb.core.checks import Divergence
from urysohn_nb.core.disturbance import Disturbance
from urysohn_nb.core.names import Names
from urysohn_nb.core.progress import progress, stoppable
from urysohn_nb.core.records import Records
from urysohn_nb.core.times import warn_time_index
from urysohn_nb.export import c_source
from urysohn_nb.export.archive import Archive
from urysohn_nb.models import intervals, run, saving, signals
from urysohn_nb.models.dynamics import Dynamics
from urysohn_nb.models.filtering import Filtered
from urysohn_nb.models.intervals import ForecastInterval, PredictionInterval
from urysohn_nb.models.rehearsal import Excitation, rehearsed
from urysohn_nb.models.signals import takes_capital_x
from urysohn_nb.solvers.online import LearningCurve
from urysohn_nb.solvers.robust import fit_robustly

_KEPT_VALUES, _LEAST_KEPT_SAMPLES = 100_000, 5_000  # of the training data, for `update`
PLAUSIBLE_MODELS = 32


class Model(RegressorMixin, BaseEstimator):
    """The base of every model. A kind writes `_fit` and `dynamics_`, and to be saved and exported
    `_pack`, `_unpack` and `_c_program`.
    """

    _several_outputs: ClassVar[bool] = False
    _plausible_by_parts: ClassVar[bool] = False
    _time_constant: Any = 0.0  # of its slowest part, in samples, if it has a state or fades
    loss = "squared"
    disturbance = False
    sample_time: float | None = None
    input_range_: np.ndarray
    interrupted_ = False
    _names: Names
    _curve = LearningCurve()  # empty, for a kind with no online rule
    _kept: Records | None = None
    _unfiltered = False  # from a file before version 3: it starts and corrects as it did then
    # What the kept records say, worked out when it is first wanted. A file holds these instead.
    _disturbance: list[Disturbance] | None = None
    _plausible_models: list[Any] | None = None
    _quantiles: np.ndarray | None = None
    _excitation: Excitation | None = None

    _new_inputs = signals.new_inputs

    # What a kind writes

    def _fit(self, records: Records, names: Names) -> bool:
        """Learn afresh, and return whether the work was stopped early.

        It sets ``_names`` and ``input_range_``, and ``_disturbance`` if it fits one. It runs on a
        shallow copy, so it must replace the attributes of an earlier fit, not change them.
        """
        raise NotImplementedError

    @property
    def dynamics_(self) -> Dynamics:
        """The fitted plant as a machine with a state, on which all the tools are built."""
        raise NotImplementedError

    def _plausible(self, records: Records, count: int, generator: np.random.Generator) -> list[Any]:
        """Up to ``count`` fitted models that explain the records about as well as this one."""
        return intervals.refits(self, records)

    def _pack(self, archive: Archive) -> None:
        raise NotImplementedError

    def _unpack(self, archive: Archive, names: Names, curve: LearningCurve) -> None:
        raise NotImplementedError

    def _c_program(self) -> c_source.Program:
        raise NotImplementedError(f"A {type(self).__name__} has no C export.")

    @property
    def _fits_in_batch(self) -> bool:
        return True

    @property
    def shows_(self) -> tuple[str, ...]:
        """What plots can draw of it: "kernel", "feedback", "hidden", "tables" or "functions"."""
        self._need_fit()
        return ()

    @property
    def parts_(self) -> dict[str, Any]:
        """The fitted models that it is made of, by title."""
        self._need_fit()
        return {}

    # What a kind offers the search, with `_kind`, its word in the ranking, and its fitted `_size`

    def _evidence(self, records: Records) -> tuple[float, int]:
        """The readings' log probability under all that it could be, and their number."""
        return -np.inf, len(records)

    def _refitted(self, records: Records) -> Any:
        """A model of the same structure, fitted to other readings of the same records."""
        return self._unfitted()._learn(records, self._names)

    def _neighbours(self, least_delay: np.ndarray) -> Iterator[tuple[dict[str, Any], bool]]:
        """Changes of its settings to try, each with whether its fit may go on from this one."""
        return iter(())

    @property
    def _choices(self) -> dict[str, Any]:
        """The settings that its fit has chosen."""
        return {}

    # Settings and signals

    def __sklearn_is_fitted__(self) -> bool:
        return "_names" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.target_tags.multi_output = True, self._several_outputs
        return tags

    def _need_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(x, y).")

    def source(self, prefix: str = "") -> str:
        """The text that builds the unfitted model, with ``prefix`` before each class's name.

        >>> import urysohn_nb as un
        >>> un.Cascade([un.Urysohn(8, 2, delay=3), un.Urysohn(1)]).source("un.")
        'un.Cascade([un.Urysohn(8, 2, delay=3), un.Urysohn(1, 16)])'
        """
        parameters, arguments = inspect.signature(type(self)).parameters, []
        is_table = list(parameters)[:2] == ["memory", "levels"]
        for place, (name, parameter) in enumerate(parameters.items()):
            text = _source(getattr(self, name), prefix)
            if (is_table and place < 2) or parameter.default is parameter.empty:
                arguments.append(text)
            elif text != repr(parameter.default):
                arguments.append(f"{name}={text}")
        return f"{prefix}{type(self).__name__}({', '.join(arguments)})"

    def rename(self, names: Names) -> None:
        """Give the fitted model's signals other names, units and another sample time."""
        self._names = names

    @property
    def input_names_(self) -> list[str]:
        """The inputs' column names, or "x", or "x1", "x2", ..."""
        self._need_fit()
        return list(self._names.inputs)

    @property
    def output_names_(self) -> list[str]:
        """The outputs' column names, or "y", or "y1", "y2", ..."""
        self._need_fit()
        return list(self._names.outputs)

    @property
    def n_features_in_(self) -> int:
        """The number of inputs."""
        return len(self.input_names_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """scikit-learn's name for the columns of the DataFrame that the model was fitted on."""
        names = self.input_names_
        if not self._names.given:
            raise AttributeError("feature_names_in_ is set only by a fit on a DataFrame.")
        return np.array(names, dtype=object)

    @property
    def units_(self) -> dict[str, str]:
        """By name, the unit of each signal that had one in pandas' ``attrs["units"]``."""
        signals = self.input_names_ + self.output_names_
        return {name: unit for name, unit in self._names.units.items() if name in signals}

    @property
    def sample_time_(self) -> float | None:
        """Seconds between samples: the setting ``sample_time``, or else as the record gave them."""
        self._need_fit()
        return self._names.sample_time if self.sample_time is None else float(self.sample_time)

    # Learning

    @takes_capital_x
    def fit(
        self, x: Any, y: Any, lengths: Any = None, sample_weight: Any = None, x_before: Any = None
    ) -> Self:
        """Learn afresh from x, (n,) or (n, inputs), and y. NaN marks a gap.

        ``lengths`` splits them into records laid end to end, and ``x_before`` is where the input
        had stood before each. ``sample_weight`` says how much each sample's squared error counts;
        a reading of weight 0 is a gap. With ``x=None`` the model learns to continue the series y,
        one step ahead.
        """
        records = checks.as_records(x, y, lengths, sample_weight, self._several_outputs)
        warn_time_index(x, y, records.lengths)
        return self._learn(_preceded(records, x_before), Names.of(x, y, records.x.shape[1]))

    def update(
        self, x: Any, y: Any, lengths: Any = None, sample_weight: Any = None, x_before: Any = None
    ) -> Self:
        """Add new records to a batch fit: learn again from them and those that the model kept.

        If its file held none, records that it simulates itself stand in for them.

        >>> import numpy as np, urysohn_nb as un
        >>> x = np.random.default_rng(0).uniform(0, 1, 200)
        >>> un.Urysohn(1, 3).fit(-x, x).update(x, x).predict([-0.5, 0.5]).round(2)
        array([0.5, 0.5])
        """
        new = signals.new_records(self, x, y, lengths, sample_weight)
        if not (self._kept or self._excitation) or not self._fits_in_batch:
            raise ValueError(
                "This model kept no records to add to: it learned by the online rule, or comes "
                "from an old file without them. Call fit on the old and new data, with lengths=."
            )
        checks.value_range(new.x, "x")  # here, an infinity is named by its place in the new record
        old = self._kept or rehearsed(self, self._training_inputs.samples)
        return self._learn(old.followed_by(_preceded(new, x_before)), self._names)

    def _learn(self, records: Records, names: Names) -> Self:
        checks.sample_time(self.sample_time)
        checks.flag(self.disturbance, "disturbance")
        robust = checks.one_of(self.loss, "loss", ("squared", "robust")) == "robust"
        new = copy.copy(self)
        new._disturbance = new._plausible_models = new._quantiles = new._excitation = None
        new._kept, new._unfiltered = None, False
        with checks.naming(names):
            new.interrupted_ = (new._fit_robustly if robust else new._fit)(records, names)
        new._keep(records)
        self.__dict__ = new.__dict__  # in one step, so that no error or Ctrl-C leaves a mixture
        if self.interrupted_:
            checks.warn("The fit was interrupted; the model is the best one so far.")
        return self

    def _fit_robustly(self, records: Records, names: Names) -> bool:
        stops: list[bool] = []

        def fit(weighted: Records) -> np.ndarray | None:
            stops.append(self._fit(weighted, names))
            try:
                fitted = run.started(self.dynamics_, weighted)
            except Divergence:
                return None
            return None if stops[-1] else fitted.reshape(records.y.shape)

        with progress("Fitting robustly") as report:
            with checks.collected(), stoppable() as work:
                fit_robustly(fit, records)
            if not stops:
                report(0.0)  # stopped before there was a model
        return work.stopped or stops[-1]

    def _keep(self, records: Records) -> None:
        """What a fitted model needs of its records for `update` and for error bands."""
        columns = records.x.shape[1] + records.outputs.shape[1]
        part = records.excerpt(max(_KEPT_VALUES // columns, _LEAST_KEPT_SAMPLES))
        self._kept = replace(part, x=part.x.astype(float), y=part.y.astype(float))

    def _streamed(self, x: Any, y: Any, start: Callable[[Records, Names], None]) -> Records:
        """The samples for `partial_fit`. An unfitted model is first made by ``start``."""
        x, y = checks.as_samples(x, y)
        if self.__sklearn_is_fitted__():
            records = signals.new_records(self, x, y)
            checks.warn_outside(records.x, self.input_range_)
        else:
            records = checks.as_records(x, y)
            with checks.naming(names := Names.of(x, y, records.x.shape[1])):
                start(records, names)
        return records

    def _moved(self) -> None:
        """After the online rule: what the kept records said of the model holds no longer."""
        if self._kept:
            self._plausible_models = None
            if not (self.disturbance or self._needs_filter):
                self._disturbance = None

    def _unfitted(self) -> Self:
        """An unfitted model of the same form, which always gives the same fit."""
        model = clone(self)
        if "random_state" in model.get_params(deep=False):
            model.random_state = 0
        return model

    # What was learned besides the plant

    @property
    def learning_curve_(self) -> np.ndarray:
        """RMS of the online rule's errors, each taken before learning, in at most 256 blocks."""
        self._need_fit()
        return self._curve.rms

    @property
    def learning_curve_samples_(self) -> np.ndarray:
        """How many samples had been learned at the end of each block of `learning_curve_`."""
        self._need_fit()
        return self._curve.samples

    @property
    def training_errors_(self) -> np.ndarray:
        """(n, outputs): y less the plant's output on the records it kept; NaN where not scored."""
        none = np.empty((0, len(self.output_names_)))
        return intervals.errors_of(self.dynamics_, self._kept) if self._kept else none

    @property
    def disturbance_(self) -> list[Disturbance]:
        """For each output, the noise and the wandering that the input does not explain."""
        if self._disturbance is None and self._kept:
            self._disturbance = intervals.fitted_disturbances(self.training_errors_, self._kept)
        if self._disturbance is None:  # a stream has only its latest errors to go by
            noise = float(self.learning_curve_[-1:].sum())
            return [Disturbance.white(noise)] * len(self.output_names_)
        return self._disturbance

    @property
    def plausible_models_(self) -> list[Any]:
        """Fitted models that are equally likely, given the records. They show what is uncertain."""
        self._need_fit()
        if self._plausible_models is None and self._kept:
            generator = np.random.default_rng(0)
            self._plausible_models = self._plausible(self._kept, PLAUSIBLE_MODELS, generator)
        for each in self._plausible_models or []:
            each.rename(self._names)
            each.sample_time = self.sample_time
            each._disturbance = each._disturbance or self.disturbance_
        return list(self._plausible_models or [self])

    @property
    def two_valued_(self) -> np.ndarray:
        """For each input, whether it took only two values in training, as a switch does."""
        unknown = [False] * self.n_features_in_
        return np.array(getattr(self._training_inputs, "two_valued", unknown), bool)

    @property
    def play_(self) -> np.ndarray:
        """For each input, half of the gap that it must cross when it turns, before it acts."""
        return np.zeros(self.n_features_in_)

    @property
    def input_histograms_(self) -> np.ndarray:
        """(inputs, bins): the training samples in even parts of each input's range."""
        return getattr(self._training_inputs, "counts", np.ones((self.n_features_in_, 1)))

    @property
    def _training_inputs(self) -> Any:
        if self._excitation is None and self._kept:
            self._excitation = Excitation.of(self._kept)
        return self._excitation

    @property
    def _noise_quantiles(self) -> np.ndarray:
        if self._quantiles is None and self._kept:
            self._quantiles = intervals.noise_quantiles(self, self._kept)
        none = np.empty((0, len(self.output_names_)))
        return none if self._quantiles is None else self._quantiles

    # Running

    @property
    def _needs_filter(self) -> bool:
        return self.dynamics_.can_filter and not self._unfiltered

    @property
    def predictor_(self) -> Dynamics:
        """`dynamics_` with a Kalman filter for its disturbance and hidden state, if it has them."""
        if self._needs_filter or (self.disturbance and self._disturbance):
            return Filtered(self.dynamics_, self.disturbance_)
        return self.dynamics_

    @takes_capital_x
    def predict(
        self, x: Any, y_initial: Any = None, lengths: Any = None, x_before: Any = None
    ) -> Any:
        """The free run: one output for each sample of x, from the input alone.

        Before each record the input is taken to have stood at ``x_before``, or else at its first
        value. With feedback, a hidden state or a fitted disturbance, the values of ``y_initial``
        start the model: they are returned as they are, from ``x[0]`` on, and it runs free after
        them and wherever they are NaN. A pandas input gives a result on its index. To go sample
        by sample, use `start`.

        >>> import numpy as np, urysohn_nb as un
        >>> x = np.random.default_rng(0).uniform(0, 2, 200)
        >>> un.Urysohn(1, 2).fit(x, 3 * x).predict([0.5, 1.0]).round(3)
        array([1.5, 3. ])
        """
        scenario = run.scenario(self, x, y_initial, lengths, None, x_before)
        return signals.like(self, x, scenario.watched(self))

    @takes_capital_x
    def predict_ahead(
        self, x: Any, y: Any, steps: int = 1, lengths: Any = None, x_before: Any = None
    ) -> Any:
        """Each ``y[i]`` predicted from x up to ``i`` and the measured y up to ``i - steps``.

        Before the record, y is taken to have stood at ``y[0]``; in a gap of y, the model's own
        prediction stands in. With no feedback, hidden state or disturbance this is `predict`.

        >>> import numpy as np, urysohn_nb as un
        >>> y = np.tile([0.0, 1.0, 3.0], 50)
        >>> un.Urysohn(levels=4, feedback=1).fit(None, y).predict_ahead(None, y)[1:3].round(2)
        array([1., 3.])
        """
        scenario = run.scenario(self, x, y, lengths, checks.whole(steps, "steps", 1), x_before)
        return signals.like(self, y if x is None else x, scenario.watched(self))

    @takes_capital_x
    def predict_interval(
        self,
        x: Any,
        y_initial: Any = None,
        confidence: float = 0.9,
        *,
        steps: int | None = None,
        lengths: Any = None,
        x_before: Any = None,
        calibration: Any = None,
    ) -> PredictionInterval:
        """`predict`, with bounds that hold a share ``confidence`` of new measurements.

        The band allows for the noise, the disturbance and the model's own error. With ``steps``
        it is about `predict_ahead`, and ``y_initial`` is the measured y. With
        ``calibration=(x, y)``, a record that the model was not fitted on, it has the one width
        that would have served there.

        >>> import numpy as np, urysohn_nb as un
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
        >>> model = un.Urysohn(2, 4).fit(x, 3 * x + noise)
        >>> band = model.predict_interval([0.0, 1.0], confidence=0.95)
        >>> (band.upper - band.lower).round()
        array([4., 4.])
        """
        confidence = checks.confidence(confidence)
        if not self.n_features_in_:
            raise ValueError("This model has no input. Call forecast_interval(y, steps).")
        scenario = run.scenario(self, x, y_initial, lengths, steps, x_before)
        fitted = scenario.watched(self)
        if calibration is None:
            half = intervals.half_widths(self, scenario, fitted, confidence)
        elif isinstance(calibration, tuple | list) and len(calibration) == 2:
            records = signals.new_records(self, *calibration)
            errors = intervals.errors_of(self.predictor_, records, steps)
            half = np.array([intervals.calibrated(column, confidence) for column in errors.T])
        else:
            raise ValueError("calibration must be a pair (x, y): a record of the same plant.")
        lines = (signals.like(self, x, line) for line in (fitted, fitted - half, fitted + half))
        return PredictionInterval(*lines, confidence)  # type: ignore[call-arg]

    def start(self, x_past: Any = None, y_past: Any = None) -> run.Run:
        """A run to step through, sample by sample, from the end of the given past.

        Either may be left out. After ``start(x[:k], y[:k])``, stepping through ``x[k:]`` gives
        ``predict(x, y_initial=y[:k])[k:]``.

        >>> import numpy as np, urysohn_nb as un
        >>> y = np.tile([0.0, 1.0, 3.0], 50)
        >>> run = un.Urysohn(levels=4, feedback=1).fit(None, y).start(y_past=[0.0])
        >>> [round(run.step(), 2) for _ in range(2)]
        [1.0, 3.0]
        """
        return run.Run(self, x_past, y_past)

    @takes_capital_x
    def score(self, x: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the free run on x (one step ahead for a series), gaps left out.

        A model with feedback or a hidden state starts from the first measured outputs, which are
        not scored. With several outputs this is the mean of their scores.

        >>> import numpy as np, urysohn_nb as un
        >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
        >>> round(un.Urysohn(2, 3).fit(x, abs(x)).score(x, abs(x)), 3)
        1.0
        """
        records = signals.new_records(self, x, y, None, sample_weight)
        scenario = run.Scenario(records.x, records.outputs, records.lengths)
        fitted = scenario.watched(self, lambda machine: run.started(machine, records))
        return run.score(records.outputs, fitted, records.weights)

    def forecast(self, y: Any, steps: int) -> np.ndarray:
        """The ``steps`` values that follow the series y, each fed back to give the next.

        >>> import numpy as np, urysohn_nb as un
        >>> y = np.tile([0.0, 1.0, 3.0], 50)
        >>> un.Urysohn(levels=4, feedback=1).fit(None, y).forecast(y, 4).round(2) + 0
        array([0., 1., 3., 0.])
        """
        past = run.series_past(self, y, steps, 1)
        return signals.like(self, None, run.forecast(self.predictor_, past, steps))

    def forecast_interval(
        self, y: Any, steps: int, confidence: float = 0.9, paths: int = 1000, random_state: Any = 0
    ) -> ForecastInterval:
        """A forecast with bounds, from futures simulated with resampled training residuals.

        The bounds allow for noise, not for error in the model itself.

        >>> import numpy as np, urysohn_nb as un
        >>> y = np.random.default_rng(0).normal(size=5000)
        >>> interval = un.Urysohn(levels=2, feedback=1).fit(None, y).forecast_interval(y, 2, 0.95)
        >>> interval.lower.round(), interval.upper.round()
        (array([-2., -2.]), array([2., 2.]))
        """
        tail = (1 - checks.confidence(confidence)) / 2
        past = run.series_past(self, y, steps, checks.whole(paths, "paths", 2))
        futures = run.futures(self, past, steps, paths, checks.generator(random_state))
        lower, upper = np.quantile(futures, [tail, 1 - tail], axis=1)
        return ForecastInterval(self.forecast(y, steps), lower, upper, confidence)

    # Leaving Python

    def save(self, path: str | os.PathLike[str], keep_records: bool = False) -> None:
        """Write the model to one ``.npz`` file, atomically. `urysohn_nb.load` reads it back.

        The file holds none of the training samples, unless ``keep_records=True``. Then a stream
        and `update` go on exactly as if the model had never left memory.
        """
        self._need_fit()
        saving.save(self, path, checks.flag(keep_records, "keep_records"))

    def to_c(self, name: str = "model", dtype: Any = "float64") -> str:
        """The model as one C99 file with no dependencies and no heap.

        With ``dtype="float32"`` it computes in floats alone, as small processors prefer.
        """
        dynamics, program = self.dynamics_, self._whole_program()
        if (output_range := dynamics.output_range) is None:
            low, high = self.input_range_.T
            trial = np.random.default_rng(0).uniform(low, high, (100, dynamics.inputs))
            output_range = checks.value_range(dynamics.simulate(trial), "y")
        names = replace(self._names, sample_time=self.sample_time_)
        return c_source.source(names, np.r_[self.input_range_, output_range], name, program, dtype)

    def _whole_program(self) -> c_source.Program:
        plant, predictor = self._c_program(), self.predictor_
        return predictor.c_program(plant) if isinstance(predictor, Filtered) else plant


def _preceded(records: Records, x_before: Any) -> Records:
    if x_before is None:
        return records
    return records.preceded(checks.as_x_before(x_before, len(records.lengths), records.x.shape[1]))


def _source(value: Any, prefix: str) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return f"[{', '.join(_source(item, prefix) for item in value)}]"
    return value.source(prefix) if isinstance(value, Model) else repr(value)
