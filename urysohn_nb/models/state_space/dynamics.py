"""A fitted `StateSpace` as a machine with a state, in the user's units, in Python and in C."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from urysohn_nb.compiled.state_space import advance
from urysohn_nb.core.play import without_play
from urysohn_nb.core.system import System
from urysohn_nb.export.c_source import Program, render
from urysohn_nb.models.dynamics import UNMEASURED, Dynamics, Unknowns

_LEAST_REACH = 5
_RUNAWAY = 1e30
_INTEGRATOR_SPREAD = 3.0  # it may well be outside its trained range
NOT_AT_REST = 3.0  # standard deviations between a measured output and that of the rest
_LOOP = """\
% set order, inputs, outputs, reads = system.order, system.inputs, system.outputs, system.reads
% set height, width = system.matrix.shape
{{ table("[next state; outputs] from [state; inputs; 1; tables]", "$_matrix", system.matrix) }}

{{ table("Of the inputs", "$_centres", centres[:inputs]) }}

{{ table("Of the inputs, and then the outputs", "$_scales", scales) }}

% for each in system.tables
{{ table("A table is read at this mixture", "$_direction_%d" % loop.index, each.direction) }}
{{ table("and runs from -1 to 1.", "$_cells_%d" % loop.index, each.cells) }}

% endfor
static double $_dot(const double *a, const double *b, long size)
{
    double sum = 0.0;
    for (long i = 0; i < size; i++) sum += a[i] * b[i];
    return sum;
}

/* The next state and the outputs. All signals are scaled. */
static void $_loop(const $_state *s, const double *inputs, double *next)
{
    double signals[{{ width }}];
    for (long i = 0; i < {{ order }}; i++) signals[i] = s->hidden[i];
    for (long i = 0; i < {{ inputs }}; i++) signals[{{ order }} + i] = inputs[i];
    signals[{{ reads - 1 }}] = 1.0;
% for each in system.tables
% set k, levels = loop.index, each.cells | length
% set rate, basis = (levels - each.order + 1) / 2, "cubic" if each.order == 4 else "linear"
    double position{{ k }} = ($_dot($_direction_{{ k }}, signals, {{ reads }}) + 1.0) * {{ rate }};
    $_point at{{ k }} = {{ locate(basis, "position%d" % k, levels, system.curved) }};
    signals[{{ reads + k - 1 }}] =
        $_dot(at{{ k }}.weight, $_cells_{{ k }} + at{{ k }}.first, {{ each.order }});
% endfor
    for (long i = 0; i < {{ height }}; i++) next[i] = $_dot($_matrix[i], signals, {{ width }});
}

% if system.integrators
{{ table("Where the outputs start, unless measured", "$_first_output", first_output) }}

{{ table("How the integrators take up an error", "$_levelling", levelling) }}

% endif
/* Come to rest at the first inputs, and heed the first outputs. */
static void $_start($_state *s, const double *x, const double *measured)
{
    double inputs[{{ inputs }}], next[{{ height }}];
    for (long j = 0; j < {{ inputs }}; j++)
        inputs[j] = x[j] == x[j] ? (x[j] - $_centres[j]) / $_scales[j] : 0.0;
% for delay in delays
% set j = loop.index0
    s->x{{ j }}.newest = 0;
    for (long i = 0; i <= {{ delay }}; i++) s->x{{ j }}.past[i] = inputs[{{ j }}];
% endfor
    for (long i = 0; i < {{ order }}; i++) s->hidden[i] = 0.0;
    for (long step = 0; step < {{ settling }}; step++) {
        $_loop(s, inputs, next);
        for (long i = {{ system.integrators }}; i < {{ order }}; i++) s->hidden[i] = next[i];
    }
    for (long step = 0; step < {{ rounds }}; step++) {
        $_loop(s, inputs, next);
        for (long j = 0; j < {{ outputs }}; j++) {
            double first = measured[j] / $_scales[{{ inputs }} + j];
% if system.integrators
            double off = (first == first ? first : $_first_output[j]) - next[{{ order }} + j];
            for (long i = 0; i < {{ system.integrators }}; i++)
                s->hidden[i] += $_levelling[i][j] * off;
% else
            double off = first - next[{{ order }} + j];
            if (off > {{ not_at_rest }} || off < -{{ not_at_rest }})
                for (long i = 0; i < {{ order }}; i++) s->hidden[i] = 0.0;
% endif
        }
    }
}

% if corrects
{{ table("What an error of each output adds to the state", "$_gain", gain) }}

