"""Write floats as `repr` does, with the fewest digits that read back exactly, but far faster.

The digits come from Raffaello Giulietti's Schubfach method (2020). Its symbols are used here:
the float is ``c * 2**q``, and the decimal is ``s * 10**k``.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define high_product(a, b) __umulh(a, b)
    #else
    #define high_product(a, b) ((uint64_t)(((unsigned __int128)(a) * (b)) >> 64))
    #endif
    """
    uint64_t high_product(uint64_t a, uint64_t b) nogil

cdef enum:
    LEAST_POWER = -292
    POWERS = 617
    DIGITS = 17  # the most that a float64 needs
    WIDTH = 25  # of the longest value, -1.2345678901234567e-308, and its comma
    OVERRUN = 64  # copies have fixed sizes, so they may run past the end of a value

cdef uint64_t[POWERS] power_high, power_low  # the leading 128 bits of 10**e, rounded up
cdef int[POWERS] power_bits  # floor(log2(10**e)) + 1
cdef char[10000][4] quads  # the digits of 0000 to 9999


cdef fill_tables():
    cdef object power, scaled, one = 1, ten = 10
    cdef int i, e
    for i in range(POWERS):
        e = i + LEAST_POWER
        power = ten ** <object>abs(e)
        if e >= 0:
            power_bits[i] = power.bit_length()
            scaled = -(-(power << 128) >> power.bit_length())
        else:
            power_bits[i] = 1 - power.bit_length()
            scaled = -(-(one << (127 + power.bit_length())) // power)
        power_high[i], power_low[i] = divmod(scaled, one << 64)
    for i in range(10000):
        quads[i][0], quads[i][1] = c'0' + i // 1000, c'0' + i // 100 % 10
        quads[i][2], quads[i][3] = c'0' + i // 10 % 10, c'0' + i % 10


fill_tables()


cdef inline uint64_t scale(int power, uint64_t x) noexcept nogil:
    """Return the top word of `x` times a tabled power, made odd if the product is not whole."""
    cdef uint64_t carried = high_product(power_low[power], x)
    cdef uint64_t middle = power_high[power] * x + carried
    return (high_product(power_high[power], x) + (middle < carried)) | (middle > 1)


cdef inline uint64_t shortest(uint64_t fraction, int biased, int *k) noexcept nogil:
    """Return the digits `s` of a positive float, and set `k`. They may end in zeros."""
    cdef uint64_t c = fraction | (<uint64_t>(biased != 0) << 52)
    cdef int q = max(biased, 1) - 1075
    cdef bint uneven = fraction == 0 and biased > 1  # the float below is nearer than that above
    k[0] = (q * 1262611 - 524031 * uneven) >> 22  # floor(log10(2**q)), or of 3/4 of it
    cdef int power = -k[0] - LEAST_POWER, shift = q + power_bits[power]
    # In quarters of 10**k: the float, and the ends of the interval that rounds to it.
    cdef uint64_t value = scale(power, 4 * c << shift)
    cdef uint64_t lower = scale(power, (4 * c - 2 + uneven) << shift) + (c & 1)
    cdef uint64_t upper = scale(power, (4 * c + 2) << shift) - (c & 1)
    cdef uint64_t s = value >> 2, tens = s // 10 * 10
    # At most one multiple of ten lies inside. Failing that, take the nearer of s and s + 1.
    cdef uint64_t down = lower <= 4 * tens, up = 4 * tens + 40 <= upper
    cdef uint64_t past_half = value + (s & 1) > 4 * s + 2
    s += (4 * s + 4 <= upper) & ((lower > 4 * s) | past_half)
    return s ^ ((s ^ (tens + 10 * up)) & -(down ^ up))  # a branch would be a coin toss


cdef inline char *write(double x, char *out) noexcept nogil:
    """Write `x` at `out`, and return the end of its text."""
    cdef uint64_t bits, s
    memcpy(&bits, &x, 8)
    cdef uint64_t fraction = bits << 12 >> 12
    cdef int biased = (bits >> 52) & 2047, k, point, length
    cdef char[2 * DIGITS] digits
    out[0] = c'-'
    out += (bits >> 63) & (x == x)
    if biased == 2047 or x == 0:
        memcpy(out, b"0.0" if x == 0 else b"nan" if fraction else b"inf", 3)
        return out + 3

    s = shortest(fraction, biased, &k)
    while s < 1000000000000000ULL:  # only subnormal floats have under 16 digits
        s *= 10
        k -= 1
    cdef int lacking = s < 10000000000000000ULL
    s *= 1 + 9 * lacking
    point = k - lacking + DIGITS  # the number of digits before the decimal point
    cdef uint32_t head = s // 100_000_000, tail = s % 100_000_000
    digits[0] = c'0' + head // 100_000_000
    memcpy(&digits[1], quads[head // 10000 % 10000], 4)
    memcpy(&digits[5], quads[head % 10000], 4)
    memcpy(&digits[9], quads[tail // 10000], 4)
    memcpy(&digits[13], quads[tail % 10000], 4)
    memset(&digits[DIGITS], c'0', DIGITS)
    length = DIGITS - (digits[DIGITS - 1] == c'0')
    while digits[length - 1] == c'0':
        length -= 1

    if 0 < point < DIGITS:
        memcpy(out, digits, 16)
        out[point] = c'.'
        memcpy(out + point + 1, &digits[point], 16)
        return out + 1 + max(length, point + 1)
    if -4 < point <= 0:
        memcpy(out, b"0.000", 5)
        memcpy(out + 2 - point, digits, DIGITS)
        return out + 2 - point + length
    out[0], out[1] = digits[0], c'.'
    memcpy(out + 2, &digits[1], 16)
    out += length + (length > 1)
    out[0], out[1] = c'e', (c'+' if point > 0 else c'-')
    k = abs(point - 1)
    length = 2 + (k > 99)
    memcpy(out + 2, &quads[k][4 - length], 3)
    return out + 2 + length


def format_rows(const double[:, ::1] rows):
    """Return the rows as lines of values with commas between."""
    text = bytearray(WIDTH * rows.shape[0] * rows.shape[1] + OVERRUN)
    cdef char[::1] view = text
    cdef char *out = &view[0]
    cdef Py_ssize_t i, j, columns = rows.shape[1]
    with nogil:
        for i in range(rows.shape[0]):
            for j in range(columns):
                out = write(rows[i, j], out)
                out[0] = c',' if j + 1 < columns else c'\n'
                out += 1
    return memoryview(text)[:out - &view[0]]
