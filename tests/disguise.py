"""Polytopes of known law in disguise, and a judge of what hnr makes of them."""

from dataclasses import dataclass

import numpy as np

import hnr

EPS = np.finfo(float).eps
# A refusal is deserved if round-off in the disguised rows exceeds this share of the plain body.
DESERVED_BLUR = 1e-4
# Past this a width is a few ulps, and the rows are those of a flat body. No shift goes further.
LOST_BLUR = 0.03
STANDARD_ERRORS = 6  # 10,000 bodies make some 100,000 comparisons
KOLMOGOROV = 2.8  # the same level, for sqrt(n) times the distance of two distribution functions


@dataclass
class Disguise:
    """The `body` is a plain one, ``A z <= b``, under ``(z, 0) = inverse @ (x - shift)``."""

    body: hnr.Polytope
    A: np.ndarray
    b: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    inverse: np.ndarray
    shift: np.ndarray
    blur: float

    @property
    def dim(self):
        return len(self.mean)

    def plain(self, x):
        return ((x - self.shift) @ self.inverse.T)[..., : self.dim]


def _plain(rng, n):
    """Return the rows, the mean and the variances of a cube, a simplex or a cross-polytope."""
    kind, eye, ones = rng.integers(3 if n <= 5 else 2), np.eye(n), np.ones(n)
    if kind == 0:
        return np.vstack([eye, -eye]), np.ones(2 * n), 0 * ones, ones / 3
    if kind == 1:
        variance = n / ((n + 1) ** 2 * (n + 2))
        return np.vstack([-eye, ones]), np.append(0 * ones, 1), ones / (n + 1), variance * ones
    return hnr.shapes.cross_polytope(n).A, np.ones(2**n), 0 * ones, 2 * ones / ((n + 1) * (n + 2))


def _product(rng, n):
    """Return the same for a product of one or two plain bodies."""
    first = int(rng.integers(1, n + 1))
    parts = [_plain(rng, size) for size in (first, n - first) if size]
    widths = [(0, n - first), (first, 0)]
    A = np.vstack([np.pad(part[0], ((0, 0), widths[i])) for i, part in enumerate(parts)])
    return A, *(np.concatenate([part[i] for part in parts]) for i in (1, 2, 3))


def _hide(rng, flat):
    """Return equalities and inequalities that together force `flat` variables to zero."""
    stated, hidden, left = [np.empty((0, flat))], [np.empty((0, flat))], np.eye(flat)
    while len(left):
        count = rng.integers(1, len(left) + 1)
        rows, left = left[:count], left[count:]
        way = rng.integers(4)
        if way == 0:
            stated += [rows, rng.normal(size=(rng.integers(3), count)) @ rows]
        elif way == 1:
            hidden += [rows, -rows]
        elif way == 2:
            hidden += [rows, -rng.uniform(0.2, 2, size=(1, count)) @ rows]
        else:
            many = np.vstack([rows, rng.normal(size=(rng.integers(1, 5), count)) @ rows])
            hidden += [many, -many.sum(axis=0, keepdims=True)]
    return np.vstack(stated), np.vstack(hidden)


def _rotation(rng, size, chance):
    if rng.random() < chance:
        return np.linalg.qr(rng.normal(size=(size, size)))[0]
    return np.eye(size)[rng.permutation(size)]


