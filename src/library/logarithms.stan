// Arithmetic on the log scale, and link functions. These run in SIMD lanes, so they select rather
// than branch, and take value and derivative from one exponential that cannot overflow.

real log1p(real x) {
  if (x < -1) reject("the argument is ", x, ", but must be at least -1");
  return unchecked_log1p(x);
}

real log1m(real x) {
  if (x > 1) reject("the argument is ", x, ", but must be at most 1");
  return unchecked_log1p(-x);
}

// a log(b), with 0 log(0) = 0.
real lmultiply(real a, real b) {
  real log_b = a == 0 && b == 0 ? 0.0 : log(b);
  return with_unbounded_partials(a * log_b, a, log_b, b, a == 0 ? 0.0 : a / b);
}

// a log(1 - b), with 0 log(0) = 0.
real lmultiply1m(real a, real b) {
  real log_rest = a == 0 && b == 1 ? 0.0 : unchecked_log1p(-b);
  return with_unbounded_partials(a * log_rest, a, log_rest, b, a == 0 ? 0.0 : a / (b - 1));
}

// A count times the log of a probability or a rate: 0 for a count of 0, and otherwise -inf if that
// log is not finite. A test of the count would keep rows with unlike counts from being collapsed,
// so an infinity gives way to a number whose double overflows.
real count_times_log(real n, real x) {
  return with_partials((2 * n) * (is_finite(x) ? 0.5 * x : -1.7e308), x, n);
}

real logit(real p) {
  return with_unbounded_partials(log(p / (1 - p)), p, 1 / (p * (1 - p)));
}

real inv_logit(real x) {
  real t = exp(-abs(x));
  real larger = 1 / (1 + t);
  real smaller = t * larger;
  return with_partials(x < 0 ? smaller : larger, x, smaller * larger);
}

real log1p_exp(real x) {
  real t = exp(-abs(x));
  return with_partials((x < 0 ? 0.0 : x) + unchecked_log1p(t), x, (x < 0 ? t : 1.0) / (1 + t));
}

real log_inv_logit(real x) {
  real t = exp(-abs(x));
  return with_partials((x < 0 ? x : 0.0) - unchecked_log1p(t), x, (x < 0 ? 1.0 : t) / (1 + t));
}

real log1m_inv_logit(real x) {
  return -log1p_exp(x);
}

// 1 - e^x comes from expm1, which keeps its digits near 0. Where it is close to 1 instead, the last
// term restores what rounding took from it.
real log1m_exp(real x) {
  real t = exp(x);
  real rest = 0 - expm1(x);  // not -0, whose reciprocal has the wrong sign
  real r = 1 / rest;
  return with_unbounded_partials(log(rest) + (x < -1 ? ((1 - rest) - t) * r : 0.0), x, -t * r);
}

real log_sum_exp(real a, real b) {
  real t = exp(a == b ? 0.0 : -abs(a - b));  // equal infinities have no difference
  real larger = 1 / (1 + t);
  real smaller = t * larger;
  return with_partials((a > b ? a : b) + unchecked_log1p(t),
                       a, a > b ? larger : smaller, b, a > b ? smaller : larger);
}

real log_diff_exp(real a, real b) {
  real gap = b == negative_infinity() ? b : b - a;
  real f = (a < positive_infinity() ? a : not_a_number()) + log1m_exp(gap);
  real r = 1 / (0 - expm1(gap));
  return with_unbounded_partials(f, a, r, b, -exp(gap) * r);
}

// log(inv_logit(a) - inv_logit(b))
real log_inv_logit_diff(real a, real b) {
  return log_inv_logit(a) + log1m_inv_logit(b) + log1m_exp(a == b ? 0.0 : b - a);
}

// A density as a multiple of the largest that has weight. One with no weight can be far larger, and
// is then capped, which also replaces the NaN between equal infinities.
real relative_density(real log_density, real log_largest) {
  real gap = log_density - log_largest;
  return exp(gap < 650 ? gap : 650.0);
}

// The weights multiply the densities, so theta needs no logarithm.
real log_mix(real theta, real a, real b) {
  check_probability("the mixing proportion", theta);
  check_not_nan("the first log density", a);
  check_not_nan("the second log density", b);
  int a_leads = a > b ? theta > 0 : theta == 1;
  real largest = a_leads ? a : b;
  real ratio = relative_density(a_leads ? b : a, largest);
  real density_a = a_leads ? 1.0 : ratio;
  real density_b = a_leads ? ratio : 1.0;
  real part_a = theta * density_a;
  real part_b = (1 - theta) * density_b;
  real total = part_a + part_b;
  real r = 1 / total;
  return with_partials(largest + log(total),
                       theta, (density_a - density_b) * r, a, part_a * r, b, part_b * r);
}

// log(part / (part + rest)), for a part and a rest of at least 0.
real log_share(real part, real rest) {
  real whole = part + rest;
  return with_partials(part < rest ? log(part / whole) : unchecked_log1p(-rest / whole),
                       part, part > 0 ? rest / whole / part : 0.0, rest, -1 / whole);
}

// -exp(x) as the log of a probability, which is flat once it has overflowed.
real negative_exp(real x) {
  real f = -exp(x);
  return with_partials(f, x, f > negative_infinity() ? f : 0.0);
}

real inv_cloglog(real x) {
  real t = exp(x);
  return with_partials(-expm1(-t), x, exp(x - t));
}