% endif
/* One sample. An input is held through a gap, where the outputs are NaN. */
static void $_advance($_state *s, const double *x, const double *measured, double *y)
{
    double inputs[{{ inputs }}], next[{{ height }}], gap = 0.0;
% for delay in delays
% set j, ring, length = loop.index0, "s->x%d" % loop.index0, delay + 1
    inputs[{{ j }}] = (x[{{ j }}] - $_centres[{{ j }}]) / $_scales[{{ j }}];
    if (x[{{ j }}] != x[{{ j }}])
        gap = x[{{ j }}], inputs[{{ j }}] = {{ ring }}.past[{{ ring }}.newest];
    {{ ring }}.newest = ({{ ring }}.newest + 1) % {{ length }};
    {{ ring }}.past[{{ ring }}.newest] = inputs[{{ j }}];
    inputs[{{ j }}] = {{ ring }}.past[({{ ring }}.newest + 1) % {{ length }}];
% endfor
    $_loop(s, inputs, next);
    for (long i = 0; i < {{ order }}; i++) s->hidden[i] = next[i];
    for (long j = 0; j < {{ outputs }}; j++) {
        y[j] = gap + $_scales[{{ inputs }} + j] * next[{{ order }} + j];
% if corrects
        double error = measured[j] / $_scales[{{ inputs }} + j] - next[{{ order }} + j];
        for (long i = 0; error == error && i < {{ order }}; i++)
            s->hidden[i] += $_gain[i][j] * error;
% endif
    }
    (void)measured;
}"""


@dataclass(eq=False)
class LoopDynamics(Dynamics):
    """The flat state is the system's, and then each input's last values, newest first."""

    system: System
    gain: Any  # what an error of each output adds to the next state: None, but in old files
    delays: np.ndarray
    centres: np.ndarray  # of the inputs, then the outputs
    scales: np.ndarray
    settling: int  # samples after which a held input has brought the state to rest
    first_output: np.ndarray  # standardised: where integrators start if nothing is measured
    output_range: np.ndarray | None = None

    can_filter = True

    def __post_init__(self) -> None:
        if self.gain is None:
            self.gain = np.zeros((self.system.order, self.system.outputs))
        self.inputs, self.outputs = self.system.inputs, self.system.outputs
        self.hidden = np.arange(self.system.order)
        self.reach = int(self.delays.max()) + max(2 * self.system.order, _LEAST_REACH)

    @property
    def unknowns(self) -> Unknowns:
        spreads = np.where(self.hidden < self.system.integrators, _INTEGRATOR_SPREAD, 1.0)
        return Unknowns(self.hidden, spreads, int(self.delays.max()))

    @property
    def loops(self) -> tuple:
        """The first two arguments of `advance_filtered`."""
        return (*self.system.arrays, self.gain, self.delays, self.centres, self.scales), None

    @cached_property
    def levelling(self) -> tuple[np.ndarray, int]:
        """The move of the integrators for an error of each output, and how often to make it."""
        system, held = self.system, self.system.integrators
        slopes = [(t.cells[-1] - t.cells[0]) / np.ptp(t.nodes) for t in system.tables]
        read = system.directions[:, :held] * np.reshape(slopes, (-1, 1))
        readout = system.matrix[system.order :]
        move = np.linalg.pinv(readout[:, :held] + readout[:, system.reads :] @ read, 1e-6)
        # Through a table the moves are small, as it may be far steeper than its mean slope.
        return (move / 10, 300) if read.any() else (move, 1)

    @np.errstate(all="ignore")
    def initial(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        system, inputs = self.system.without_integration(), self.inputs
        x = np.where(np.isnan(x), self.centres[:inputs], x)
        given = (np.r_[x, y] - self.centres) / self.scales
        held = np.tile(given[:inputs], (self.settling + 1, 1))
        signals, rest = system.run(held, np.array([0, len(held)]), np.zeros((1, system.order)))
        wanted = np.where(np.isnan(y), self.first_output, given[inputs:])
        state = np.r_[signals[-1, : system.order], np.repeat(x, self.delays.clip(1))]
        move, rounds = self.levelling
        for _ in range(rounds if system.integrators else 0):
            out = system.run(held[:1], np.arange(2), state[None, : system.order])[1]
            state[: system.integrators] += move @ (wanted - out[0])
        if not system.integrators and (np.abs(given[inputs:] - rest[-1]) > NOT_AT_REST).any():
            state[: system.order] = 0.0  # the mean state is the better guess
        if not np.isfinite(state).all():  # it ran away while settling: let the first output say so
            state[: system.order] = _RUNAWAY
        return state

    def advance(
        self, states: np.ndarray, x: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        measured = UNMEASURED if measured is None else measured
        return advance(*self.loops[0], states, x, measured)

    def without_play(self) -> "LoopDynamics":
        return replace(self, system=without_play(self.system))


def c_program(dynamics: LoopDynamics) -> Program:
    system, (levelling, rounds) = dynamics.system, dynamics.levelling
    values = {"levelling": levelling, "rounds": rounds, "corrects": dynamics.gain.any()}
    rings = (
        f"struct {{ long newest; double past[{delay + 1}]; }} x{j};"
        for j, delay in enumerate(dynamics.delays)
    )
    return Program(
        f"a state-space model of order {system.order} with {len(system.tables)} table(s)",
        {"cubic" if table.order == 4 else "linear" for table in system.tables},
        [f"double hidden[{system.order}];", *rings],
        render(_LOOP, **vars(dynamics) | values, not_at_rest=NOT_AT_REST),
        dynamics.centres[dynamics.inputs :].tolist(),
        True,
    )
