# Random numbers and special functions on LANES values at once.
#
# libm and NumPy's generators give one value a call. These are branch-free loops over the lanes,
# which the compiler turns into vector code. bench/polynomials.py makes the coefficients.

from libc.math cimport copysign, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    LANES = 16

# xoshiro256++ of Blackman and Vigna: word k of lane l is word[k][l].
cdef struct Stream:
    uint64_t word[4][LANES]


cdef inline int64_t to_bits(double x) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline uint64_t rotate(uint64_t x, int by) noexcept nogil:
    return (x << by) | (x >> (64 - by))


cdef inline void uniforms(Stream* stream, double* out) noexcept nogil:
    """Draw from the odd multiples of 2^-53 in (0, 1), a set that u -> 1 - u keeps."""
    cdef uint64_t a, b, c, d, bits
    cdef double u[LANES]
    cdef int k
    for k in range(LANES):
        a = stream.word[0][k]
        b = stream.word[1][k]
        c = stream.word[2][k] ^ a
        d = stream.word[3][k] ^ b
        bits = rotate(a + stream.word[3][k], 23) + a
        stream.word[0][k] = a ^ d
        stream.word[1][k] = b ^ c
        stream.word[2][k] = c ^ (b << 17)
        stream.word[3][k] = rotate(d, 45)
        u[k] = from_bits((bits >> 12) | <uint64_t>to_bits(1.0)) - 0.99999999999999988898
    memcpy(out, u, sizeof(u))


