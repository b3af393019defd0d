// Continuous distributions on an interval.

void check_beta(real alpha, real beta) {
  check_positive_finite("the first shape", alpha);
  check_positive_finite("the second shape", beta);
}

real beta_lpdf(real y, real alpha, real beta) {
  check_probability("the variate", y);
  check_beta(alpha, beta);
  return lmultiply(alpha - 1, y) + lmultiply1m(beta - 1, y) - unchecked_lbeta(alpha, beta);
}

real beta_cdf(real y, real alpha, real beta) {
  return exp(beta_lcdf(y | alpha, beta));
}

real beta_lcdf(real y, real alpha, real beta) {
  check_probability("the variate", y);
  check_beta(alpha, beta);
  return log_inc_beta(alpha, beta, y);
}

real beta_lccdf(real y, real alpha, real beta) {
  check_probability("the variate", y);
  check_beta(alpha, beta);
  return log_beta_tail(beta, alpha, 1 - y, y);
}

real beta_rng(real alpha, real beta) {
  check_beta(alpha, beta);
  real first = log_std_gamma_rng(alpha);
  return inv_logit(first - log_std_gamma_rng(beta));
}

// The log probability that a draw from beta(a, b) exceeds one from beta(c, d). With
// h = B(a + c, b + d) / (B(a, b) B(c, d)), adding 1 to b takes h / b from that probability, and
// adding 1 to c takes h / c, so it is the sum of what any path of such steps takes. Raising the
// smaller of the two makes the terms, which are all positive, fall fastest.
real log_beta_exceeds_series(real a, real first_b, real first_c, real d) {
  real b = first_b;
  real c = first_c;
  real h = 1;
  real total = 0;
  int converged = 0;
  // Loops of a fixed length let the chains run together. A GPU runs all of a loop despite `break`,
  // so the terms come in inner loops, which the outer one can skip.
  for (batch in 1:1000) {
    if (converged) break;
    for (term in 1:1000) {
      if (converged) break;
      int raise_b = b < c;
      real raised = raise_b ? b : c;
      total += h / raised;
      h *= (a + raised) / (a + b + c + d) * (1 + d / raised);
      b += raise_b;
      c += !raise_b;
      converged = !(h > 1e-18 * total * fmin(b, c) || b * c < a * d);
    }
  }
  if (!converged) reject("the arguments are too large for the series to converge");
  return log(total) + unchecked_lbeta(a + first_c, first_b + d) - unchecked_lbeta(a, first_b)
         - unchecked_lbeta(first_c, d);
}

// Sums the smaller of the probability and its complement. The means tell which that is, unless a
// shape is tiny.
real log_beta_exceeds(real a, real b, real c, real d) {
  int direct = b * c >= a * d;
  real f = 0;
  for (attempt in 1:2) {
    if (f > -0.1) {
      if (attempt == 2) direct = !direct;
      f = log_beta_exceeds_series(direct ? a : b, direct ? b : a, direct ? c : d, direct ? d : c);
    }
  }
  return direct ? f : log1m_exp(f);
}

void check_beta_proportion(real mu, real kappa) {
  require(mu > 0 && mu < 1, "the mean", mu, "strictly between 0 and 1");
  check_positive_finite("the precision", kappa);
}

real beta_proportion_lpdf(real y, real mu, real kappa) {
  check_beta_proportion(mu, kappa);
  return beta_lpdf(y | mu * kappa, (1 - mu) * kappa);
}

real beta_proportion_lcdf(real y, real mu, real kappa) {
  check_beta_proportion(mu, kappa);
  return beta_lcdf(y | mu * kappa, (1 - mu) * kappa);
}

real beta_proportion_lccdf(real y, real mu, real kappa) {
  check_beta_proportion(mu, kappa);
  return beta_lccdf(y | mu * kappa, (1 - mu) * kappa);
}

real beta_proportion_rng(real mu, real kappa) {
  check_beta_proportion(mu, kappa);
  return beta_rng(mu * kappa, (1 - mu) * kappa);
}

void check_uniform(real alpha, real beta) {
  check_finite("the lower bound", alpha);
  check_finite("the upper bound", beta);
  check_greater("the upper bound", beta, alpha);
}

real uniform_lpdf(real y, real alpha, real beta) {
  check_not_nan("the variate", y);
  check_uniform(alpha, beta);
  return (y < alpha || y > beta ? negative_infinity() : 0.0) - log(beta - alpha);
}

// The share of an interval on one side of a point, which may lie outside it.
real uniform_log_share(real part, real rest) {
  if (part <= 0) return negative_infinity();
  if (rest < 0) return 0;
  return log_share(part, rest);
}

real uniform_cdf(real y, real alpha, real beta) {
  return exp(uniform_lcdf(y | alpha, beta));
}

real uniform_lcdf(real y, real alpha, real beta) {
  check_not_nan("the variate", y);
  check_uniform(alpha, beta);
  return uniform_log_share(y - alpha, beta - y);
}

real uniform_lccdf(real y, real alpha, real beta) {
  check_not_nan("the variate", y);
  check_uniform(alpha, beta);
  return uniform_log_share(beta - y, y - alpha);
}

real uniform_rng(real alpha, real beta) {
  check_uniform(alpha, beta);
  return alpha + (beta - alpha) * random_uniform();
}
