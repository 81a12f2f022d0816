"""Find a polytope's affine hull and a central point."""

import numpy as np

from hnr.bodies.region import Region
from hnr.bodies.system import System, dense
from hnr.errors import EmptyError


def presolve(system: System) -> Region:
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    G = np.vstack([dense(system.rows), np.eye(len(system.lb))])
    norm = np.linalg.norm(G, axis=1)
    norm[norm == 0] = 1
    G, lo, hi = G / norm[:, None], system.lo / norm, system.hi / norm
    eq = lo == hi
    up, down = ~eq & (hi < np.inf), ~eq & (lo > -np.inf)
    A, b = np.vstack([G[up], -G[down]]), np.r_[hi[up], -lo[down]]
    m, d = A.shape
    tight, points = np.ones(m, bool), []
    while True:
        from scipy import sparse

        k = tight.sum()
        result = linprog(
            np.r_[np.zeros(d), -np.ones(k)],
            sparse.hstack([A, sparse.eye(m, format="csc")[:, tight]]) if m else None,
            b if m else None,
            sparse.hstack([G[eq], sparse.csr_array((eq.sum(), k))]),
            hi[eq],
            [(None, None)] * d + [(0, 0.01)] * k,
        )
        if result.status:
            raise EmptyError("the body is empty")
        points.append(result.x[:d])
        loose = tight & (b - A @ points[-1] > 1e-11)
        tight &= ~loose
        if not loose.any() or not tight.any():
            break
    x = np.mean(points, axis=0)
    E = np.vstack([G[eq], A[tight]])
    N = null_space(E) if len(E) else np.eye(d)
    N[np.linalg.norm(N, axis=1) < 1e-11] = 0
    A, s = A[~tight] @ N, (b - A @ x)[~tight]
    keep = np.linalg.norm(A, axis=1) > 1e-11
    A, s = A[keep], s[keep]
    n = N.shape[1]
    y, T = np.zeros(n), np.eye(n)
    ridge = np.eye(n) / (1e3 * max(1, s.max(initial=0)))
    for _ in range(100 if n and len(s) else 0):
        B = A / (s - A @ y)[:, None]
        T = np.linalg.inv(np.linalg.qr(np.vstack([B, ridge]), mode="r"))
        g = T.T @ (B.sum(axis=0) + ridge @ ridge @ y)
        step = -T @ g
        y += step / (1 + (B @ step).max(initial=0))
        if g @ g < 1e-8:
            break
    region = Region(N, x, 0.0, A, np.full(len(s), -np.inf), s).transform(T, y)
    np.clip(region.shift, system.lb, system.ub, out=region.shift)
    return region
