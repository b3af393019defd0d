/* Template for simd.h: the functions that are the same for every width, 1 included. */

#if LEAP_W == 1
#define LANE(x, i) (x)
#else
#define LANE(x, i) (x)[i]
#endif

/* As in C, a NaN loses to a number. */
LEAP_INLINE REAL V(fmin)(REAL a, REAL b)
{
    return V(select)(V(equal)(a, a), V(at_most)(a, b), b);
}

LEAP_INLINE REAL V(fmax)(REAL a, REAL b)
{
    return V(select)(V(equal)(a, a), V(at_least)(a, b), b);
}

/* Halves go away from zero. Adding a whole 1/2 would take the double below 1/2 up to 1. */
LEAP_INLINE REAL V(round)(REAL x)
{
    return V(trunc)(x + V(copysign)(V(splat)(0.5 - 0x1p-54), x));
}

/* exp(x^2) for x in [0, 27]. The square of `high`, which has at most 26 bits, is exact. */
LEAP_OUTLINE REAL V(exp_square)(REAL x)
{
    REAL high = (x + 0x1.8p31) - 0x1.8p31;
    REAL rest = (x - high) * (x + high);
    REAL most = V(exp)(high * high);
    return most * (1.0 + (rest + rest * rest * (0.5 + rest * (1.0 / 6))));
}

/* exp(x^2) erfc(x). Only negative arguments need an exponential, and the one branch saves its
 * cost for the many callers that have none. */
LEAP_INLINE REAL V(erfcx)(REAL x)
{
    REAL a = V(abs)(x);
    MASK far = V(less)(V(splat)(0x1p30), a);
    REAL result = V(select)(far, V(splat)(LEAP_INV_SQRT_PI), LEAP_ERFCX_NUMERATOR(a)) /
                  V(select)(far, a, LEAP_ERFCX_DENOMINATOR(a));
    MASK negative = V(less)(x, V(splat)(0.0));
    if (!V(any)(negative))
        return result;
    REAL growth = V(exp_square)(V(at_most)(a, V(splat)(27.0)));
    return V(select)(negative, 2.0 * growth - result, result);
}

LEAP_INLINE REAL V(tanh)(REAL x)
{
    REAL t = V(expm1)(2.0 * V(at_most)(V(abs)(x), V(splat)(20.0)));
    return V(copysign)(t / (t + 2.0), x);
}

/* Below 8, a rational function times the zeros at 1 and 2; below 1, through lgamma(1 + x).
 * From 8 on, Stirling's series. */
LEAP_OUTLINE REAL V(lgamma)(REAL x)
{
    MASK small = V(less)(x, V(splat)(1.0));
    REAL log_x = V(log)(x);
    REAL t = V(select)(small, x, x - 1.0);
    REAL near = t * (t - 1.0) * (LEAP_LGAMMA_NUMERATOR(t) / LEAP_LGAMMA_DENOMINATOR(t));
    near = V(select)(small, near - log_x, near);
    REAL inverse = 1.0 / x;
    REAL z = inverse * inverse;
    REAL rest = (LEAP_LOG_SQRT_2_PI - 0.5) + inverse * LEAP_LGAMMA_REST_FIT(z);
    REAL result = V(select)(V(less)(x, V(splat)(8.0)), near, (x - 0.5) * (log_x - 1.0) + rest);
    MASK negative = V(less)(x, V(splat)(0.0));
    for (int i = 0; V(any)(negative) && i < LEAP_W; i++)
        if (V(lane)(negative, i))
            LANE(result, i) = leap_lgamma(LANE(x, i));
    return result;
}

/* The same three ranges as lgamma, then digamma(x) = digamma(1 - x) - pi / tan(pi x). NaN at the
 * poles. */
LEAP_OUTLINE REAL V(digamma)(REAL x)
{
    MASK reflected = V(less_equal)(x, V(splat)(0.0));
    REAL y = V(select)(reflected, 1.0 - x, x);
    MASK small = V(less)(y, V(splat)(1.0));
    REAL inverse = 1.0 / y;
    REAL t = V(select)(small, y, y - 1.0);
    REAL near = ((t - LEAP_DIGAMMA_ZERO_HIGH) - LEAP_DIGAMMA_ZERO_LOW) *
                (LEAP_DIGAMMA_NUMERATOR(t) / LEAP_DIGAMMA_DENOMINATOR(t));
    near = V(select)(small, near - inverse, near);
    REAL z = inverse * inverse;
    REAL far = V(log)(y) - (0.5 * inverse + z * LEAP_DIGAMMA_REST_FIT(z));
    REAL result = V(select)(V(less)(y, V(splat)(8.0)), near, far);
    for (int i = 0; V(any)(reflected) && i < LEAP_W; i++)
        if (V(lane)(reflected, i))
            LANE(result, i) -= leap_pi_cot_pi(LANE(x, i));
    return result;
}

