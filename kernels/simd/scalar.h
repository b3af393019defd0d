/* Width 1 of simd.h, which also defines what each lane of a wider operation does. */

typedef double leap_real_x1;
typedef int64_t leap_int_x1;
typedef bool leap_mask_x1;

/* clang-format off */
LEAP_INLINE double leap_splat_x1(double x) { return x; }
LEAP_INLINE int64_t leap_int_splat_x1(int64_t n) { return n; }
LEAP_INLINE bool leap_mask_splat_x1(bool on) { return on; }
LEAP_INLINE int64_t leap_iota_x1(int64_t first) { return first; }

LEAP_INLINE double leap_load_x1(const double *from) { return *from; }
LEAP_INLINE int64_t leap_int_load_x1(const int64_t *from) { return *from; }
LEAP_INLINE void leap_store_x1(double *to, double x) { *to = x; }
LEAP_INLINE void leap_int_store_x1(int64_t *to, int64_t n) { *to = n; }
LEAP_INLINE double leap_to_real_x1(int64_t n) { return (double)n; }
LEAP_INLINE double leap_sum_x1(double x) { return x; }

LEAP_INLINE bool leap_less_x1(double a, double b) { return a < b; }
LEAP_INLINE bool leap_less_equal_x1(double a, double b) { return a <= b; }
LEAP_INLINE bool leap_equal_x1(double a, double b) { return a == b; }
LEAP_INLINE bool leap_int_less_x1(int64_t a, int64_t b) { return a < b; }
LEAP_INLINE bool leap_int_less_equal_x1(int64_t a, int64_t b) { return a <= b; }
LEAP_INLINE bool leap_int_equal_x1(int64_t a, int64_t b) { return a == b; }

LEAP_INLINE bool leap_and_x1(bool a, bool b) { return a & b; }
LEAP_INLINE bool leap_or_x1(bool a, bool b) { return a | b; }
LEAP_INLINE bool leap_not_x1(bool m) { return !m; }
LEAP_INLINE bool leap_any_x1(bool m) { return m; }
LEAP_INLINE bool leap_lane_x1(bool m, int lane) { (void)lane; return m; }
LEAP_INLINE double leap_select_x1(bool m, double a, double b) { return m ? a : b; }
LEAP_INLINE int64_t leap_int_select_x1(bool m, int64_t a, int64_t b) { return m ? a : b; }
LEAP_INLINE bool leap_mask_select_x1(bool m, bool a, bool b) { return m ? a : b; }

/* These two keep a NaN in x. */
LEAP_INLINE double leap_at_most_x1(double x, double limit) { return limit < x ? limit : x; }
LEAP_INLINE double leap_at_least_x1(double x, double limit) { return limit > x ? limit : x; }

LEAP_INLINE double leap_abs_x1(double x) { return fabs(x); }
LEAP_INLINE double leap_copysign_x1(double x, double sign) { return copysign(x, sign); }
LEAP_INLINE double leap_sqrt_x1(double x) { return sqrt(x); }
LEAP_INLINE double leap_floor_x1(double x) { return floor(x); }
LEAP_INLINE double leap_ceil_x1(double x) { return ceil(x); }
LEAP_INLINE double leap_trunc_x1(double x) { return trunc(x); }
LEAP_INLINE double leap_exp_x1(double x) { return exp(x); }
LEAP_INLINE double leap_expm1_x1(double x) { return expm1(x); }
LEAP_INLINE double leap_log_x1(double x) { return log(x); }
LEAP_INLINE double leap_log1p_x1(double x) { return log1p(x); }
/* clang-format on */

/* Truncates. NaN and anything out of range give INT64_MIN, which is never a valid index. */
LEAP_INLINE int64_t leap_to_int_x1(double x)
{
    return fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN;
}

/* As in C, but a zero divisor gives 0 and INT64_MIN / -1 wraps: an idle lane may hold anything. */
LEAP_INLINE int64_t leap_int_divide_x1(int64_t a, int64_t b)
{
    if (b == -1)
        return (int64_t)(0 - (uint64_t)a);
    return b == 0 ? 0 : a / b;
}

LEAP_INLINE int64_t leap_int_modulo_x1(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

/* Returns m with x = m 2^exponent. Where log x is not finite, it is the exponent. */
LEAP_INLINE double leap_split_x1(double x, double *exponent)
{
    int whole = 0;
    const bool is_usual = x > 0.0 && x < HUGE_VAL;
    const double m = is_usual ? frexp(x, &whole) : 1.0;
    *exponent = is_usual ? (double)whole : x == 0.0 ? -HUGE_VAL : x > 0.0 ? x : (double)NAN;
    return m;
}

#include "kernels/simd/product.h"
#include "kernels/simd/special.h"
