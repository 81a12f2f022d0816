"""Accuracy and time of the log-concave learner.

usage: python bench/logconcave.py {table,shapes,integers,adversary,times,picture} [--repeats R]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import hnr

SIX = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "Laplace": stats.laplace(),
    "uniform": stats.uniform(),
    "gamma(2)": stats.gamma(2),
    "beta(2,5)": stats.beta(2, 5),
}
OTHERS = {
    "half-normal": stats.halfnorm(),
    "logistic": stats.logistic(),
    "Gumbel": stats.gumbel_r(),
    "triangular": stats.triang(0.2),
    "Weibull(1.3)": stats.weibull_min(1.3),
    "chi(3)": stats.chi(3),
    "beta(8,1)": stats.beta(8, 1),
    "beta(1.2,30)": stats.beta(1.2, 30),
}
INTEGERS = {
    "Poisson(5)": stats.poisson(5),
    "Poisson(100)": stats.poisson(100),
    "binomial(30,.5)": stats.binom(30, 0.5),
    "negative binomial(5,.3)": stats.nbinom(5, 0.3),
}
SIZES = {10**3: 8, 10**4: 4, 10**5: 2, 10**6: 1}  # and their share of the repeats
# The share of bad data, and how to draw them, in standard deviations from the mean.
SPOILERS: dict[str, tuple[float, Callable[[np.random.Generator, int], Any]]] = {
    "clean": (0.0, lambda rng, m: np.zeros(m)),
    "10% far outliers": (0.1, lambda rng, m: rng.normal(50, 1, m)),
    "10% spike": (0.1, lambda rng, m: rng.normal(1, 0.01, m)),
    "10% Cauchy": (0.1, lambda rng, m: rng.standard_cauchy(m)),
    "40% far outliers": (0.4, lambda rng, m: rng.normal(50, 1, m)),
}


@cache
def grid(law: Any) -> np.ndarray:
    """Return points between which a fit and the law cross once at most, or nearly so."""
    low, high = law.ppf([1e-9, 1 - 1e-9])
    if hasattr(law, "pmf"):
        return np.arange(low - 1, high + 1)
    return np.union1d(law.ppf(np.linspace(0, 1, 3001)[1:-1]), np.linspace(low, high, 1000))


def variation(below: np.ndarray, truth: np.ndarray) -> float:
    """Return the total variation between two laws, from their distribution functions."""
    return float(np.abs(np.diff(below - truth, prepend=0, append=0)).sum() / 2)


def error(fit: Any, law: Any) -> float:
    return variation(fit.cdf(grid(law)), law.cdf(grid(law)))


def draw(law: Any, n: int, spoiler: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, n])
    share, bad = SPOILERS[spoiler]
    x, m = law.rvs(n, random_state=rng).astype(float), round(share * n)
    x[:m] = law.mean() + law.std() * bad(rng, m)
    return x.round() if hasattr(law, "pmf") else x


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """Return the result, and the processor time in milliseconds."""
    start = time.process_time()
    return call(), 1e3 * (time.process_time() - start)


def show(label: str, cells: list[str]) -> None:
    print(f"| {label} | " + " | ".join(cells) + " |", flush=True)


def table(laws: dict[str, Any], repeats: int) -> None:
    """Print the mean total variation to the clean law, and the median time."""

    def row(spoiler: str, method: str) -> np.ndarray:
        figures = []
        for n, share in SIZES.items():
            runs = []
            for i, law in enumerate(laws.values()):
                for seed in range(max(share * repeats // 2, 1)):
                    x = draw(law, n, spoiler, 1000 * i + seed)
                    options = {"discrete": hasattr(law, "pmf"), "method": method}
                    fit, ms = timed(partial(hnr.fit_logconcave, x, **options))
                    runs.append((error(fit, law), ms))
            figures.append((np.mean(runs, axis=0)[0], np.median(runs, axis=0)[1]))
        return np.array(figures)

    show("Data", [f"n = {n:,}" for n in SIZES])
    mle = row("clean", "mle")
    show("clean, by the MLE", [f"{tv:.4f} ({ms:.1f} ms)" for tv, ms in mle])
    for spoiler in SPOILERS:
        figures = row(spoiler, "robust")
        show(spoiler, [f"{tv:.4f} ({ms:.1f} ms)" for tv, ms in figures])
        if spoiler == "clean":
            show("  over the MLE's", [f"{ratio:.2f}" for ratio in figures[:, 0] / mle[:, 0]])
            print(
                f"  falls as n^{np.polyfit(np.log(list(SIZES)), np.log(figures[:, 0]), 1)[0]:.2f}"
            )


def mixtures(repeats: int) -> None:
    """Print the mean total variation of two-component fits to 10,000 points."""
    pairs = {
        "two normals": (0.6, stats.norm(), stats.norm(4)),
        "a narrow normal in a wide one": (0.5, stats.norm(), stats.norm(0, 5)),
        "gamma and Laplace": (0.3, stats.gamma(2), stats.laplace(7)),
        "exponential and uniform": (0.5, stats.expon(), stats.uniform(2, 2)),
        "overlapping uniforms": (0.5, stats.uniform(), stats.uniform(0.5, 2)),
    }
    for name, (weight, first, second) in pairs.items():
        points, errors = np.union1d(grid(first), grid(second)), []
        truth = weight * first.cdf(points) + (1 - weight) * second.cdf(points)
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            both = [law.rvs(10_000, random_state=rng) for law in (first, second)]
            fit = hnr.fit_logconcave_mixture(np.where(rng.random(10_000) < weight, *both), 2)
            errors.append(variation(fit.cdf(points), truth))
        show(f"k = 2, {name}", ["", f"{np.mean(errors):.4f}"])


def attacks(x: np.ndarray, eta: float, rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
    """Yield ways to move a share `eta` of the sorted sample `x`."""
    n, m, sd = len(x), int(eta * len(x)), x.std()
    cuts = {"random points": rng.permutation(n)[:m], "a central gap": np.arange(m) + (n - m) // 2}
    for beyond in (0, 0.5, 0.9, 1.1):
        gap = np.arange(m) + int(beyond * m)
        cuts[f"a gap {beyond} eta from the left end"] = gap
        cuts[f"a gap {beyond} eta from the right end"] = n - 1 - gap
    for source, cut in cuts.items():
        rest = np.delete(x, cut)
        low, middle, high = np.quantile(rest, [0.005, 0.3, 0.995])
        targets = {
            "far away": high + sd * rng.uniform(50, 51, m),
            "a left shoulder": low - sd * rng.random(m),
            "a right shoulder": high + sd * rng.random(m),
            "a longer tail": high + sd * rng.exponential(size=m),
            "a spike": rng.normal(middle, 0.01 * sd, m),
            "a peak": rng.normal(middle, 0.3 * sd, m),
            "the rest of the law": rng.normal(rng.choice(rest, m), 1e-3 * sd),
        }
        for target, moved in targets.items():
            yield f"{source}, moved to {target}", np.append(rest, moved)


def adversary() -> None:
    """Print the worst error beyond the clean sample's, as a multiple of the share moved."""
    for eta in (0.02, 0.05, 0.1, 0.2, 0.3):
        found = []
        for name, law in {**SIX, "triangular": OTHERS["triangular"]}.items():
            x = np.sort(draw(law, 10_000, "clean", 0))
            clean = error(hnr.fit_logconcave(x), law)
            for attack, y in attacks(x, eta, np.random.default_rng(0)):
                found.append(((error(hnr.fit_logconcave(y), law) - clean) / eta, name, attack))
        ratio, name, attack = max(found)
        over = sum(each > 2 for each, _, _ in found)
        show(f"eta = {eta}", [f"{ratio:.2f} eta", f"{over} of {len(found)} over 2", name, attack])