/* The rest go lane by lane. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a parameter list */
#define BY_LANE(name, parameters, call)  \
    LEAP_OUTLINE REAL V(name) parameters \
    {                                    \
        for (int i = 0; i < LEAP_W; i++) \
            LANE(a, i) = (call);         \
        return a;                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define UNARY(name, f) BY_LANE(name, (REAL a), f(LANE(a, i)))
#define BINARY(name, f) BY_LANE(name, (REAL a, REAL b), f(LANE(a, i), LANE(b, i)))
#define GAMMA_TAIL(name, upper, part) \
    BY_LANE(name, (REAL a, REAL x), leap_gamma_tail(LANE(a, i), LANE(x, i), upper).part)
#define BETA_TAIL(name, da, db, part)          \
    BY_LANE(name, (REAL a, REAL b, REAL odds), \
            leap_beta_tail(LANE(a, i), LANE(b, i), LANE(odds, i), da, db).part)

UNARY(sin, sin)
UNARY(cos, cos)
UNARY(tan, tan)
UNARY(asin, asin)
UNARY(acos, acos)
UNARY(atan, atan)
UNARY(sinh, sinh)
UNARY(cosh, cosh)
UNARY(asinh, asinh)
UNARY(acosh, acosh)
UNARY(atanh, atanh)
UNARY(erf, erf)
UNARY(erfc, erfc)
UNARY(cbrt, cbrt)
UNARY(tgamma, tgamma)
UNARY(trigamma, leap_trigamma)
UNARY(inv_Phi, leap_inv_Phi)
BINARY(exact_pow, pow)
BINARY(atan2, atan2)
BINARY(fmod, fmod)
BINARY(hypot, hypot)
BINARY(lbeta, leap_lbeta)
BINARY(lgamma_difference, leap_lgamma_difference)
BINARY(digamma_difference, leap_digamma_difference)
GAMMA_TAIL(log_gamma_p, false, value)
GAMMA_TAIL(log_gamma_p_da, false, by_shape)
GAMMA_TAIL(log_gamma_p_dlog, false, by_log)
GAMMA_TAIL(log_gamma_q, true, value)
GAMMA_TAIL(log_gamma_q_da, true, by_shape)
GAMMA_TAIL(log_gamma_q_dlog, true, by_log)
BETA_TAIL(log_beta_tail, 0.0, 0.0, value)
BETA_TAIL(log_beta_tail_da, 1.0, 0.0, by_shape)
BETA_TAIL(log_beta_tail_db, 0.0, 1.0, by_shape)
BETA_TAIL(log_beta_tail_dlog, 0.0, 0.0, by_log)

#if LEAP_W == 1
#define leap_pow_x1 leap_exact_pow_x1
#else
/* exp(y log x), within 2 + |y| / 8 ulp. The high parts of y and log x have 26 bits, so that their
 * product is exact, and a short series gives the exponential of the rest. */
LEAP_OUTLINE REAL V(pow)(REAL x, REAL y)
{
    REAL exponent;
    const REAL f = V(split)(x, &exponent) - 1.0;
    const REAL whole = exponent * LEAP_LOG_2_HIGH;
    const REAL small = exponent * LEAP_LOG_2_LOW - V(log_shortfall)(f);
    const REAL log_high = (whole + f + small + 0x1.8p36) - 0x1.8p36;
    const REAL y_high = (y + 0x1.8p32) - 0x1.8p32;
    const REAL most = y_high * log_high;
    const MASK is_usual =
        V(and)(V(less)(V(abs)(most), V(splat)(700.0)), V(less_equal)(V(abs)(y), V(splat)(32.0)));
    const REAL r = (y - y_high) * log_high + y * (((whole - log_high) + f) + small);
    const REAL growth = r + r * r * (0.5 + r * (1.0 / 6 + r * (1.0 / 24)));
    const REAL power = V(exp)(most), result = power + power * growth;
    return V(any)(V(not )(is_usual)) ? V(select)(is_usual, result, V(exact_pow)(x, y)) : result;
}
#endif

#undef LANE
#undef BY_LANE
#undef UNARY
#undef BINARY
#undef GAMMA_TAIL
#undef BETA_TAIL
