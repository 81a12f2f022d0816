"""Each piece of the line kernel, against plain NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import hnr
from hnr import kernels
from hnr.chains import Output


def core():
    return kernels.load("hnr._core")


def quantiles(mean, sd, low, high, u):
    *parameters, out = (np.array(a, float) for a in np.broadcast_arrays(mean, sd, low, high, u))
    core().truncated_quantiles(*parameters, out)
    return out


def next_uniforms(stream):
    """xoshiro256++ from its definition, on (4, lanes) words."""

    def rotate(x, by):
        return (x << np.uint64(by)) | (x >> np.uint64(64 - by))

    s = stream
    bits, t = rotate(s[0] + s[3], 23) + s[0], s[1] << np.uint64(17)
    s[2] ^= s[0]
    s[3] ^= s[1]
    s[1] ^= s[2]
    s[0] ^= s[3]
    s[2] ^= t
    s[3] = rotate(s[3], 45)
    return ((bits >> np.uint64(12)) + 0.5) / 2**52


def next_normals(stream, blocks):
    found = []
    while len(found) < blocks:
        radius = np.sqrt(-2 * np.log(next_uniforms(stream)))
        angle = 2 * np.pi * (next_uniforms(stream) - 0.5)
        found += [radius * np.sin(angle), radius * np.cos(angle)]
    return np.array(found[:blocks])


def plain_chord(A, b, x, direction):
    rate, slack = A @ direction, b - A @ x
    return (
        (slack[rate < 0] / rate[rate < 0]).max(initial=-np.inf),
        (slack[rate > 0] / rate[rate > 0]).min(initial=np.inf),
    )


@given(st.integers(0, 40), st.integers(1, 9), st.integers(0, 2**32))
def test_chord(rows, dim, seed):
    rng = np.random.default_rng(seed)
    A, (x, direction) = rng.normal(size=(rows, dim)), rng.normal(size=(2, dim))
    b = A @ x + rng.exponential(size=rows)
    found = core().find_chord(A, b, x, direction)
    assert found == pytest.approx(plain_chord(A, b, x, direction), rel=1e-9)


def test_a_chord_runs_along_a_wall_that_the_point_is_on(build):
    found = core().find_chord(-np.eye(2), np.zeros(2), np.zeros(2), np.array([1.0, 0]))
    assert found == (0, np.inf)


@pytest.mark.parametrize("gaussian", [False, True])
@pytest.mark.parametrize("walk, thin", [("coordinate", 7), ("hit_and_run", 1), ("hit_and_run", 20)])
def test_steps_match_a_plain_walk(walk, thin, gaussian, build):
    rng = np.random.default_rng(0)
    A, n = rng.normal(size=(21, 3)), 3
    body = hnr.Polytope(A, 1) & hnr.Ball([0.1, 0, 0], 0.8)
    target = hnr.Gaussian(0.3, 0.2) if gaussian else None
    options = {"thin": thin, "warmup": 0, "rounding": False, "start": np.zeros(n), "chains": 16}
    sampler = hnr.Sampler(body, target, walk=walk, rng=0, **options)
    stream = sampler._state.chains.streams[0].copy()
    x = np.zeros((16, n))
    order = list(range(n))
    for step in range(thin):
        if walk == "coordinate":
            if step % 16 == 0:
                picks = next_uniforms(stream)
            place = step % n
            pick = place + int(picks[step % 16] * (n - place))
            order[place], order[pick] = order[pick], order[place]
            directions = np.tile(np.eye(n)[order[place]], (16, 1))
        else:
            if step % 16 == 0:
                block = next_normals(stream, n).T
            directions = block if thin == 1 else np.tile(block[step % 16], (16, 1))
        for point, direction, u in zip(x, directions, next_uniforms(stream), strict=True):
            offset = point - [0.1, 0, 0]
            roots = np.roots(
                [direction @ direction, 2 * offset @ direction, offset @ offset - 0.64]
            )
            first, last = plain_chord(A, 1, point, direction)
            first, last = max(first, roots.min()), min(last, roots.max())
            if gaussian:
                mean = (0.3 - point) @ direction / (direction @ direction)
                sd = np.sqrt(0.2 / (direction @ direction))
                ends = (np.array([first, last]) - mean) / sd
                point += direction * stats.truncnorm.ppf(u, *ends, loc=mean, scale=sd)
            else:
                point += direction * (first + u * (last - first))
    np.testing.assert_allclose(sampler.sample(16), x, atol=1e-10)


@pytest.mark.parametrize(
    "low, high",
    [(-np.inf, np.inf), (0, np.inf), (-np.inf, -3), (-1, 2), (7.9, 9), (8.1, 9), (-50, -40)],
)
def test_quantiles_match_scipy(low, high, build):
    u = np.concatenate([[2.0**-30], np.linspace(0.01, 0.99, 37)])
    found = quantiles(0, 1, low, high, u)
    np.testing.assert_allclose(found, stats.truncnorm.ppf(u, low, high), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("width", [1e-300, 1e-12, 1e-5, 4.9e-5, 5.1e-5, 1e-2, np.inf])
@pytest.mark.parametrize("distance", [0, 1, 7.99, 8.01, 45, 1e4, 1e6, 1e150])
def test_quantiles_keep_their_digits_far_out_and_narrow(distance, width, build):
    unit = min(width, 1 / max(distance, 1))
    end = min(width / unit, 60)

    def mass(t):
        return integrate.quad(lambda s: np.exp(-s * unit * (distance + s * unit / 2)), 0, t)[0]

    u = np.array([0.001, 0.4, 0.97])
    exact = [optimize.brentq(lambda t, p=p: mass(t) / mass(end) - p, 0, end) for p in u]
    np.testing.assert_allclose(quantiles(-distance, 1, 0, width, u) / unit, exact, atol=2e-9)
    np.testing.assert_allclose(-quantiles(distance, 1, -width, 0, 1 - u) / unit, exact, atol=2e-9)


finite = st.floats(-1e300, 1e300)


@given(finite, st.floats(1e-300, 1e300), finite, finite)
def test_quantiles_rise_and_stay_inside(mean, sd, one, other):
    low, high = sorted([one, other])
    found = quantiles(mean, sd, low, high, [0, 0.1, 0.5, 0.9, 1 - 2**-53])
    assert low <= found[0] and found[-1] <= high
    assert (np.diff(found) >= -1e-12 * abs(found[1:])).all()


@pytest.mark.parametrize("size, dim, draws", [(1, 1, 1), (17, 5, 30), (48, 33, 7)])
def test_map_points(size, dim, draws, build):
    rng = np.random.default_rng(0)
    matrix, shift = rng.normal(size=(size, dim)), rng.normal(size=size)
    points, out = rng.normal(size=(draws, 3, dim)), np.zeros((draws, 5, size))
    Output(matrix, shift, -1, 2).write(points, out, 1)
    np.testing.assert_allclose(out[:, 1:4], (points @ matrix.T + shift).clip(-1, 2), atol=1e-13)
    assert not out[:, [0, 4]].any()


def test_an_unknown_build_is_refused(monkeypatch):
    monkeypatch.setenv("HNR_CPU", "v9")
    with pytest.raises(ValueError, match="HNR_CPU"):
        kernels._choose_level()