def times() -> None:
    """Print the least of three times, in milliseconds, for each kind of call."""
    show("Call", [f"n = {n:,}" for n in SIZES])
    rows: dict[str, list[str]] = {}
    for n in SIZES:
        rng = np.random.default_rng(n)
        x, q, counts = rng.normal(size=n), rng.random(n), rng.poisson(20, n)
        two = x + 4 * (q < 0.4)
        law, mixture = hnr.fit_logconcave(x), hnr.fit_logconcave_mixture(two, 2)
        calls = {
            "np.sort": partial(np.sort, x),
            "fit": partial(hnr.fit_logconcave, x),
            "fit, mle": partial(hnr.fit_logconcave, x, method="mle"),
            "fit, discrete": partial(hnr.fit_logconcave, counts, discrete=True),
            "fit, weighted": partial(hnr.fit_logconcave, x, weights=q),
            "fit, mixture of 2": partial(hnr.fit_logconcave_mixture, two, 2),
            "pdf": partial(law.pdf, x),
            "cdf": partial(law.cdf, x),
            "ppf": partial(law.ppf, q),
            "rvs": partial(law.rvs, n, 0),
            "ppf, mixture": partial(mixture.ppf, q),
            "rvs, mixture": partial(mixture.rvs, n, 0),
        }
        for name, call in calls.items():
            rows.setdefault(name, []).append(f"{min(timed(call)[1] for _ in range(3)):.2f}")
    for name, cells in rows.items():
        show(name, cells)
    for name, law in SIX.items():
        x = draw(law, 10_000, "clean", 0)
        x[:500] += 50 * law.std()
        fit, ms = timed(partial(hnr.fit_logconcave, x, method="dks"))
        show(f"dks, {name} with 5% outliers", ["", f"{ms:.0f} (error {error(fit, law):.3f})"])


def picture() -> None:
    """Draw the manual's picture."""
    import matplotlib.pyplot as plt

    rng, law = np.random.default_rng(1), SIX["gamma(2)"]
    x = np.concatenate([rng.gamma(2, size=4500), rng.normal(3, 0.04, 150), rng.normal(22, 1, 350)])
    points = np.linspace(-1, 26, 2000)
    figure, axes = plt.subplots(1, 2, figsize=(9, 3), sharey=True, layout="constrained")
    for ax, method, color in zip(axes, ("robust", "mle"), ("C0", "C3"), strict=True):
        fit = hnr.fit_logconcave(x, method=method)
        ax.hist(x, np.arange(0, 26, 0.2), density=True, color="0.82", label="data, 10% spoiled")
        ax.plot(points, fit.pdf(points), color=color, linewidth=2, label="fit")
        ax.plot(points, law.pdf(points), "k--", linewidth=1, label="clean law")
        ax.set(title=f'method="{method}": total variation {error(fit, law):.2f}', xlabel="x")
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
    axes[0].set_ylabel("density")
    figure.savefig(Path(__file__).parents[1] / "docs" / "img" / "logconcave.png", dpi=110)


def main() -> None:
    studies: dict[str, Callable[[int], Any]] = {
        "table": lambda repeats: (table(SIX, repeats), mixtures(repeats)),
        "shapes": partial(table, OTHERS),
        "integers": partial(table, INTEGERS),
        "adversary": lambda _: adversary(),
        "times": lambda _: times(),
        "picture": lambda _: picture(),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", nargs="?", default="table", choices=studies)
    parser.add_argument("--repeats", type=int, default=6)
    arguments = parser.parse_args()
    studies[arguments.study](arguments.repeats)


if __name__ == "__main__":
    main()
