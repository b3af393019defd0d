// Functions defined as the root of an equation. Their derivatives come from that equation, and not
// from the iterations.

// The W with W e^W = x, on the branch above -1 if `side` is 1 and below it if `side` is -1.
real lambert_w(real x, int side) {
  // 1 / e takes two parts, as the root goes with the square root of x + 1 / e.
  real p = side * sqrt(2 * e() * fmax((x + 0.36787944117144233) - 1.2428753672788363e-17, 0));
  real rise = p * (1 - p * (1.0 / 3 - p * (11.0 / 72 - p * (43.0 / 540 - p * (769.0 / 17280
              - p * (221.0 / 8505 - p * 680863.0 / 43545600))))));
  if (abs(p) < 0.02) return with_partials(rise - 1, x, (rise - 1) / (x * rise));
  real rough = side > 0 ? unchecked_log1p(x) : log(-x);
  real w = x < -0.25 ? rise - 1
           : side > 0 ? rough * (1 - unchecked_log1p(rough) / (2 + rough))
           : rough - log(-rough);
  for (k in 1:3) {  // Halley's method on w + log(w / x) = 0
    real miss = (w < -100 ? log(-x) - log(-w) : log(x / w)) - w;
    w += w * miss / (1 + w - 0.5 * miss / (1 + w));
  }
  return with_partials(w, x, w / (1 + w) / x);
}

real lambert_w0(real x) {
  check_lower_bound("the argument", x, -0.36787944117144233);
  if (x == 0 || x == positive_infinity()) return with_partials(x, x, x == 0);
  return lambert_w(x, 1);
}

real lambert_wm1(real x) {
  check_lower_upper_bound("the argument", x, -0.36787944117144233, 0);
  if (x == 0) return negative_infinity();
  return lambert_w(x, -1);
}

real std_normal_log_qf(real log_p) {
  check_upper_bound("the log probability", log_p, 0);
  if (log_p == negative_infinity()) return negative_infinity();
  real z = log_p > -log2() ? -primitive("inv_Phi", 0 - expm1(log_p))
                           : primitive("inv_Phi", exp(fmax(log_p, -700)));
  if (log_p < -700) {
    // Each round gains a factor of z^2, and the first starts from a lower bound on |z|.
    for (k in 1:7) z = -sqrt2() * sqrt(log(0.5 * primitive("erfcx", -z / sqrt2())) - log_p);
  }
  real ratio = z < 0 ? 0.5 * primitive("erfcx", -z / sqrt2()) : exp(log_p + 0.5 * z * z);
  return with_partials(z, log_p, ratio / inv_sqrt_two_pi());
}

// log I(x; a, b) at x = inv_logit(t), even where x or 1 - x underflows.
real log_inc_beta_at_logit(real a, real b, real t) {
  if (t < -700) return a * t - log(a) - unchecked_lbeta(a, b);
  if (t > 700) return log1m_exp(-b * t - log(b) - unchecked_lbeta(a, b));
  return log_beta_tail(a, b, exp(t), 1);
}

// The logit of a beta quantile, for 0 < p <= 1/2. The logit has a log-concave density, so Newton's
// method on its log cdf converges from anywhere. Only the last step is differentiated.
real logit_beta_quantile(real a, real b, real p) {
  real t = log(a) - log(b);
  real slope = 1;
  for (k in 1:100) {
    real level = log_inc_beta_at_logit(a, b, t);
    slope = exp(a * log_inv_logit(t) + b * log1m_inv_logit(t) - unchecked_lbeta(a, b) - level);
    real miss = level - log(p);
    if (abs(miss) < 1e-12 * (1 + abs(level) + slope * (1 + abs(t)))) break;
    t -= miss / slope;
  }
  real root = without_partials(t);
  return root - (log_inc_beta_at_logit(a, b, root) - log(p)) / without_partials(slope);
}

real inv_inc_beta(real a, real b, real p) {
  check_positive_finite("the first shape", a);
  check_positive_finite("the second shape", b);
  check_probability("the probability", p);
  if (p == 0 || p == 1) return without_partials(p);
  int low = p <= 0.5;
  return inv_logit((2 * low - 1) * logit_beta_quantile(low ? a : b, low ? b : a, low ? p : 1 - p));
}
