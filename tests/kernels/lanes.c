#include "lanes.h"

#include <stddef.h>

#include "kernels/simd/simd.h"

#define A(W) leap_load_x##W(v->a)
#define B(W) leap_load_x##W(v->b)
#define C(W) leap_load_x##W(v->c)
#define I(W) leap_int_load_x##W(v->i)
#define J(W) leap_int_load_x##W(v->j)
#define A_BELOW_B(W) leap_less_x##W(A(W), B(W))
#define I_BELOW_J(W) leap_int_less_x##W(I(W), J(W))

/* Each of these is the statement that stores a result of its kind. */
#define REALS(W, value) leap_store_x##W(v->real, value)
#define WHOLES(W, value) leap_int_store_x##W(v->whole, value)
#define FLAGS(W, value)                    \
    for (int lane = 0; lane < (W); lane++) \
    v->whole[lane] = leap_lane_x##W(value, lane)

#define UNARY(X, W, name) X(W, name, REALS(W, leap_##name##_x##W(A(W))))
#define BINARY(X, W, name) X(W, name, REALS(W, leap_##name##_x##W(A(W), B(W))))
#define TERNARY(X, W, name) X(W, name, REALS(W, leap_##name##_x##W(A(W), B(W), C(W))))

/* clang-format off */
#define OPERATIONS(X, W) \
    UNARY(X, W, exp) UNARY(X, W, log) UNARY(X, W, log1p) UNARY(X, W, expm1) UNARY(X, W, sqrt) \
    UNARY(X, W, abs) UNARY(X, W, floor) UNARY(X, W, ceil) UNARY(X, W, trunc) UNARY(X, W, round) \
    UNARY(X, W, erfcx) UNARY(X, W, lgamma) UNARY(X, W, digamma) UNARY(X, W, tanh) \
    UNARY(X, W, sin) UNARY(X, W, cos) UNARY(X, W, tan) UNARY(X, W, asin) UNARY(X, W, acos) \
    UNARY(X, W, atan) UNARY(X, W, sinh) UNARY(X, W, cosh) UNARY(X, W, asinh) UNARY(X, W, acosh) \
    UNARY(X, W, atanh) UNARY(X, W, erf) UNARY(X, W, erfc) UNARY(X, W, cbrt) UNARY(X, W, tgamma) \
    UNARY(X, W, trigamma) UNARY(X, W, inv_Phi) \
    BINARY(X, W, fmin) BINARY(X, W, fmax) BINARY(X, W, pow) BINARY(X, W, atan2) \
    BINARY(X, W, fmod) BINARY(X, W, hypot) BINARY(X, W, lbeta) \
    BINARY(X, W, lgamma_difference) BINARY(X, W, digamma_difference) \
    BINARY(X, W, log_gamma_p) BINARY(X, W, log_gamma_p_da) BINARY(X, W, log_gamma_p_dlog) \
    BINARY(X, W, log_gamma_q) BINARY(X, W, log_gamma_q_da) BINARY(X, W, log_gamma_q_dlog) \
    TERNARY(X, W, log_beta_tail) TERNARY(X, W, log_beta_tail_da) TERNARY(X, W, log_beta_tail_db) \
    TERNARY(X, W, log_beta_tail_dlog) \
    X(W, splat, REALS(W, leap_splat_x##W(v->a[0]))) \
    X(W, sum, REALS(W, leap_splat_x##W(leap_sum_x##W(A(W))))) \
    X(W, to_real, REALS(W, leap_to_real_x##W(I(W)))) \
    X(W, select, REALS(W, leap_select_x##W(I_BELOW_J(W), A(W), B(W)))) \
    X(W, int_splat, WHOLES(W, leap_int_splat_x##W(v->i[0]))) \
    X(W, iota, WHOLES(W, leap_iota_x##W(v->i[0] / 2))) \
    X(W, to_int, WHOLES(W, leap_to_int_x##W(A(W)))) \
    X(W, int_select, WHOLES(W, leap_int_select_x##W(A_BELOW_B(W), I(W), J(W)))) \
    X(W, int_divide, WHOLES(W, leap_int_divide_x##W(I(W), J(W)))) \
    X(W, int_modulo, WHOLES(W, leap_int_modulo_x##W(I(W), J(W)))) \
    X(W, less, FLAGS(W, A_BELOW_B(W))) \
    X(W, less_equal, FLAGS(W, leap_less_equal_x##W(A(W), B(W)))) \
    X(W, equal, FLAGS(W, leap_equal_x##W(A(W), B(W)))) \
    X(W, int_less, FLAGS(W, I_BELOW_J(W))) \
    X(W, int_less_equal, FLAGS(W, leap_int_less_equal_x##W(I(W), J(W)))) \
    X(W, int_equal, FLAGS(W, leap_int_equal_x##W(I(W), J(W)))) \
    X(W, and, FLAGS(W, leap_and_x##W(A_BELOW_B(W), I_BELOW_J(W)))) \
    X(W, or, FLAGS(W, leap_or_x##W(A_BELOW_B(W), I_BELOW_J(W)))) \
    X(W, not, FLAGS(W, leap_not_x##W(A_BELOW_B(W)))) \
    X(W, mask_select, FLAGS(W, leap_mask_select_x##W(A_BELOW_B(W), I_BELOW_J(W), \
                                                     leap_less_x##W(B(W), C(W))))) \
    X(W, any, FLAGS(W, leap_mask_splat_x##W(leap_any_x##W(A_BELOW_B(W))))) \
    X(W, any_not, FLAGS(W, leap_mask_splat_x##W(leap_any_x##W(leap_not_x##W(A_BELOW_B(W))))))
/* clang-format on */

#if LEAP_NATIVE_LANES == 8
#define EVERY_WIDTH(X) OPERATIONS(X, 1) OPERATIONS(X, 2) OPERATIONS(X, 4) OPERATIONS(X, 8)
#else
#define EVERY_WIDTH(X) OPERATIONS(X, 1) OPERATIONS(X, 2) OPERATIONS(X, 4)
#endif

#define DEFINE(W, name, statement)            \
    static void apply_##name##_x##W(lanes *v) \
    {                                         \
        statement;                            \
    }
EVERY_WIDTH(DEFINE)

#define ENTRY(W, name, statement) {#name, W, apply_##name##_x##W},
const lanes_operation lanes_operations[] = {EVERY_WIDTH(ENTRY){NULL, 0, NULL}};

#if LEAP_NATIVE_LANES == 8
#define WIDEST(name) leap_##name##_x8
enum { LAST = 7 };
#else
#define WIDEST(name) leap_##name##_x4
enum { LAST = 3 };
#endif
#define TEN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define COMPARE(k)                                                                     \
    const WIDEST(mask) mask##k = WIDEST(less)(WIDEST(load)(a + (k)), WIDEST(load)(b)); \
    const bool second##k = WIDEST(lane)(mask##k, 1);
#define COUNT_IF(is_set) \
    if (is_set) {        \
        call();          \
        count++;         \
    }
#define COUNT_LANES(k) COUNT_IF(second##k) COUNT_IF(WIDEST(lane)(mask##k, LAST))

int lanes_count_spilled(const double *a, const double *b, void (*call)(void))
{
    int count = 0;
    TEN(COMPARE)
    TEN(COUNT_LANES)
    return count;
}
