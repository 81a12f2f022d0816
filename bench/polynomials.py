"""Print the coefficients in hnr/_lanes.pxd, with the worst error of each. Needs mpmath."""

import mpmath as mp

mp.mp.dps = 50


def exp(r):
    """exp(r), where |r| <= log(2) / 2."""
    return mp.exp(r)


def mills(v):
    """(z + 4) Q(z) / phi(z), where v = (z - 4) / (z + 4) and z >= 0."""
    z = 4 * (1 + v) / (1 - v)
    return (z + 4) * mp.ncdf(-z) / mp.npdf(z)


def quantile(v):
    """z / s, where Q(z) = exp(-s^2 / 2), v = (15 s - 52) / (11 s + 52) and s <= 13."""
    s = 52 * (1 + v) / (15 - 11 * v)
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + s * s / 2, s) / s


def log(w):
    """2 atanh(r) / r, where w = r^2."""
    return 2 * mp.hyp2f1(0.5, 1, 1.5, w)


FITS = [
    (exp, [-0.3466, 0.3466], 12),
    (log, [0, 0.02944], 8),
    (mills, [-1, 1 - 1e-12], 22),
    (quantile, [-0.529, 0.734], 30),
]

if __name__ == "__main__":
    for function, interval, terms in FITS:
        coefficients, error = mp.chebyfit(function, interval, terms, error=True)
        print(f"{function.__doc__} Error {float(error):.1e}")
        print([float(c) for c in coefficients])
