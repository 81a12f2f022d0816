# The one matrix product of the kernels.
#
# BLAS rounds a row differently with the shape of the block around it and with its thread count.
# Here each entry is one sum in one order, so draws do not depend on how the work was split.

from cython cimport floating

from hnr._lanes cimport LANES

cdef extern from *:
    """
    #if defined(__AVX512F__)
    #define HNR_VECTOR_BYTES 64
    #elif defined(__AVX2__)
    #define HNR_VECTOR_BYTES 32
    #else
    #define HNR_VECTOR_BYTES 16
    #endif
    #if defined(__GNUC__)
    #define hnr_prefetch(address) __builtin_prefetch(address)
    #else
    #define hnr_prefetch(address)
    #endif
    """
    void prefetch "hnr_prefetch"(const void* address) nogil
    const int VECTOR_BYTES "HNR_VECTOR_BYTES"

cdef enum:
    AHEAD = 24  # rows of a panel to fetch early: large ones come from the last cache
    TILE = 8  # the left factor's rows come in multiples of this


cdef inline void panel_product(
    const floating* left,
    Py_ssize_t left_stride,
    Py_ssize_t rows,
    const floating* panel,
    Py_ssize_t depth,
    floating* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    """out (rows, LANES) = left (rows, depth) @ panel (depth, LANES)."""
    # As many rows at a time as keep eight vector registers summing.
    cdef int height = TILE * VECTOR_BYTES // (LANES * <int>sizeof(floating))
    cdef floating total[TILE][LANES]
    cdef Py_ssize_t _, j
    cdef int r, k
    for _ in range(rows // height):
        for r in range(height):
            for k in range(LANES):
                total[r][k] = 0
        for j in range(depth):
            prefetch(panel + (j + AHEAD) * LANES)
            if floating is double:
                prefetch(panel + (j + AHEAD) * LANES + LANES // 2)
            for k in range(LANES):
                for r in range(height):
                    total[r][k] += left[r * left_stride + j] * panel[j * LANES + k]
        for r in range(height):
            for k in range(LANES):
                out[r * out_stride + k] = total[r][k]
        left += height * left_stride
        out += height * out_stride


cdef inline void product(
    const floating* left,
    Py_ssize_t left_stride,
    Py_ssize_t rows,
    const floating* panels,
    Py_ssize_t count,
    Py_ssize_t depth,
    floating* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    """out = left @ right, for a right factor cut into `count` panels by hnr.kernels.panels."""
    cdef Py_ssize_t p
    for p in range(count):
        panel_product(
            left, left_stride, rows, panels + p * depth * LANES, depth, out + p * LANES, out_stride
        )
