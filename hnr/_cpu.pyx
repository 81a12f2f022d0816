"""Which builds of the kernels this CPU and its operating system can run."""

cdef extern from *:
    """
    #if defined(_M_X64)
    #include <intrin.h>
    #define hnr_cpuid(r, leaf) __cpuidex((int*)r, leaf, 0)
    #define hnr_saved_state() _xgetbv(0)
    #elif defined(__x86_64__)
    #include <cpuid.h>
    #define hnr_cpuid(r, leaf) __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3])
    static unsigned hnr_saved_state(void) {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    #define hnr_cpuid(r, leaf) (r[0] = 0)
    #define hnr_saved_state() 0
    #endif
    """
    void hnr_cpuid(unsigned* registers, unsigned leaf)
    unsigned hnr_saved_state()


cdef bint has(unsigned word, tuple bits):
    return all([word >> bit & 1 for bit in bits])


def levels():
    """Return the x86-64 levels that can run, lowest first, after "baseline"."""
    cdef unsigned r[4]
    cdef unsigned basic, extended
    hnr_cpuid(r, 0)
    if r[0] < 7:
        return ["baseline"]
    hnr_cpuid(r, 1)
    basic = r[2]  # FMA, MOVBE, OSXSAVE, AVX and F16C are its bits 12, 22, 27, 28 and 29
    hnr_cpuid(r, 7)
    extended = r[1]  # BMI1, AVX2 and BMI2 are 3, 5 and 8; AVX-512 F, DQ, CD, BW and VL follow
    if not (
        has(basic, (12, 22, 27, 28, 29))
        and has(extended, (3, 5, 8))
        and has(hnr_saved_state(), (1, 2))
    ):
        return ["baseline"]
    if has(extended, (16, 17, 28, 30, 31)) and has(hnr_saved_state(), (5, 6, 7)):
        return ["baseline", "v3", "v4"]
    return ["baseline", "v3"]