def disguise(seed, bounded=True):
    """Return a body that is rotated, stretched, shifted and flat, with untidy rows.

    Unless `bounded`, it lacks the facets that end one axis, and has no law.
    """
    rng = np.random.default_rng(seed)
    n, flat = int(rng.integers(1, 13)), int(rng.integers(6)) * (rng.random() < 0.7)
    size = n + flat
    A, b, mean, variance = _product(rng, n)
    if not bounded:
        axis = A[:, rng.integers(n)]
        keep = axis <= 0 if rng.random() < 0.6 or axis.all() else axis == 0
        A, b = A[keep], b[keep]
    stated, hidden = _hide(rng, flat)

    # A facet may lean out of the hull. Sums of rows are redundant, whether or not they touch.
    lean = rng.normal(size=(len(A), flat)) * (rng.random() < 0.5)
    rows = np.block([[A, lean], [np.zeros((len(hidden), n)), hidden]])
    right = np.append(b, np.zeros(len(hidden)))
    count = rng.choice([0, 3, 40])
    sums = rng.random((count, len(rows))) * (rng.random((count, len(rows))) < 2 / len(rows))
    spare = rng.choice([0, 1, 1e6], count) * rng.random(count)
    repeats = rng.integers(len(rows), size=rng.choice([0, 3, 60]))
    rows = np.vstack([rows, sums @ rows, rows[repeats]])
    right = np.concatenate([right, sums @ right + spare, right[repeats]])
    stated = np.hstack([np.zeros((len(stated), n)), stated])

    powers = rng.choice([rng.random(size), rng.integers(2, size=size)]) * rng.choice(
        [0, 2, 4, 6, 8]
    )
    stretch = 10 ** (powers - rng.uniform(0, 8))
    before, after = _rotation(rng, size, 0.5), _rotation(rng, size, 0.8)
    inverse = before / stretch @ after
    shift = rng.normal(size=size) * rng.choice([0, 1, 1e3, 1e6, 1e9])
    if rng.random() < 0.5:
        shift *= stretch.min()
    ulp = EPS * np.abs(inverse) / np.sqrt(variance.min())
    shift *= min(1, LOST_BLUR / max((ulp @ np.abs(shift)).max(), EPS))

    def dress(rows, right):
        order = rng.permutation(len(rows))
        scale = 10 ** (rng.uniform(-1, 1, len(rows)) * rng.choice([0, 3, 16]))
        rows = rows[order] @ inverse
        return rows * scale[:, None], (right[order] + rows @ shift) * scale

    A_eq, b_eq = dress(stated, np.zeros(len(stated)))
    body = hnr.Polytope(*dress(rows, right), A_eq=A_eq, b_eq=b_eq)
    blur = (ulp @ (np.abs(shift) + np.abs(after.T * stretch @ before.T).sum(axis=1))).max()
    return Disguise(body, A, b, mean, variance, inverse, shift, blur)


def judge(case, draws=0):
    """Return "right", "refused", or a text that says what is wrong. `draws` test the law too."""
    try:
        region = case.body.region()
    except hnr.PrecisionError as error:
        return "refused" if case.blur > DESERVED_BLUR and error.rows else "refused without cause"
    except hnr.EmptyError:
        return "called empty"
    if region.dim != case.dim:
        return "flattened" if region.dim < case.dim else "dimension too high"
    if not case.body.is_bounded:
        return "called unbounded"
    if not _same_chords(case, region):
        return "wrong chords"
    if draws:
        x = hnr.sample(case.body, draws, rng=0, workers=1)
        if not case.body.contains(x).all():
            return "infeasible draws"
        if not _uniform(case, case.plain(x)):
            return "wrong law"
    return "right"


def _same_chords(case, region):
    """Tell whether rays from the centre end on the plain body's boundary, at feasible points."""
    directions = np.random.default_rng(0).normal(size=(50, region.dim))
    rates = directions @ region.A.T
    share = np.maximum(rates / region.hi, rates / region.lo).max(axis=1)
    steps = (directions / share[:, None]) @ region.matrix.T
    error = np.abs(_gauge(case, case.plain(region.shift + steps)) - 1).max()
    feasible = case.body.contains(region.shift + 0.999 * steps).all()
    return error < min(1e-9 + 1000 * case.blur, 0.05) and feasible


def _gauge(case, z):
    """Return the share of the way from the mean to the boundary."""
    return ((z - case.mean) @ case.A.T / (case.b - case.A @ case.mean)).max(axis=1)


def _uniform(case, z):
    """Apply the radial test and compare two moments, allowing for an ESS of half the draws."""
    effective = len(z) / 2
    radial = np.sort(_gauge(case, z) ** case.dim)
    distance = np.abs(radial - (np.arange(len(z)) + 0.5) / len(z)).max()
    score = (z - case.mean) / np.sqrt(case.variance)
    moments = np.hstack([score, score**2 - 1])
    errors = np.abs(moments.mean(axis=0)) / moments.std(axis=0)
    return (
        distance < KOLMOGOROV / effective**0.5 and errors.max() < STANDARD_ERRORS / effective**0.5
    )
