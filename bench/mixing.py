"""How the steps to an independent draw, and the mixing time, grow with the dimension."""

import math
from pathlib import Path

import harness
import numpy as np
import problems
from harness import duration, header, number, row

import hnr
from hnr.mixing import Measurement

SIZES = 8, 16, 32, 64, 128, 256
BODIES = {
    "cube": problems.cube,
    "simplex": problems.simplex,
    "ball": lambda n: hnr.Ball(np.zeros(n), math.sqrt(n + 2)),
}
# Each walk's options, and a first guess at its steps to an independent draw at the least size.
WALKS = {
    "lazy hit-and-run": ({"walk": "hit_and_run", "lazy": True}, 80),
    "coordinate": ({"walk": "coordinate"}, 30),
    "ball": ({"walk": "ball"}, 100),
    "billiard": ({"walk": "billiard"}, 1),
}
LAGS = 6  # draws to an autocorrelation time
WINDOW = 3  # autocorrelation times over which correlations are summed; 0.25% of them lies beyond
WARMTH, DISTANCE = 10, 1 / 4
STRETCH, STRETCHED_SIZE = 100, 16


def autocorrelation_time(x: np.ndarray, lag: int) -> Measurement:
    """Pool the statistics of `x` (chain, draw, statistic), which have mean 0 and one variance."""
    products = np.array(
        [np.mean(x[:, k:] * x[:, : x.shape[1] - k], axis=(1, 2)) for k in range(WINDOW * LAGS)]
    )
    sums, variances = lag * (2 * products.sum(axis=0) - products[0]), products[0]
    time = sums.mean() / variances.mean()
    error = (sums - time * variances).std() / variances.mean() / math.sqrt(len(x))
    return Measurement(max(time, 1), error)


def steps_to_a_draw(body, starts, options, guess, whiten=None) -> tuple[Measurement, float]:
    """Return the autocorrelation time, and the seconds of a step.

    It is that of the coordinates or of their squares, whichever is longer. `whiten` maps points to
    the coordinates to use, which have mean 0 and variance 1.
    """
    while True:
        lag = max(round(guess / LAGS), 1)
        sampler = hnr.Sampler(body, start=starts, thin=lag, warmup=0, rng=1, workers=1, **options)
        trace, seconds = harness.timed(lambda: sampler.run(2 * WINDOW * LAGS))  # noqa: B023
        x = trace.draws if whiten is None else trace.draws @ whiten
        time = max(autocorrelation_time(x, lag), autocorrelation_time(x * x - 1, lag))
        if time.value < 1.3 * lag * LAGS and (lag == 1 or time.value > lag * LAGS / 2):
            return time, seconds / (lag * x[..., 0].size)
        guess = time.value


def mixing_time(body, options, time: float) -> Measurement:
    """Return the steps after which the lower bound on total variation falls under DISTANCE."""
    while True:
        steps = np.unique(np.ceil(time * np.array([0, 0.15, 0.3, 0.45, 0.6])))
        value, stderr = hnr.mixing.distance_to_stationarity(
            body, steps, M=WARMTH, chains=1024, rng=2, **options
        )
        if value[-1] < DISTANCE:
            k = np.argmax(value < DISTANCE)
            slope = np.log(value[k - 1] / max(value[k], stderr[k])) / (steps[k] - steps[k - 1])
            found = steps[k - 1] + np.log(value[k - 1] / DISTANCE) / slope
            # Steps are whole, which leaves an error of a third of one.
            return Measurement(math.ceil(found), math.hypot(stderr[k] / DISTANCE / slope, 1 / 3))
        time *= 2


def exponent(found: list[Measurement]) -> str:
    """Fit a power of n. Its error comes from the scatter, or the points' errors if that is more."""
    value, stderr = np.array(found).T
    fit, cov = np.polyfit(np.log(SIZES), np.log(value), 1, cov=True)
    centred = np.log(SIZES) - np.log(SIZES).mean()
    noise = np.linalg.norm(centred * stderr / value) / (centred @ centred)
    return f"{fit[0]:.2f} ± {max(math.sqrt(cov[0, 0]), noise):.2f}"


def study() -> dict:
    header(
        *("Body", "Walk", "Steps to a draw, n = 256", "Exponent"),
        *("Mixing time, n = 256", "Exponent", "CPU time for a draw, n = 256"),
    )
    results = {}
    for shape, make in BODIES.items():
        bodies = [make(n) for n in SIZES]
        starts = [hnr.sample(body, max(2048 // body.dim, 16), rng=0) for body in bodies]
        for walk, (options, guess) in WALKS.items():
            draws, mixing = results[shape, walk] = [], []
            for body, start in zip(bodies, starts, strict=True):
                time, seconds = steps_to_a_draw(body, start, options | {"rounding": False}, guess)
                guess = time.value * (time.value / draws[-1].value if draws else 3)
                draws.append(time)
                mixing.append(mixing_time(body, options, time.value))
            cells = number(time.value), exponent(draws), number(mixing[-1].value), exponent(mixing)
            row(shape, walk, *cells, duration(seconds * time.value))
    return results


def unrounded() -> None:
    header("Walk", "Steps to a draw, not rounded", "Rounded")
    n = STRETCHED_SIZE
    body = problems.stretched(problems.cube(n), STRETCH)
    starts, longest = hnr.sample(body, 256, rng=0), problems.rotation(n)[:, :1]
    options, guess = WALKS["lazy hit-and-run"]
    found = (
        steps_to_a_draw(body, starts, options | {"rounding": rounding}, guess, longest)[0]
        for rounding in (False, True)
    )
    row("lazy hit-and-run", *(f"{number(value)} ± {number(error)}" for value, error in found))


def localize() -> None:
    body, times = hnr.shapes.simplex(6), np.geomspace(0.1, 1e4, 10)
    header("Job", "CPU time")
    seconds = harness.timed(lambda: hnr.localize(body, times, paths=300, rng=0))[1]
    row("localize: 300 paths, 10 times, 6-d simplex", duration(seconds))


def plot(results: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6.2), layout="constrained")
    grid = figure.subplots(2, len(BODIES), sharex=True, sharey=True)
    for panels, shape in zip(grid.T, BODIES, strict=True):
        panels[0].set_title(f"Isotropic {shape}")
        panels[1].set_xlabel("dimension n")
        for k, ax in enumerate(panels):
            for walk, marker in zip(WALKS, "os^D", strict=True):
                value, stderr = np.array(results[shape, walk][k]).T
                ax.errorbar(SIZES, value, stderr, marker=marker, markersize=4, label=walk)
            ax.loglog(SIZES, np.square(SIZES), "k:", label="n²")
            ax.set_xticks(SIZES, map(str, SIZES))
            ax.minorticks_off()
    grid[0, 0].set_ylabel("steps to an independent draw")
    grid[1, 0].set_ylabel(f"steps to mix from a {WARMTH}-warm start")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    picture = {"type": Path, "help": "where to save the picture"}
    args = harness.options(__doc__, ["study", "unrounded", "localize"], plot=picture)
    if "study" in args.lines:
        measured = study()
        if args.plot:
            plot(measured, args.plot)
    if "unrounded" in args.lines:
        unrounded()
    if "localize" in args.lines:
        localize()
