"""Print the lattice multipliers of hnr.integrals.separation.

Each is the best of some random odd numbers, given those before it: the component-by-component
search. A candidate is judged by its worst-case error at every power of two, relative to the best
candidate's there, so that a run may stop at any of them.
"""

import numpy as np

LEVELS = range(4, 19)
COMPONENTS, CANDIDATES = 32, 128


def main() -> None:
    size = 2 ** LEVELS[-1]
    rng, index = np.random.default_rng(0), np.arange(size)
    kernel = 2 * np.pi**2 * ((index / size) ** 2 - index / size + 1 / 6)
    chosen, product = [1], 1 + kernel / 4
    for component in range(1, COMPONENTS):
        weight = 0.25 / (1 + component)
        candidates = 2 * rng.integers(2**31, size=CANDIDATES) + 1
        errors = []
        for z in candidates:
            terms = product * (1 + weight * kernel[index * z & (size - 1)]) - 1
            errors.append([terms[:: size >> level].mean() for level in LEVELS])
        regret = np.array(errors) / np.min(errors, axis=0)
        chosen.append(int(candidates[(regret**2).sum(axis=1).argmin()]))
        product *= 1 + weight * kernel[index * chosen[-1] & (size - 1)]
    print(chosen)


if __name__ == "__main__":
    main()
