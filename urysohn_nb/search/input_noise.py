"""Noise on an input's reading, which the plant never felt.

A fit takes the plant's indifference to it for a slower lag, a lower gain, or play in the valve.
"""

from collections.abc import Iterator

import numpy as np

from urysohn_nb.core.records import Records
from urysohn_nb.core.signals import bridged
from urysohn_nb.logs.finding import Finding

_SCALES = 6  # the widest mean is of 64 samples, which leaves an eighth of the noise
_THRESHOLD = 3  # median moves: four deviations of a wavelet of noise, reached once in 16,000


def denoised(x: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Without the Haar wavelets that noise could have made, so that steps stay sharp.

    It is averaged over all shifts, as in Coifman and Donoho (1995). The noise is sized on the
    ``measured`` rows.
    """
    moves = np.diff(x[measured])
    if np.sum(moves[1:] * moves[:-1] < 0) <= len(moves) / 2:  # noise mostly turns back
        return x
    threshold, edge, details = _THRESHOLD * np.median(abs(moves)), 2**_SCALES, {}
    mean = np.pad(bridged(x), edge, "reflect")
    for shift in 2 ** np.arange(_SCALES):
        detail = (mean - np.roll(mean, shift)) / 2
        details[shift] = np.where(abs(detail) * np.sqrt(shift) > threshold, detail, 0)
        mean -= detail
    for shift, detail in reversed(details.items()):
        mean = (mean + detail + np.roll(mean - detail, -shift)) / 2
    quiet = mean[edge:-edge]
    if np.nanvar(x - quiet) > np.var(quiet):  # that is the excitation itself
        return x
    kept = np.isnan(x)
    kept[[np.nanargmin(x), np.nanargmax(x)]] = True  # so the trained range holds the readings
    return np.where(kept, x, quiet)


def findings(read: Records, felt: Records, names: tuple[str, ...]) -> Iterator[Finding]:
    sizes = np.nanstd((read.x - felt.x)[read.readings.any(axis=1)], axis=0)
    for name, noise in zip(names, sizes.tolist(), strict=True):
        if noise:
            yield Finding(
                "noisy_input",
                f"{name!r} is read with a noise of about {noise:.2g}, which the output does not "
                "follow. The fits and the ranking are without it, and the bands allow for it.",
                "If the command to the plant was logged too, use that as the input.",
                {"input": name, "noise": noise},
                name,
            )
