// The functions that kernels/simd/simd.h computes, each with its derivatives. Derivatives call
// `primitive` directly, so that no definition reaches itself (sin, cos, sin, ...).

// x with no derivative, for a value that cancels from the result, such as a scale.
real without_partials(real x) {
  return with_partials(x);
}

real exp(real x) {
  real f = primitive("exp", x);
  return with_partials(f, x, f);
}

real expm1(real x) {
  return with_partials(primitive("expm1", x), x, primitive("exp", x));
}

real log(real x) {
  return with_unbounded_partials(primitive("log", x), x, 1 / x);
}

// The `unchecked_` functions are for callers that already know the argument to be in range.
real unchecked_log1p(real x) {
  return with_unbounded_partials(primitive("log1p", x), x, 1 / (1 + x));
}

// As in Stan, the infinite slope at 0 is taken as 0.
real sqrt(real x) {
  real f = primitive("sqrt", x);
  return with_partials(f, x, f == 0 ? 0.0 : 0.5 / f);
}

real cbrt(real x) {
  real f = primitive("cbrt", x);
  return with_partials(f, x, 1 / (3 * f * f));
}

// The common exponents need no call. They share the partial in y, which may be a parameter that
// happens to equal one of them.
real pow(real x, real y) {
  real f = y == 2 ? x * x
           : y == 1 ? x
           : y == 3 ? x * x * x
           : y == 0.5 ? primitive("sqrt", x)
           : y == -1 ? 1 / x
           : y == -2 ? 1 / (x * x)
           : primitive("pow", x, y);
  real dx = y == 2 ? 2 * x : y == 1 ? 1.0 : y == 3 ? 3 * x * x : x == 0 ? 0.0 : y * f / x;
  return with_partials(f, x, dx, y, x == 0 ? 0.0 : f * primitive("log", x));
}

real hypot(real x, real y) {
  real f = primitive("hypot", x, y);
  return with_partials(f, x, x / f, y, y / f);
}

real abs(real x) {
  return with_partials(primitive("abs", x), x, x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0);
}

real fmin(real x, real y) {
  real f = primitive("fmin", x, y);
  return with_partials(f, x, f == x ? 1.0 : 0.0, y, f == x ? 0.0 : 1.0);
}

real fmax(real x, real y) {
  real f = primitive("fmax", x, y);
  return with_partials(f, x, f == x ? 1.0 : 0.0, y, f == x ? 0.0 : 1.0);
}

real fmod(real x, real y) {
  return with_partials(primitive("fmod", x, y), x, 1.0, y, -primitive("trunc", x / y));
}

real floor(real x) {
  return primitive("floor", x);
}

real ceil(real x) {
  return primitive("ceil", x);
}

real trunc(real x) {
  return primitive("trunc", x);
}

real round(real x) {
  return primitive("round", x);
}

real sin(real x) {
  return with_partials(primitive("sin", x), x, primitive("cos", x));
}

real cos(real x) {
  return with_partials(primitive("cos", x), x, -primitive("sin", x));
}

real tan(real x) {
  real f = primitive("tan", x);
  return with_partials(f, x, 1 + f * f);
}

real asin(real x) {
  return with_partials(primitive("asin", x), x, 1 / primitive("sqrt", (1 - x) * (1 + x)));
}

real acos(real x) {
  return with_partials(primitive("acos", x), x, -1 / primitive("sqrt", (1 - x) * (1 + x)));
}

real atan(real x) {
  return with_partials(primitive("atan", x), x, 1 / (1 + x * x));
}

real atan2(real y, real x) {
  real r = 1 / (x * x + y * y);
  return with_partials(primitive("atan2", y, x), y, x * r, x, -y * r);
}

real sinh(real x) {
  return with_partials(primitive("sinh", x), x, primitive("cosh", x));
}

real cosh(real x) {
  return with_partials(primitive("cosh", x), x, primitive("sinh", x));
}

