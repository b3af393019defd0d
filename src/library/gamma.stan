// The gamma distribution, its inverse and their special cases.

void check_exponential(real y, real beta) {
  check_nonnegative("the variate", y);
  check_positive_finite("the rate", beta);
}

real exponential_lpdf(real y, real beta) {
  check_exponential(y, beta);
  return log(beta) - beta * y;
}

real exponential_cdf(real y, real beta) {
  return -expm1(exponential_lccdf(y | beta));
}

real exponential_lcdf(real y, real beta) {
  real log_survival = exponential_lccdf(y | beta);
  if (y == 0) return negative_infinity();
  return log1m_exp(log_survival);
}

real exponential_lccdf(real y, real beta) {
  check_exponential(y, beta);
  return -scale_variate(y, beta);
}

real std_exponential_rng() {
  return -log(random_uniform());
}

real exponential_rng(real beta) {
  check_positive_finite("the rate", beta);
  return std_exponential_rng() / beta;
}

// y times a factor, for a distribution function, which is flat at an infinite y.
real scale_variate(real y, real factor) {
  return with_partials(y * factor, y, factor, factor, is_finite(y) ? y : 0.0);
}

void check_gamma(real alpha, real beta) {
  check_positive_finite("the shape", alpha);
  check_positive_finite("the rate", beta);
}

real gamma_lpdf(real y, real alpha, real beta) {
  check_positive_finite("the variate", y);
  check_gamma(alpha, beta);
  return alpha * log(beta) - lgamma(alpha) + (alpha - 1) * log(y) - beta * y;
}

real gamma_cdf(real y, real alpha, real beta) {
  return exp(gamma_lcdf(y | alpha, beta));
}

real gamma_lcdf(real y, real alpha, real beta) {
  check_nonnegative("the variate", y);
  check_gamma(alpha, beta);
  return log_gamma_p(alpha, scale_variate(y, beta));
}

real gamma_lccdf(real y, real alpha, real beta) {
  check_nonnegative("the variate", y);
  check_gamma(alpha, beta);
  return log_gamma_q(alpha, scale_variate(y, beta));
}

// The log of a draw with rate 1, by Marsaglia and Tsang's method (2000). A shape below 1 is raised
// by 1 and the draw scaled by u^(1 / alpha), which would underflow but for the logarithm.
real log_std_gamma_rng(real alpha) {
  real d = (alpha < 1 ? alpha + 1 : alpha) - 1.0 / 3;
  real log_v = 0;
  int accepted = 0;
  while (!accepted) {
    real z = std_normal_rng();
    real w = z / sqrt(9 * d);
    if (w > -1) {
      log_v = 3 * unchecked_log1p(w);
      accepted = log(random_uniform()) < 0.5 * z * z + d * (log_v - expm1(log_v));
    }
  }
  real boost = log(random_uniform()) / alpha;
  return log(d) + log_v + (alpha < 1 ? boost : 0.0);
}

real gamma_rng(real alpha, real beta) {
  check_gamma(alpha, beta);
  return exp(log_std_gamma_rng(alpha)) / beta;
}

real inv_gamma_lpdf(real y, real alpha, real beta) {
  check_not_nan("the variate", y);
  check_shape_scale(alpha, beta);
  if (y <= 0) return negative_infinity();
  return alpha * log(beta) - lgamma(alpha) - (alpha + 1) * log(y) - beta * inv(y);
}

real inv_gamma_cdf(real y, real alpha, real beta) {
  return exp(inv_gamma_lcdf(y | alpha, beta));
}

real inv_gamma_lcdf(real y, real alpha, real beta) {
  check_nonnegative("the variate", y);
  check_shape_scale(alpha, beta);
  if (y == 0) return negative_infinity();
  return log_gamma_q(alpha, beta / y);
}

real inv_gamma_lccdf(real y, real alpha, real beta) {
  check_nonnegative("the variate", y);
  check_shape_scale(alpha, beta);
  if (y == 0) return 0;
  return log_gamma_p(alpha, beta / y);
}

real inv_gamma_rng(real alpha, real beta) {
  check_shape_scale(alpha, beta);
  return beta * exp(-log_std_gamma_rng(alpha));
}

// The gamma shape of a chi-square distribution.
real half_degrees(real nu) {
  check_positive_finite("the number of degrees of freedom", nu);
  return 0.5 * nu;
}

real chi_square_lpdf(real y, real nu) {
  check_nonnegative("the variate", y);
  real alpha = half_degrees(nu);
  return lmultiply(alpha - 1, is_finite(y) ? y : 1.0) - 0.5 * y - alpha * log2() - lgamma(alpha);
}

real chi_square_cdf(real y, real nu) {
  return gamma_cdf(y | half_degrees(nu), 0.5);
}

real chi_square_lcdf(real y, real nu) {
  return gamma_lcdf(y | half_degrees(nu), 0.5);
}

real chi_square_lccdf(real y, real nu) {
  return gamma_lccdf(y | half_degrees(nu), 0.5);
}

real chi_square_rng(real nu) {
  return gamma_rng(half_degrees(nu), 0.5);
}

real inv_chi_square_lpdf(real y, real nu) {
  return inv_gamma_lpdf(y | half_degrees(nu), 0.5);
}

real inv_chi_square_cdf(real y, real nu) {
  return inv_gamma_cdf(y | half_degrees(nu), 0.5);
}

real inv_chi_square_lcdf(real y, real nu) {
  return inv_gamma_lcdf(y | half_degrees(nu), 0.5);
}

real inv_chi_square_lccdf(real y, real nu) {
  return inv_gamma_lccdf(y | half_degrees(nu), 0.5);
}

real inv_chi_square_rng(real nu) {
  return inv_gamma_rng(half_degrees(nu), 0.5);
}

// The inverse gamma scale of a scaled inverse chi-square distribution.
real half_sum_of_squares(real nu, real s) {
  check_positive_finite("the scale", s);
  return half_degrees(nu) * square(s);
}

real scaled_inv_chi_square_lpdf(real y, real nu, real s) {
  return inv_gamma_lpdf(y | half_degrees(nu), half_sum_of_squares(nu, s));
}

real scaled_inv_chi_square_cdf(real y, real nu, real s) {
  return inv_gamma_cdf(y | half_degrees(nu), half_sum_of_squares(nu, s));
}

real scaled_inv_chi_square_lcdf(real y, real nu, real s) {
  return inv_gamma_lcdf(y | half_degrees(nu), half_sum_of_squares(nu, s));
}

real scaled_inv_chi_square_lccdf(real y, real nu, real s) {
  return inv_gamma_lccdf(y | half_degrees(nu), half_sum_of_squares(nu, s));
}

real scaled_inv_chi_square_rng(real nu, real s) {
  return inv_gamma_rng(half_degrees(nu), half_sum_of_squares(nu, s));
}
