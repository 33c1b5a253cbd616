"""The processes, plants and valves that must be stepped through. ``noise[t]`` enters at step t."""

import math

import numpy as np

from urysohn_nb.compiled.jit import exact

# All are `exact`: chaos turns one differently rounded sum into a different series.

_BELOW_ONE = 1.0 - 2.0**-53


@exact
def logistic(a: float, initial: float, noise: np.ndarray) -> np.ndarray:
    y = np.full(len(noise), initial)
    for t in range(1, len(y)):
        value = abs(a * y[t - 1] * (1.0 - y[t - 1]) + noise[t]) % 2.0
        # A value that rounds to 1 would be followed by zeros for ever.
        y[t] = min(value, 2.0 - value, _BELOW_ONE)
    return y


@exact
def pendulum(c: float, f: float, o: float, initial: float, noise: np.ndarray) -> np.ndarray:
    y = np.full(len(noise), initial)
    for t in range(1, len(y)):
        y[t] = math.sin(y[max(t - 2, 0)]) - c * y[t - 1] + f * math.cos(o * (t - 2)) + noise[t]
    return y


@exact
def thom(matrix: np.ndarray, y: float, z: float, wrap: bool, noise: np.ndarray) -> np.ndarray:
    (a, b), (c, d) = matrix[0], matrix[1]
    shown = np.full(len(noise), y)
    for t in range(1, len(shown)):
        y, z = a * y + b * z + noise[t, 0], c * y + d * z + noise[t, 1]
        if wrap:
            y, z = min(y % 1.0, _BELOW_ONE), min(z % 1.0, _BELOW_ONE)
        shown[t] = y
    return shown


@exact
def lorenz(
    constants: tuple, state: tuple, time_step: float, substeps: int, noise: np.ndarray
) -> np.ndarray:
    """Classical Runge-Kutta; gives the first coordinate."""
    a, b, c = constants
    x, y, z = state
    h = time_step / substeps
    shown = np.full(len(noise), x)
    for t in range(1, len(shown)):
        for _ in range(substeps):
            dx = dy = dz = sum_x = sum_y = sum_z = 0.0
            for reach, weight in ((0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
                u, v, w = x + reach * h * dx, y + reach * h * dy, z + reach * h * dz
                dx, dy, dz = a * (v - u), u * (b - w) - v, u * v - c * w
                sum_x, sum_y, sum_z = sum_x + weight * dx, sum_y + weight * dy, sum_z + weight * dz
            x, y, z = x + h / 6 * sum_x, y + h / 6 * sum_y, z + h / 6 * sum_z
        x, y, z = x + noise[t, 0], y + noise[t, 1], z + noise[t, 2]
        shown[t] = x
    return shown


@exact
def spring(
    force: np.ndarray, rest: float, turn: float, damping: float, stiffening: float, substeps: int
) -> np.ndarray:
    """Leapfrog steps of y'' + 2·damping·y' + y + stiffening·y³ = force, `turn` radians a sample."""
    h = turn / substeps
    position, speed = rest, 0.0
    y = np.empty(len(force))
    for t in range(len(y)):
        for _ in range(substeps):
            position += 0.5 * h * speed
            push = force[t] - position - stiffening * position**3
            speed = (speed * (1.0 - damping * h) + h * push) / (1.0 + damping * h)
            position += 0.5 * h * speed
        y[t] = position
    return y


@exact
def dragged(command: np.ndarray, play: float, position: float) -> np.ndarray:
    """A valve that moves only once the command is more than ``play`` away."""
    positions = np.empty(len(command))
    for t in range(len(command)):
        positions[t] = position = min(max(position, command[t] - play), command[t] + play)
    return positions


@exact
def limit_moves(plans: np.ndarray, before: np.ndarray, max_move: np.ndarray) -> None:
    """Slow (paths, samples, inputs) in place. ``before`` is NaN where the first value is free."""
    for plan in plans:
        for column in range(len(before)):
            last, most = before[column], max_move[column]
            for i in range(len(plan)):
                value = plan[i, column]
                if abs(value - last) > most:
                    value = last + most if value > last else last - most
                if abs(value - last) > most:  # the sum was rounded outwards
                    value = np.nextafter(value, last)
                plan[i, column] = last = value
