"""A plant and its disturbances as one machine, which estimates both from the measured outputs."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from urysohn_nb.compiled.kalman import BEND, SPAN, SURPRISE, WAITING, Tuning, advance_filtered
from urysohn_nb.core.disturbance import Disturbance
from urysohn_nb.export.c_source import Program, render
from urysohn_nb.models.dynamics import UNMEASURED, Dynamics

# No model is exact: each sample adds this share of the noise to a hidden state, so that a run
# never stops learning from its measurements. It costs under 1% of the error one step ahead.
_MODEL_ERROR = 0.01
_LEAST_NOISE = 1e-5  # of an output's spread: finer differences would drown in a float's rounding
_LEAST_START = 10  # samples in which the estimate of a nonlinear plant's state settles
_NOT_KEPT = np.empty((0, 0))

# As `compiled.kalman`, which explains it.
_C = """\
% set hidden, outputs, size = places | length, noise | length, prior | length
% set causes, moved = 2 * size + hidden + outputs, outputs + hidden
{{ plant.code }}

{{ table("Of the hidden state, and then two wanderings for each output", "$_prior", prior) }}

{{ table("The root of their covariance, before any measurement", "$_first_root", root) }}

{{ table("What each sample adds to each standard deviation", "$_process", process) }}

{{ table("Of the wanderings", "$_poles", poles) }}

{{ table("Of each output", "$_noise", noise) }}

static double $_sqrt(double square)
{
    double scale = 1.0, root = 1.0;
    if (square <= 0.0 || square - square != 0.0) return square;
    while (square > 2.0) square *= 0.25, scale *= 2.0;
    while (square < 0.5) square *= 4.0, scale *= 0.5;
    for (int i = 0; i < 5; i++) root = 0.5 * (root + square / root);
    return scale * root;
}

static double $_product(const double *a, const double *b)
{
    double sum = 0.0;
    for (long c = 0; c < {{ causes }}; c++) sum += a[c] * b[c];
    return sum;
}

/* A step of Gram and Schmidt: the row's length, and the shares of it in the later ones. */
static double $_take_out(double rows[][{{ causes }}], long row, double *shares)
{
    double square = $_product(rows[row], rows[row]), length = $_sqrt(square);
    for (long k = row + 1; k < {{ outputs + size }}; k++) {
        double share = square > 0.0 ? $_product(rows[k], rows[row]) / square : 0.0;
        for (long c = 0; c < {{ causes }}; c++) rows[k][c] -= share * rows[row][c];
        shares[k] = share * length;
    }
    return length;
}

% if hidden or fed >= 0
/* The outputs and the next hidden state of a copy, moved along a column of the root. */
static void $_try(const $_state *s, const double *x, const double *gaps, long c, double step,
    double *values)
{
    $_plant_state copy;
    for (unsigned long i = 0; i < sizeof copy; i++)
        ((char *)&copy)[i] = ((const char *)&s->plant)[i];
    for (long k = 0; k < {{ hidden }}; k++) copy.hidden[k] += step * s->root[k][c];
    $_plant_advance(&copy, x, gaps, values);
    for (long k = 0; k < {{ hidden }}; k++) values[{{ outputs }} + k] = copy.hidden[k];
}

% endif
static void $_start($_state *s, const double *x, const double *measured)
{
    $_plant_start(&s->plant, x, measured);
    for (long k = 0; k < {{ 2 * outputs }}; k++) s->wanderings[k] = 0.0;
    for (long k = 0; k < {{ size }}; k++)
        for (long c = 0; c < {{ size }}; c++) s->root[k][c] = $_first_root[k][c];
    s->starting = -1;
}