cdef inline void polynomial(
    const double* coefficients, int terms, const double* x, double* out
) noexcept nogil:
    """Horner's rule in x^2 on an even number of terms, highest first: two short chains, not one."""
    cdef double odd[LANES]
    cdef double even[LANES]
    cdef int j, k
    for k in range(LANES):
        odd[k] = coefficients[0]
        even[k] = coefficients[1]
    for j in range(1, terms // 2):
        for k in range(LANES):
            odd[k] = odd[k] * (x[k] * x[k]) + coefficients[2 * j]
            even[k] = even[k] * (x[k] * x[k]) + coefficients[2 * j + 1]
    for k in range(LANES):
        out[k] = odd[k] * x[k] + even[k]


cdef inline void exp_in_place(double* x) noexcept nogil:
    """For x <= 0. Below -700 it gives exp(-700), which no sum here can tell from zero."""
    cdef double[12] coefficients = [
        2.5110046444457486e-08, 2.76326511328741e-07, 2.7557240894691074e-06,
        2.4801485451264055e-05, 0.00019841269890069431, 0.0013888888952343797, 0.008333333333319592,
        0.04166666666648799, 0.1666666666666668, 0.5000000000000019, 1.0, 1.0,
    ]
    cdef double shifter = 6755399441055744.0  # adding 1.5 * 2^52 rounds to an integer
    cdef double power[LANES]
    cdef double shifted, twos
    cdef int k
    for k in range(LANES):
        x[k] = x[k] if x[k] > -700 else -700
        shifted = x[k] * 1.4426950408889634 + shifter
        twos = shifted - shifter
        power[k] = from_bits(<uint64_t>(to_bits(shifted) + 1023) << 52)
        x[k] = (x[k] - twos * 0.6931471803691238) - twos * 1.9082149292705877e-10
    polynomial(coefficients, 12, x, x)
    for k in range(LANES):
        x[k] *= power[k]


cdef inline void log_in_place(double* x) noexcept nogil:
    """For positive, normal x. With x = 2^e f and r = (f - 1) / (f + 1), log f = 2 atanh r."""
    cdef double[8] coefficients = [
        0.14809857144897, 0.153125141119238, 0.18183632204378253, 0.22222197047088985,
        0.2857142876073187, 0.3999999999930194, 0.6666666666666765, 2.0,
    ]
    cdef double big = 4503599627370496.0  # 2^52, whose low bits hold an integer as it is
    cdef double twos[LANES]
    cdef double r[LANES]
    cdef uint64_t exponent
    cdef double f
    cdef int k
    for k in range(LANES):
        exponent = <uint64_t>(to_bits(x[k]) + (to_bits(1.0) - to_bits(0.7071067811865476))) >> 52
        twos[k] = from_bits(exponent | <uint64_t>to_bits(big)) - (big + 1023)
        f = from_bits(<uint64_t>to_bits(x[k]) - (exponent << 52) + <uint64_t>to_bits(1.0))
        r[k] = (f - 1) / (f + 1)
        x[k] = r[k] * r[k]
    polynomial(coefficients, 8, x, x)
    for k in range(LANES):
        x[k] = twos[k] * 0.6931471805599453 + r[k] * x[k]


cdef inline void mills_ratio(const double* z, double* out) noexcept nogil:
    """Q(z) / phi(z) for z >= 0, where Q is the normal's upper tail and phi its density."""
    cdef double[22] coefficients = [
        -3.1263687743083482e-09, 1.694104449615225e-08, 4.86544102200992e-08,
        -1.419227440710577e-07, -4.0574430520219834e-07, 5.888136419761245e-07,
        2.5731047677414736e-06, -1.5040208580529165e-06, -1.4845580970856648e-05,
        1.7576622866879296e-06, 8.809650787533078e-05, -4.770245141370737e-06,
        -0.0005792694653014751, 0.0003342418700087575, 0.004087855699923973, -0.008722294934670206,
        -0.018900450862729047, 0.15139176229082396, -0.4675409629983191, 0.970409554868127,
        -1.5237709108199833, 1.893219063308483,
    ]
    cdef double inverse[LANES]
    cdef double v[LANES]
    cdef int k
    for k in range(LANES):
        inverse[k] = 1 / (z[k] + 4)
        v[k] = 1 - 8 * inverse[k]
    polynomial(coefficients, 22, v, v)
    for k in range(LANES):
        out[k] = v[k] * inverse[k]


cdef inline void normal_quantile(
    const double* below, const double* above, double* out
) noexcept nogil:
    """The z with these masses below and above it, each over 1e-36. The lesser one is used."""
    cdef double[30] coefficients = [
        1.5096259990046357, -6.143940569822091, 8.496042377150582, -2.092243464900477,
        -5.210006258263051, 2.4871905863421624, 4.245446517714214, -4.619762086402396,
        1.2291223851108726, -0.33540851259629756, 1.3775242686328235, -1.785341327576075,
        1.5512109617143335, -1.4186317386848002, 1.4297035908260942, -1.429675128407087,
        1.405014371126653, -1.3786289544530814, 1.3524171743265052, -1.3233990377037446,
        1.2906720526415236, -1.2535531542343419, 1.2107720441807355, -1.1604891758632845,
        1.0994668049760277, -1.0225633374070349, 0.9190904708321084, -0.7730029035685791,
        0.5260870167314364, 0.8113390264302838,
    ]
    cdef double s[LANES]
    cdef double v[LANES]
    cdef int k
    for k in range(LANES):
        s[k] = below[k] if below[k] < above[k] else above[k]
    log_in_place(s)
    for k in range(LANES):
        s[k] = sqrt(-2 * s[k])
        v[k] = (15 * s[k] - 52) / (11 * s[k] + 52)
    polynomial(coefficients, 30, v, v)
    for k in range(LANES):
        out[k] = copysign(s[k] * v[k], below[k] - above[k])


cdef inline void normals(Stream* stream, double* out, Py_ssize_t size) noexcept nogil:
    """Draw `size` standard normals, rounded up to a multiple of LANES, by Box and Muller.

    Taylor's series give the sine and cosine of a quarter of the angle, which is doubled twice.
    """
    cdef double[8] sine_terms = [
        -7.647163731819816e-13, 1.6059043836821613e-10, -2.505210838544172e-08,
        2.7557319223985893e-06, -0.0001984126984126984, 0.008333333333333333, -0.16666666666666666,
        1.0,
    ]
    cdef double[8] cosine_terms = [
        4.779477332387385e-14, -1.1470745597729725e-11, 2.08767569878681e-09,
        -2.755731922398589e-07, 2.48015873015873e-05, -0.001388888888888889, 0.041666666666666664,
        -0.5,
    ]
    cdef double radius[LANES]
    cdef double angle[LANES]
    cdef double sine[LANES]
    cdef double cosine[LANES]
    cdef double s, c
    cdef Py_ssize_t first = 0
    cdef int k
    while first < size:
        uniforms(stream, radius)
        uniforms(stream, angle)
        log_in_place(radius)
        for k in range(LANES):
            angle[k] = (angle[k] - 0.5) * 1.5707963267948966
            cosine[k] = angle[k] * angle[k]
        polynomial(sine_terms, 8, cosine, sine)
        polynomial(cosine_terms, 8, cosine, cosine)
        for k in range(LANES):
            s, c = angle[k] * sine[k], 1 + angle[k] * angle[k] * cosine[k]
            s, c = 2 * s * c, 1 - 2 * s * s
            radius[k] = sqrt(-2 * radius[k])
            sine[k], cosine[k] = radius[k] * 2 * s * c, radius[k] * (1 - 2 * s * s)
        memcpy(out + first, sine, sizeof(sine))
        if first + LANES < size:
            memcpy(out + first + LANES, cosine, sizeof(cosine))
        first += 2 * LANES
