"""Made-up logs for `diagnose`: sound ones of many kinds, and plants under a controller."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt


def _steps(random, samples):
    hold = random.choice([3, 5, 10, 12, 20])
    return np.repeat(random.uniform(-1, 1, samples), hold)[:samples]


def _random_steps(random, samples):
    moves = random.random(samples) < random.choice([0.03, 0.1, 0.3])
    return random.uniform(-1, 1, samples + 1)[np.cumsum(moves)]


def _multisine(random, samples):
    period = random.choice([100, 128, 250, 512, samples // 2, samples])
    lines = np.arange(1, period // random.choice([3, 5, 10]), random.choice([1, 2]))
    spectrum = np.zeros(period // 2 + 1, complex)
    spectrum[lines] = np.exp(2j * np.pi * random.random(len(lines)))
    return np.resize(np.fft.irfft(spectrum, period), samples)


def _sweep(random, samples):
    return np.sin(np.pi * random.uniform(0.1, 0.3) * np.arange(samples) ** 2 / samples)


INPUTS = {
    "white": lambda random, samples: random.uniform(-1, 1, samples),
    "normal": lambda random, samples: random.normal(size=samples),
    "red": lambda random, samples: lfilter([1], [1, -0.9], random.normal(size=samples)),
    "smooth": lambda random, samples: sosfilt(
        butter(4, 0.2, output="sos"), random.normal(size=samples)
    ),
    "steps": _steps,
    "random steps": _random_steps,
    "binary": lambda random, samples: np.sign(_random_steps(random, samples)),
    "multisine": _multisine,
    "sweep": _sweep,
    "square wave": lambda random, samples: np.sign(
        np.sin(np.arange(samples) / random.uniform(2, 20) + 1)
    ),
    "pulses": lambda random, samples: 1.0 * (np.arange(samples) % random.integers(70, 350) == 60),
    "rain": lambda random, samples: (
        random.exponential(size=samples) * (random.random(samples) < random.choice([0.05, 0.3]))
    ),
}


def _lag(x, samples, delay=1):
    return lfilter(np.r_[np.zeros(delay), 1 / samples], [1, 1 / samples - 1], x)


def _tank(random, x):
    level, rate, levels = random.uniform(0.5, 1.5), random.uniform(0.01, 0.1), []
    for inflow in 1 + 0.6 * x:
        levels.append(level)
        level += rate * (inflow - np.sqrt(level))
    return np.array(levels)


def _backlash(random, x):
    valve = [0.0]
    for value in x[1:]:
        valve.append(min(max(valve[-1], value - 0.15), value + 0.15))
    return _lag(valve, random.uniform(2, 6))


def _slow(random, x):
    samples = len(x) / random.uniform(3, 20)
    start = random.choice([0, 0.3]) * np.exp(-np.arange(len(x)) / samples)
    return _lag(_lag(x, samples), random.uniform(1, 20)) + start


PLANTS = {
    "static": lambda random, x: np.tanh(2 * x),
    "moving average": lambda random, x: lfilter(random.normal(size=random.integers(2, 12)), 1, x),
    "lag": lambda random, x: _lag(x, random.uniform(2, 20), random.integers(0, 30)),
    "resonance": lambda random, x: lfilter(
        [0, 1], [1, -1.9 * np.cos(random.uniform(0.1, 1)), 0.9], x
    ),
    "high-pass": lambda random, x: x - _lag(x, random.uniform(2, 10)),
    "feedthrough": lambda random, x: random.choice([-1, 1]) * x + _lag(x, random.uniform(2, 20)),
    "no delay": lambda random, x: random.choice([-1, 1]) * _lag(x, random.uniform(1, 10), 0),
    "valve": lambda random, x: _lag(np.tanh(2 * x + 0.5), random.uniform(2, 20), 3),
    "square": lambda random, x: _lag(x**2 + 0.3 * x, random.uniform(2, 10)),
    "bent sensor": lambda random, x: np.exp(1.5 * _lag(x, random.uniform(2, 10))),
    "product": lambda random, x: _lag(x * (1 + np.roll(x, 2)), random.uniform(1.5, 5)),
    "dead zone": lambda random, x: _lag(x - x.clip(-0.3, 0.3), random.uniform(1, 5)),
    "backlash": _backlash,
    "tank": _tank,
    "slow": _slow,
    "integrator": lambda random, x: np.cumsum(x + random.choice([0, 0.05])),
    "lagged integrator": lambda random, x: np.cumsum(_lag(np.tanh(2 * x), random.uniform(2, 20))),
}
SENSORS = {
    "exact": lambda y, noise: y,
    "fine": lambda y, noise: y + 0.01 * noise,
    "noisy": lambda y, noise: y + 0.1 * noise,
    "coloured": lambda y, noise: y + lfilter([0.04], [1, -0.9], noise),
    "rounded": lambda y, noise: (y + 0.02 * noise).round(2),
    "coarse": lambda y, noise: (y + 0.02 * noise).round(1),
}


def sound_log(seed, plants=PLANTS, inputs=INPUTS, sensors=SENSORS):
    """x, y with a spread of 1, and the names of the input, the plant and the sensor."""
    random = np.random.default_rng(seed)
    names = tuple(str(random.choice(list(each))) for each in (inputs, plants, sensors))
    x = INPUTS[names[0]](random, random.choice([400, 1000, 3000]))
    x = x / np.abs(x).max()
    y = PLANTS[names[1]](random, x)
    return x, SENSORS[names[2]](y / y.std(), random.normal(size=len(y))), names


CONTROLLERS = ("P", "PI", "PID", "on-off")


def loop_log(seed, controllers=CONTROLLERS):
    """A controller's output x, the reading y that it acts on, and the loop's traits by name."""
    random = np.random.default_rng(seed)
    samples, lag, delay = (
        random.choice([400, 1000, 3000]),
        random.uniform(3, 40),
        random.integers(6),
    )
    traits = {
        "controller": str(random.choice(controllers)),
        "acts in": str(random.choice(["the same row", "the next row"])),
        "set-point": str(random.choice(["fixed", "stepped"])),
        "limits": str(random.choice(["none", "reached"])),
        "test signal": str(random.choice(["none", "none", "none", "added"])),
        "digits": int(random.choice([1, 2, 3, 12])),
    }
    kind, late = traits["controller"], traits["acts in"] == "the next row"
    plant_gain = random.choice([-1, 1, 1]) * random.uniform(0.5, 2)
    gain = random.uniform(0.15, 0.5) * min(lag / (delay + 2), 5) / plant_gain
    load = lfilter([1], [1, -random.choice([0.9, 0.98, 1])], random.normal(size=samples))
    load = random.choice([0.03, 0.1, 0.3]) * load + random.normal(0, 0.05, samples)
    wanted = np.repeat(random.uniform(-3, 3, samples), random.integers(30, 200))[:samples]
    wanted *= traits["set-point"] == "stepped"
    limit = 1.5 * np.std(wanted - load) / abs(plant_gain)
    band, rate = random.uniform(0, 0.5), (kind == "PID") * random.uniform(0.5, 3)
    test = (traits["test signal"] == "added") * random.normal(0, 0.3 * limit, samples)
    pole, (x, y) = np.exp(-1 / lag), np.zeros((2, samples))
    state = integral = slope = 0.0
    for i in range(8, samples):
        state = pole * state + (1 - pole) * plant_gain * x[i - 1 - delay]
        y[i] = state + load[i]
        error = wanted[i] - y[i - late]
        slope += 0.6 * (y[i - late] - y[i - late - 1] - slope)
        x[i] = gain * (error - rate * slope) + integral + test[i]
        if kind == "on-off":
            x[i] = x[i - 1] if abs(error) < band else 2 * limit * np.sign(gain * error)
        elif traits["limits"] == "reached" and abs(x[i]) > limit:
            x[i] = limit * np.sign(x[i])
        elif kind != "P":
            integral += gain * error / min(lag, 8 * (delay + 2))
    return (40 + x[20:]).round(traits["digits"]), (60 + y[20:]).round(traits["digits"]), traits


def servo_log(seed):
    """A position servo with friction and an encoder, which follows a smooth or ramping path."""
    random = np.random.default_rng(seed)
    samples, speed = random.choice([2000, 5000]), random.uniform(0.02, 0.15)
    pace = np.repeat(random.uniform(-1, 1, samples), random.integers(200, 800))[:samples]
    wanted = np.cumsum(_lag(pace, random.choice([1, 30, 100])))
    count, friction = 10 ** random.uniform(-4, -1.5), random.choice([0, 1e-3, 1e-2])
    late, span, smoothing = random.integers(2), random.integers(1, 3), random.choice([1, 1, 0.5])
    x, y = np.zeros((2, samples))
    position = velocity = slope = 0.0
    for i in range(4, samples):
        velocity += x[i - 1] - 0.01 * velocity - friction * np.tanh(50 * velocity)
        position += velocity
        y[i] = count * round(position / count)
        slope += smoothing * ((y[i - late] - y[i - late - span]) / span - slope)
        x[i] = speed**2 * (wanted[i] - y[i - late]) - 1.4 * speed * slope
    return x, y


def step_test(seed):
    """A heater at rest, and then a few steps; its sensor may be coarse, and free of noise."""
    random = np.random.default_rng(seed)
    levels = [0, *random.choice([0, 30, 50, 80, 100], random.integers(4)), 60]
    x = np.repeat(levels, random.integers(40, 400, len(levels))).astype(float)
    y = 22 + 0.5 * _lag(x, random.choice([1, 5, 20, 100]), random.integers(1, 40))
    y += random.normal(0, random.choice([0, 0.02, 0.2]), len(x))
    step = random.choice([0.01, 0.1, 0.32])
    return x, step * np.round(y / step)


def pasted_step_tests(seed):
    """x and y of a few step tests from rest, laid end to end, and their lengths."""
    random = np.random.default_rng(seed)
    lengths, lag, delay = random.integers(100, 300, 5), random.uniform(10, 60), random.integers(10)
    lengths = lengths[: random.integers(2, 6)]
    runs = [random.uniform(0.3, 1) * (np.arange(n) >= random.integers(20, 40)) for n in lengths]
    y = np.hstack([_lag(_lag(x, lag, delay), 3) for x in runs])
    return np.hstack(runs), y + random.normal(0, random.choice([0.002, 0.02]), len(y)), lengths


def _error_code(random, x, y):
    y[random.choice(len(y), 3, False)] = random.choice([-999, 9999, -32768, 1e30])
    return x, y


def _spikes(random, x, y):
    count = len(y) // 100
    y[random.choice(len(y), count, False)] += random.choice([-2, 2], count)
    return x, y


def _frozen(random, x, y):
    start = random.integers(100, len(y) * 3 // 4)
    y[start : start + len(y) // 6] = y[start]
    return x, y


def _held_output(random, x, y):
    period = random.choice([2, 3, 5, 7.5, 10])
    return x, y[np.ceil(np.arange(len(y)) // period * period).astype(int)]


def _repeated_rows(random, x, y):
    rows = np.repeat(np.arange(len(y)), 1 + (random.random(len(y)) < 0.05))
    return x[rows], y[rows]


def _drift(random, x, y):
    return x, y + np.linspace(-1, 1, len(y))


def _wrapped(random, x, y):
    angle = random.uniform(0, 360) + 200 * _lag(y, 20) / _lag(y, 20).std()
    return x, (angle + random.normal(0, 0.5, len(y))) % 360


def _clipping(random, x, y):
    return x, np.minimum(y, np.quantile(y, 0.9))


def _level_jump(random, x, y):
    return x, y + random.choice([-2, 2]) * (np.arange(len(y)) > random.uniform(0.3, 0.8) * len(y))


FAULTS = {
    "error_code": _error_code,
    "repeated_rows": _repeated_rows,
    "wrapped": _wrapped,
    "held_output": _held_output,
    "clipping": _clipping,
    "frozen": _frozen,
    "clipping and frozen": lambda random, x, y: _frozen(random, *_clipping(random, x, y)),
    "spikes": _spikes,
    "level_jump": _level_jump,
    "drift": _drift,
}