/* A Kalman filter. Each of the rows is an output or a next estimate, each column a cause. */
static void $_advance($_state *s, const double *x, const double *measured, double *y)
{
    double rows[{{ outputs + size }}][{{ causes }}], shares[{{ outputs + size }}];
    double moves[{{ size }}], gaps[{{ outputs }}], errors[{{ outputs }}];
    double surprise = {{ surprise }};
    volatile double zero = 0.0;
    for (long j = 0; j < {{ outputs }}; j++) {
        gaps[j] = zero / zero;
        if (s->starting < 0 && measured[j] == measured[j]) s->starting = {{ start }};
    }
    for (long row = 0; s->starting >= 0 && row < {{ outputs + size }}; row++)
        for (long c = 0; c < {{ causes }}; c++) rows[row][c] = 0.0;
% if hidden
    if (s->starting >= 0) {
        double middle[{{ moved }}], high[{{ moved }}], low[{{ moved }}];
        $_try(s, x, gaps, 0, 0.0, middle);
        for (long c = 0; c < {{ hidden }}; c++) {
            $_try(s, x, gaps, c, {{ span }}, high);
            $_try(s, x, gaps, c, -{{ span }}, low);
            for (long row = 0; row < {{ outputs + hidden }}; row++) {
                double up = high[row] - middle[row], down = low[row] - middle[row];
                if (up + down != up + down) continue;
                rows[row][c] = (up - down) / {{ 2 * span }};
                rows[row][{{ size }} + c] = (up + down) * {{ bend }};
            }
        }
    }
% elif fed >= 0
    /* A series feeds back its measurement, or else its whole prediction. */
    $_try(s, x, gaps, 0, 0.0, y);
    *gaps = *measured == *measured ? *measured : *y + s->wanderings[1];
% endif
    $_plant_advance(&s->plant, x, gaps, y);
    for (long j = 0; j < {{ outputs }}; j++) {
        y[j] += s->wanderings[2 * j + 1];
        errors[j] = {{ "s->starting > 0 ? zero / zero : " if fed >= 0 }}measured[j] - y[j];
    }
    for (long k = 0; k < {{ 2 * outputs }}; k += 2) {
        double drive = s->wanderings[k];
        s->wanderings[k] = $_poles[k] * drive;
        s->wanderings[k + 1] = drive + $_poles[k + 1] * (s->wanderings[k + 1] - drive);
    }
    if (s->starting < 0) return; /* nothing has been measured yet */
    for (long c = 0; c < {{ size }}; c++) {
        moves[c] = 0.0;
        for (long k = 0; k < {{ 2 * outputs }}; k += 2) {
            double drive = s->root[{{ hidden }} + k][c], seen = s->root[{{ hidden + 1 }} + k][c];
            rows[k / 2][c] += seen;
            rows[{{ moved }} + k][c] = $_poles[k] * drive;
            rows[{{ moved + 1 }} + k][c] = drive + $_poles[k + 1] * (seen - drive);
        }
    }
    for (long j = 0; j < {{ outputs }}; j++) {
        rows[j][{{ size + hidden }} + j] = $_noise[j];
        double most = {{ surprise }} * $_product(rows[j], rows[j]);
        if (s->starting > 0 && errors[j] * errors[j] > most) continue;
        double length = errors[j] == errors[j] ? $_take_out(rows, j, shares) : 0.0;
        if (!(length > 0.0)) continue;
        double error = errors[j] / length;
        if (error * error > surprise) surprise = error * error;
        for (long k = j + 1; k < {{ outputs }}; k++) errors[k] -= shares[k] * error;
        for (long k = 0; k < {{ size }}; k++) moves[k] += shares[{{ outputs }} + k] * error;
    }
    for (long k = 0; k < {{ size }}; k++) {
        double *row = rows[{{ outputs }} + k];
        long seen = k < {{ hidden }} ? k : {{ hidden }} + ((k - {{ hidden }}) | 1);
        double added = (*y != *y || s->starting) && k < {{ hidden }} ? $_prior[k] : $_process[k];
        row[{{ size + hidden + outputs }} + k] =
            $_sqrt(added * added + (1.0 - {{ surprise }} / surprise) * moves[seen] * moves[seen]);
        double far = k < {{ hidden }} ? 0.0 : s->wanderings[seen - {{ hidden }}] / 3.0;
        double most = far * far > $_prior[k] * $_prior[k] ? $_sqrt(far * far) : $_prior[k];
        double length = $_sqrt($_product(row, row));
        for (long c = 0; length > most && c < {{ causes }}; c++) row[c] *= most / length;
    }
    for (long c = 0; c < {{ size }}; c++) {
        s->root[c][c] = $_take_out(rows, {{ outputs }} + c, shares);
        for (long k = c + 1; k < {{ size }}; k++) s->root[k][c] = shares[{{ outputs }} + k];
    }
    s->starting = *y != *y ? {{ start }} : s->starting - (s->starting > 0);
% if hidden
    for (long k = 0; k < {{ hidden }}; k++) s->plant.hidden[k] += moves[k];
% endif
    for (long k = 0; k < {{ 2 * outputs }}; k++) s->wanderings[k] += moves[{{ hidden }} + k];
}"""


class Filtered(Dynamics):
    """The state is the plant's, and then the filter's, as `compiled.kalman` describes it."""

    def __init__(self, plant: Any, disturbances: list[Disturbance]) -> None:
        self.plant, self._disturbances = plant, disturbances
        self.inputs, self.outputs, self.reach = plant.inputs, plant.outputs, plant.reach
        self.output_range = plant.output_range
        noise = np.array([each.noise for each in disturbances], float)
        steps = np.array([each.steps for each in disturbances], float).ravel()
        poles = np.array([each.poles for each in disturbances], float).ravel()
        places, spreads, start, fed = plant.unknowns
        share = 0.0
        if len(places):
            usual = np.ptp(plant.output_range, axis=1) / 4
            noise = noise.clip(_LEAST_NOISE * usual)
            share = np.min(noise / usual)
        process = np.r_[_MODEL_ERROR * share * spreads, steps]
        self._root = block_diag(np.diag(spreads), *(each.root for each in disturbances))
        self.tuning = Tuning(
            places, np.linalg.norm(self._root, axis=1), process, poles, noise, start, fed
        )

    @property
    def reads_output(self) -> bool:
        return True

    @property
    def tracks_disturbance(self) -> list[bool]:
        return [True] * self.outputs

    @property
    def start_rows(self) -> int:
        return max(2 * self.reach, _LEAST_START) if len(self.tuning.places) else self.reach

    def _with_prior(self, plant: np.ndarray) -> np.ndarray:
        return np.r_[plant, np.zeros(2 * self.outputs), self._root.ravel(), WAITING]

    def initial(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._with_prior(self.plant.initial(x, y))

    def resting(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._with_prior(self.plant.resting(x, y))

    def advance(
        self, states: np.ndarray, x: np.ndarray, measured: np.ndarray | None = None
    ) -> np.ndarray:
        measured = UNMEASURED if measured is None else measured
        return advance_filtered(*self.plant.loops, self.tuning, states, x, measured, _NOT_KEPT)

    def states_before(self, state: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        before = np.empty((len(x), len(state)))
        advance_filtered(*self.plant.loops, self.tuning, state[None], x[None], y[None], before)
        return before

    def free(self, states: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The plant runs alone, and the wanderings fade."""
        if not self.inputs:  # a series feeds them back
            return super().free(states, x)
        end = states.shape[1] - len(self.tuning.prior) ** 2 - 1
        plant, wanderings = np.split(states[:, :end], [end - 2 * self.outputs], axis=1)
        fading = np.array([each.fading(np.arange(x.shape[1])) for each in self._disturbances])
        faded = np.einsum("jik,pjk->pij", fading, wanderings.reshape(len(states), -1, 2))
        return self.plant.free(plant, x) + faded

    def simulate(self, x: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        if known is None or np.isnan(known).all():
            return self.plant.simulate(x)
        end = np.flatnonzero(~np.isnan(known).all(axis=1))[-1] + 1
        out, state = self.follow(x[:end], known[:end])
        out = np.r_[out, self.free(state[None], np.array(x[None, end:], float, order="C"))[0]]
        self.refuse_divergence(out, known)
        return out

    def c_program(self, plant: Program) -> Program:
        """Round the plant's own, whose member ``hidden`` holds the places to estimate."""
        plant, size = plant.as_part("plant"), len(self.tuning.prior)
        constants = {"span": SPAN, "bend": BEND, "surprise": SURPRISE, "root": self._root}
        own = f"double wanderings[{2 * self.outputs}], root[{size}][{size}];", "long starting;"
        return replace(
            plant,
            summary=f"{plant.summary}, with a Kalman filter",
            state=[*plant.state, *own],
            code=render(_C, plant=plant, **self.tuning._asdict(), **constants),
            measures=True,
        )