real tanh(real x) {
  real f = primitive("tanh", x);
  return with_partials(f, x, (1 - f) * (1 + f));
}

real asinh(real x) {
  return with_partials(primitive("asinh", x), x, 1 / primitive("sqrt", 1 + x * x));
}

real acosh(real x) {
  check_domain(x, 1, positive_infinity());
  return with_partials(primitive("acosh", x), x, 1 / primitive("sqrt", (x - 1) * (x + 1)));
}

real atanh(real x) {
  check_domain(x, -1, 1);
  return with_partials(primitive("atanh", x), x, 1 / ((1 - x) * (1 + x)));
}

real erf(real x) {
  return with_partials(primitive("erf", x), x, two_over_sqrt_pi() * primitive("exp", -x * x));
}

real erfc(real x) {
  return with_partials(primitive("erfc", x), x, -two_over_sqrt_pi() * primitive("exp", -x * x));
}

real inv_Phi(real p) {
  check_probability("the probability", p);
  real f = primitive("inv_Phi", p);
  return with_unbounded_partials(f, p, primitive("exp", 0.5 * f * f + log_sqrt_two_pi()));
}

real tgamma(real x) {
  real f = primitive("tgamma", x);
  return with_partials(f, x, f * primitive("digamma", x));
}

real lgamma(real x) {
  return with_partials(primitive("lgamma", x), x, primitive("digamma", x));
}

real digamma(real x) {
  return with_partials(primitive("digamma", x), x, primitive("trigamma", x));
}

real trigamma(real x) {
  return with_partials(primitive("trigamma", x), x, tetragamma(x));
}

// digamma(x + d) - digamma(x), as a value only. The slow form is for where the two nearly cancel.
real digamma_difference(real x, real d) {
  real plain = primitive("digamma", x + d) - primitive("digamma", x);
  return d >= 0 && d < 1e-3 * x ? primitive("digamma_difference", x, d) : plain;
}

// lgamma(x + d) - lgamma(x) for d >= 0, lane by lane, but accurate however small d is.
real precise_lgamma_difference(real x, real d) {
  return with_partials(primitive("lgamma_difference", x, d),
                       x, digamma_difference(x, d), d, primitive("digamma", x + d));
}

real unchecked_lbeta(real a, real b) {
  return with_partials(primitive("lbeta", a, b),
                       a, -digamma_difference(a, b), b, -digamma_difference(b, a));
}

// The logarithms of the regularised incomplete gamma and beta functions. At the ends of x's range
// they are constant in the shapes, and their slope in x is taken as 0.

// The derivative by x, from that by log(x).
real from_log_slope(real slope, real x) {
  return x > 0 ? slope / x : 0.0;
}

real log_gamma_p(real a, real x) {
  return with_partials(primitive("log_gamma_p", a, x), a, primitive("log_gamma_p_da", a, x),
                       x, from_log_slope(primitive("log_gamma_p_dlog", a, x), x));
}

real log_gamma_q(real a, real x) {
  return with_partials(primitive("log_gamma_q", a, x), a, primitive("log_gamma_q_da", a, x),
                       x, from_log_slope(primitive("log_gamma_q_dlog", a, x), x));
}

// log(I(p / (p + q); a, b)). Its complement is log_beta_tail(b, a, q, p), which rounds nothing
// away.
real log_beta_tail(real a, real b, real p, real q) {
  real odds = abs(p / q);  // q may be -0
  real slope = primitive("log_beta_tail_dlog", a, b, odds);
  return with_partials(primitive("log_beta_tail", a, b, odds),
                       a, primitive("log_beta_tail_da", a, b, odds),
                       b, primitive("log_beta_tail_db", a, b, odds),
                       p, from_log_slope(slope, p), q, -from_log_slope(slope, q));
}

real log_inc_beta(real a, real b, real x) {
  return log_beta_tail(a, b, x, 1 - x);
}
