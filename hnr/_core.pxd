# The chord and the line steps, for other Cython code: `from hnr._core cimport chord`.
# Each step is an inverse CDF: pass a uniform number `u` in (0, 1) from your own generator.

# The t for which A (x + t direction) <= b, given a point x that meets every row.
cdef (double, double) chord(
    const double[:, ::1] A, const double[::1] b, const double[::1] x, const double[::1] direction
) noexcept nogil

cdef double uniform_step(double low, double high, double u) noexcept nogil

cdef double truncated_normal_step(
    double mean, double sd, double low, double high, double u
) noexcept nogil
