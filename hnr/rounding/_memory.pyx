"""One pass over a pilot run's statistics, for hnr.rounding.memory."""

from libc.string cimport memset

from hnr._lanes cimport LANES


def moments(
    const float[:, :, ::1] values,  # (draws, chains, columns), centred; draws in whole batches
    Py_ssize_t batch,
    float cap,
    double[:, :, ::1] out,  # out: (2, 3, columns), where columns is a multiple of LANES
):
    """For each column, and then for its square capped at `cap` variances, find the variance, half
    the mean squared jump between draws, and the variance of the means of batches.
    """
    cdef Py_ssize_t draws = values.shape[0], chains = values.shape[1], block, chain, draw, left
    cdef const float* row
    cdef float sums[4][LANES]
    cdef double totals[4][LANES]
    cdef float ceiling[LANES]
    cdef float last[LANES]
    cdef float x
    cdef double mean
    cdef int squared, j, k
    with nogil:
        for block in range(values.shape[2] // LANES):
            for squared in range(2):
                memset(totals, 0, sizeof(totals))
                for chain in range(chains):
                    memset(sums, 0, sizeof(sums))
                    left = batch
                    for draw in range(draws):
                        row = &values[draw, chain, block * LANES]
                        for k in range(LANES):
                            x = min(row[k] * row[k], ceiling[k]) if squared else row[k]
                            sums[0][k] += x * x
                            sums[1][k] += (x - last[k]) * (x - last[k]) if draw else <float>0
                            sums[2][k] += x
                            last[k] = x
                        left -= 1
                        if not left:
                            for k in range(LANES):
                                sums[3][k], sums[2][k] = sums[2][k], sums[2][k] * sums[2][k]
                            for j in range(4):
                                for k in range(LANES):
                                    totals[j][k] += sums[j][k]
                                    sums[j][k] = 0
                            left = batch
                for k in range(LANES):
                    mean = totals[3][k] / (draws * chains)
                    j = <int>(block * LANES + k)
                    out[squared, 0, j] = totals[0][k] / (draws * chains) - mean * mean
                    out[squared, 1, j] = totals[1][k] / (2 * (draws - 1) * chains)
                    out[squared, 2, j] = totals[2][k] / (draws * chains * batch) - mean * mean
                    ceiling[k] = <float>(cap * out[0, 0, j])
