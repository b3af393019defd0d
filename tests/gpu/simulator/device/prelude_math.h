/* CUDA's mathematical functions and integer intrinsics, for prelude.h. Most are the C library's,
 * and math.cpp has those that it lacks. Last bits differ from a GPU's. */
#ifndef LEAP_SIMULATOR_PRELUDE_MATH_H
#define LEAP_SIMULATOR_PRELUDE_MATH_H

#define SIM_UNARY(name)           \
    double name(double) noexcept; \
    float name##f(float) noexcept;
#define SIM_BINARY(name)                  \
    double name(double, double) noexcept; \
    float name##f(float, float) noexcept;

extern "C" {
SIM_UNARY(acos)
SIM_UNARY(acosh)
SIM_UNARY(asin)
SIM_UNARY(asinh)
SIM_UNARY(atan)
SIM_UNARY(atanh)
SIM_UNARY(cbrt)
SIM_UNARY(ceil)
SIM_UNARY(cos)
SIM_UNARY(cosh)
SIM_UNARY(erf)
SIM_UNARY(erfc)
SIM_UNARY(exp)
SIM_UNARY(exp10)
SIM_UNARY(exp2)
SIM_UNARY(expm1)
SIM_UNARY(fabs)
SIM_UNARY(floor)
SIM_UNARY(j0)
SIM_UNARY(j1)
SIM_UNARY(lgamma)
SIM_UNARY(log)
SIM_UNARY(log10)
SIM_UNARY(log1p)
SIM_UNARY(log2)
SIM_UNARY(logb)
SIM_UNARY(nearbyint)
SIM_UNARY(rint)
SIM_UNARY(round)
SIM_UNARY(sin)
SIM_UNARY(sinh)
SIM_UNARY(sqrt)
SIM_UNARY(tan)
SIM_UNARY(tanh)
SIM_UNARY(tgamma)
SIM_UNARY(trunc)
SIM_UNARY(y0)
SIM_UNARY(y1)
SIM_BINARY(atan2)
SIM_BINARY(copysign)
SIM_BINARY(fdim)
SIM_BINARY(fmax)
SIM_BINARY(fmin)
SIM_BINARY(fmod)
SIM_BINARY(hypot)
SIM_BINARY(nextafter)
SIM_BINARY(pow)
SIM_BINARY(remainder)

double fma(double, double, double) noexcept;
double frexp(double, int *) noexcept;
double ldexp(double, int) noexcept;
double scalbn(double, int) noexcept;
double modf(double, double *) noexcept;
double nan(const char *) noexcept;
double jn(int, double) noexcept;
double yn(int, double) noexcept;
int ilogb(double) noexcept;
long lrint(double) noexcept;
long lround(double) noexcept;
long long llrint(double) noexcept;
long long llround(double) noexcept;
long labs(long) noexcept;
long long llabs(long long) noexcept;
void sincos(double, double *, double *) noexcept;

double sinpi(double) noexcept;
double cospi(double) noexcept;
double erfcx(double) noexcept;
double erfinv(double) noexcept;
double erfcinv(double) noexcept;
double normcdf(double) noexcept;
double normcdfinv(double) noexcept;
}

#define SIM_FUNCTION(Result, name, parameters, value) \
    SIM_INLINE Result name parameters                 \
    {                                                 \
        return value;                                 \
    }

/* clang-format off */
SIM_FUNCTION(double, rsqrt, (double x), 1 / sqrt(x))
SIM_FUNCTION(double, rcbrt, (double x), 1 / cbrt(x))
SIM_FUNCTION(bool, isnan, (double x), __builtin_isnan(x))
SIM_FUNCTION(bool, isinf, (double x), __builtin_isinf(x))
SIM_FUNCTION(bool, isfinite, (double x), __builtin_isfinite(x))
SIM_FUNCTION(bool, signbit, (double x), __builtin_signbit(x))
SIM_FUNCTION(int, abs, (int x), x < 0 ? -x : x)
SIM_FUNCTION(long, abs, (long x), labs(x))
SIM_FUNCTION(long long, abs, (long long x), llabs(x))
SIM_FUNCTION(double, abs, (double x), fabs(x))
SIM_FUNCTION(double, min, (double x, double y), fmin(x, y))
SIM_FUNCTION(double, max, (double x, double y), fmax(x, y))

#define SIM_EXTREMES(T) \
    SIM_FUNCTION(T, min, (T x, T y), x < y ? x : y) \
    SIM_FUNCTION(T, max, (T x, T y), x < y ? y : x)
SIM_EXTREMES(int)
SIM_EXTREMES(unsigned)
SIM_EXTREMES(long)
SIM_EXTREMES(unsigned long)
SIM_EXTREMES(long long)
SIM_EXTREMES(unsigned long long)

/* A value that the compiler cannot fuse with the operation that made it. */
SIM_INLINE double sim_rounded(double x)
{
    __asm__("" : "+x"(x));
    return x;
}

SIM_FUNCTION(double, __dadd_rn, (double x, double y), sim_rounded(x) + sim_rounded(y))
SIM_FUNCTION(double, __dsub_rn, (double x, double y), sim_rounded(x) - sim_rounded(y))
SIM_FUNCTION(double, __dmul_rn, (double x, double y), sim_rounded(x * y))
SIM_FUNCTION(double, __ddiv_rn, (double x, double y), x / y)
SIM_FUNCTION(double, __drcp_rn, (double x), 1 / x)
SIM_FUNCTION(double, __dsqrt_rn, (double x), sqrt(x))
SIM_FUNCTION(double, __fma_rn, (double x, double y, double z), fma(x, y, z))

SIM_FUNCTION(long long, __double_as_longlong, (double x), __builtin_bit_cast(long long, x))
SIM_FUNCTION(double, __longlong_as_double, (long long x), __builtin_bit_cast(double, x))
SIM_FUNCTION(int, __float_as_int, (float x), __builtin_bit_cast(int, x))
SIM_FUNCTION(float, __int_as_float, (int x), __builtin_bit_cast(float, x))
SIM_FUNCTION(int, __double2hiint, (double x), __double_as_longlong(x) >> 32)
SIM_FUNCTION(int, __double2loint, (double x), __double_as_longlong(x))
SIM_FUNCTION(double, __hiloint2double, (int high, int low),
             __longlong_as_double((high + 0ULL) << 32 | unsigned(low)))
SIM_FUNCTION(double, __ll2double_rn, (long long x), x)
SIM_FUNCTION(long long, __double2ll_rn, (double x), x >= 0x1p63 ? ~0ULL >> 1 : llrint(x))

SIM_FUNCTION(int, __popc, (unsigned x), __builtin_popcount(x))
SIM_FUNCTION(int, __popcll, (unsigned long long x), __builtin_popcountll(x))
SIM_FUNCTION(int, __ffs, (int x), __builtin_ffs(x))
SIM_FUNCTION(int, __ffsll, (long long x), __builtin_ffsll(x))
SIM_FUNCTION(int, __clz, (int x), x ? __builtin_clz(x) : 32)
SIM_FUNCTION(int, __clzll, (long long x), x ? __builtin_clzll(x) : 64)
SIM_FUNCTION(unsigned, __umulhi, (unsigned x, unsigned y), (x + 0ULL) * y >> 32)
SIM_FUNCTION(unsigned long long, __umul64hi, (unsigned long long x, unsigned long long y),
             static_cast<unsigned __int128>(x) * y >> 64)
/* clang-format on */

#endif
