"""The two public functions: from the user's data, through one of the methods, to a law."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits
from hnr.errors import InputError
from hnr.logconcave.curves import Curve
from hnr.logconcave.dks import check_eps, fit_dks
from hnr.logconcave.histogram import MOST_CELLS, compress, tabulate
from hnr.logconcave.laws import Law, LogConcave, LogConcaveMixture
from hnr.logconcave.mixture import fit_mixture
from hnr.logconcave.mle import maximum_likelihood
from hnr.logconcave.robust import fit_robust
from hnr.logconcave.sample import Sample, prepare

METHODS = ("robust", "mle", "dks")
FEWEST = 5  # among fewer observations than this, none can be told to be an outlier
MOST_COMPONENTS = 20  # the search takes time as the cube of their number
WIDTHS = 1e-290, 1e300  # past these, float64 cannot hold a density or its moments

Fitted = TypeVar("Fitted", bound=Law)


def fit_logconcave(
    x: ArrayLike,
    *,
    discrete: bool = False,
    weights: ArrayLike | None = None,
    method: str = "robust",
    eps: float | None = None,
) -> LogConcave:
    """Fit a log-concave law to one-dimensional data.

    Parameters
    ----------
    x : array_like
        The observations.
    discrete : bool
        Fit a law on the integers.
    weights : array_like, optional
        A count or a non-negative weight for each observation, on any scale.
    method : {"robust", "mle", "dks"}
        "robust" is as accurate as maximum likelihood ("mle") on clean data, and bad data cost it
        only their share. "dks" is the algorithm of Diakonikolas, Kane and Stewart as stated.
    eps : float, optional
        The accuracy of "dks", from 0.025 to 0.5. Time and memory grow as ``eps ** -4``.

    Returns
    -------
    LogConcave
        Acts as a frozen ``scipy.stats`` distribution, and has `knots`, `log_values`, `distance`
        and `plot`.

    Examples
    --------
    >>> import hnr, numpy as np
    >>> x = np.random.default_rng(0).normal(size=10_000)
    >>> x[:1000] += 50
    >>> law = hnr.fit_logconcave(x)
    >>> round(law.std(), 1), round(law.distance, 1)
    (1.0, 0.1)
    """
    _check_method(method, METHODS)
    if eps is not None:
        if method != "dks":
            raise InputError(f'eps applies to method="dks" alone, not to {method!r}')
        eps = check_eps(eps)
    with np.errstate(all="ignore"):
        sample = prepare(x, weights, discrete)
        fit = _Fit(sample, turn=method != "mle" and sample.size >= FEWEST)
        if method == "dks":
            return fit.law(fit_dks(fit.histogram, eps))
        if method == "robust" and sample.size >= FEWEST:
            return fit.law(fit_robust(fit.histogram))
        _check_width(sample.values[-1] - sample.values[0] + sample.step)
        return fit.law(maximum_likelihood(sample), restore=False)


def fit_logconcave_mixture(
    x: ArrayLike,
    k: int,
    *,
    discrete: bool = False,
    weights: ArrayLike | None = None,
    method: str = "robust",
) -> LogConcaveMixture:
    """Fit a mixture of `k` log-concave laws to one-dimensional data.

    Parameters
    ----------
    x, discrete, weights
        As in `fit_logconcave`.
    k : int
        The number of components, at most 20.
    method : {"robust", "mle"}
        "mle" seeks a local maximum of the likelihood, and takes no data to be spoiled.

    Returns
    -------
    LogConcaveMixture
        Has the methods of a single fit, and `weights` and `components`.

    Examples
    --------
    >>> import hnr, numpy as np
    >>> x = np.random.default_rng(0).normal(size=10_000)
    >>> x[:3000] += 8
    >>> hnr.fit_logconcave_mixture(x, 2).weights.round(2).tolist()
    [0.7, 0.3]
    """
    _check_method(method, METHODS[:2])
    k = checks.count("k", k, 1)
    limits.check("the number of components", k, MOST_COMPONENTS)
    with np.errstate(all="ignore"):
        sample = prepare(x, weights, discrete)
        if len(sample.values) < k:
            raise InputError(f"x has {len(sample.values)} distinct values, too few for k={k}")
        fit = _Fit(sample, turn=True)
        curves = fit_mixture(fit.histogram, k, method == "robust")
        shares = np.array([curve.mass() for curve in curves])
        return fit.measured(LogConcaveMixture(shares, [fit.law(curve) for curve in curves]))


def _check_method(method: str, known: tuple[str, ...]) -> None:
    if not isinstance(method, str) or method not in known:
        raise InputError(f"method must be one of {', '.join(map(repr, known))}, not {method!r}")


def _check_width(width: float) -> None:
    if not WIDTHS[0] < width < WIDTHS[1]:
        raise InputError(f"x spreads over {width:g}, too far from 1 for float64; rescale it")


class _Fit:
    """The way from a sample to its histogram, and back from a curve to a law.

    The greedy steps favour one direction. So that -x gets the mirror image of x's fit, a sample
    that leans left is turned round on the way, if `turn` allows.
    """

    def __init__(self, sample: Sample, turn: bool) -> None:
        self.turned = turn and sample.leans_left()
        self.sample = sample.turned() if self.turned else sample
        self.histogram = compress(self.sample)

    def law(self, curve: Curve, restore: bool = True) -> LogConcave:
        """Return the law proportional to `curve`. `restore` it from the histogram's coordinates."""
        curve = self.histogram.restore(curve) if restore else curve
        knots, logs, values = curve.nodes.copy(), curve.logs.copy(), self.sample.values
        if curve.step:
            share = 1 / (knots[-1] - knots[-2])
            knots[-1], logs[-1] = knots[-1] - 1, share * logs[-2] + (1 - share) * logs[-1]
        else:
            # A change of coordinates may have rounded the ends to just inside the outermost data.
            slack = 4 * np.spacing(np.abs(knots).max())
            for end, outward in ((0, -1), (-1, 1)):
                if 0 < outward * (values[end] - knots[end]) <= slack:
                    knots[end] = values[end]
            knots[-1] = max(knots[-1], np.nextafter(knots[0], np.inf))
            _check_width(knots[-1] - knots[0])
        knots, logs, _ = Curve(knots, logs, curve.step).concave()
        if self.turned:
            knots, logs = 0 - knots[::-1], logs[::-1]  # and no -0.0
        return self.measured(LogConcave(knots, logs, bool(curve.step)))

    def measured(self, law: Fitted) -> Fitted:
        """Set the law's distance from the data."""
        histogram = self.histogram
        if histogram.step and len(self.sample.values) <= MOST_CELLS:
            histogram = tabulate(self.sample)  # cells would hide the integers that the data skip
        edges = histogram.center + histogram.scale * histogram.edges
        below = law.sf(-edges) if self.turned else law.cdf(edges - histogram.step)
        law.distance = histogram.distance(np.diff(below))
        return law
