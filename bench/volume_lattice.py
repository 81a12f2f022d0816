"""Print the lattice multipliers of hnr.integrals.separation.

Each is chosen given those before it, bit by bit from the lowest, in a beam search. A candidate is
judged by the worst-case error that it adds at every power of two, relative to the best candidate's
there, so that a run may stop at any of them.
"""

import numpy as np

BITS, COMPONENTS = 18, 32
BEAM_VALUES = 2**21  # candidates times points, at each power of two


def main() -> None:
    rng, share = np.random.default_rng(0), np.arange(2**BITS) / 2**BITS
    kernel = 2 * np.pi**2 * (share**2 - share + 1 / 6)
    chosen, product = [1], 1 + kernel / 10
    for component in range(2, COMPONENTS + 1):
        beam, regret = np.array([1]), np.zeros(1)
        for bits in range(2, BITS + 1):
            size, stride = 2**bits, 2 ** (BITS - bits)
            beam, regret = np.r_[beam, beam + size // 2], np.r_[regret, regret]
            added = kernel[::stride][np.outer(beam, np.arange(size)) % size] @ product[::stride]
            regret += (added / added.min()) ** 2
            best = np.argsort(regret, kind="stable")[: BEAM_VALUES // size]
            beam, regret = beam[best], regret[best]
        chosen.append(int(beam[0] + (rng.integers(2 ** (32 - BITS)) << BITS)))
        product *= 1 + kernel[np.arange(2**BITS) * beam[0] % 2**BITS] / 10 / component**0.5
    print(*chosen)


if __name__ == "__main__":
    main()
