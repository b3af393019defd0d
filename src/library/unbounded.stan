// Distributions on the whole real line, other than the normal's family. A symmetric one has a
// function for the log of its standard distribution function, which at -z gives the complement.

void check_unbounded(real y, real mu, real sigma) {
  check_not_nan("the variate", y);
  check_location_scale(mu, sigma);
}

void check_student_t(real y, real nu, real mu, real sigma) {
  check_positive_finite("the number of degrees of freedom", nu);
  check_unbounded(y, mu, sigma);
}

real student_t_kernel(real z, real nu) {
  return -0.5 * (nu + 1) * unchecked_log1p(square(z) * inv(nu));
}

real student_t_log_normaliser(real nu) {
  return unchecked_lbeta(0.5 * nu, 0.5) + 0.5 * log(nu);
}

real student_t_lpdf(real y, real nu, real mu, real sigma) {
  check_student_t(y, nu, mu, sigma);
  return student_t_kernel((y - mu) * inv(sigma), nu) - student_t_log_normaliser(nu) - log(sigma);
}

// The mass beyond |z| is I(nu / (nu + z^2); nu / 2, 1 / 2) / 2. At 0, where z^2 has no slope, the
// distribution function is replaced by its tangent.
real student_t_log_cdf(real z, real nu) {
  if (is_inf(z)) return z < 0 ? z : 0.0;
  if (abs(z) < 1e-100) return 2 * z * exp(-student_t_log_normaliser(nu)) - log2();
  real log_beyond = log_beta_tail(0.5 * nu, 0.5, nu, square(z)) - log2();
  return z < 0 ? log_beyond : log1m_exp(log_beyond);
}

real student_t_cdf(real y, real nu, real mu, real sigma) {
  return exp(student_t_lcdf(y | nu, mu, sigma));
}

real student_t_lcdf(real y, real nu, real mu, real sigma) {
  check_student_t(y, nu, mu, sigma);
  return student_t_log_cdf(standardize(y, mu, sigma), nu);
}

real student_t_lccdf(real y, real nu, real mu, real sigma) {
  check_student_t(y, nu, mu, sigma);
  return student_t_log_cdf(-standardize(y, mu, sigma), nu);
}

real student_t_rng(real nu, real mu, real sigma) {
  check_location_scale(mu, sigma);
  real spread = sqrt(nu / chi_square_rng(nu));
  return mu + sigma * spread * std_normal_rng();
}

real cauchy_lpdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return -unchecked_log1p(square((y - mu) * inv(sigma))) - log(sigma) - log_pi();
}

real cauchy_log_cdf(real z) {
  real beyond = atan2(1, abs(z)) / pi();
  real p = z < 0 ? beyond : 1 - beyond;
  return with_partials(z < 0 ? log(beyond) : unchecked_log1p(-beyond),
                       z, p == 0 ? 0.0 : 1 / (pi() * (1 + z * z) * p));
}

real cauchy_cdf(real y, real mu, real sigma) {
  return exp(cauchy_lcdf(y | mu, sigma));
}

real cauchy_lcdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return cauchy_log_cdf(standardize(y, mu, sigma));
}

real cauchy_lccdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return cauchy_log_cdf(-standardize(y, mu, sigma));
}

real cauchy_rng(real mu, real sigma) {
  check_location_scale(mu, sigma);
  return mu + sigma * tan(pi() * (random_uniform() - 0.5));
}

// log(inv_logit(z) (1 - inv_logit(z)))
real logistic_kernel(real z) {
  real t = exp(-abs(z));
  real slope = (1 - t) / (1 + t);
  return with_partials(-abs(z) - 2 * unchecked_log1p(t), z, z < 0 ? slope : -slope);
}

real logistic_lpdf(real y, real mu, real sigma) {
  check_finite("the variate", y);
  check_location_scale(mu, sigma);
  return logistic_kernel((y - mu) * inv(sigma)) - log(sigma);
}

real logistic_cdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return inv_logit(standardize(y, mu, sigma));
}

real logistic_lcdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return log_inv_logit(standardize(y, mu, sigma));
}

real logistic_lccdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return log1m_inv_logit(standardize(y, mu, sigma));
}

real logistic_rng(real mu, real sigma) {
  check_location_scale(mu, sigma);
  return mu + sigma * logit(random_uniform());
}

real double_exponential_lpdf(real y, real mu, real sigma) {
  check_finite("the variate", y);
  check_location_scale(mu, sigma);
  return -abs(y - mu) * inv(sigma) - log(sigma) - log2();
}

real double_exponential_log_cdf(real z) {
  real beyond = 0.5 * exp(-abs(z));
  return with_partials(z < 0 ? z - log2() : unchecked_log1p(-beyond),
                       z, z < 0 ? 1.0 : beyond / (1 - beyond));
}

real double_exponential_cdf(real y, real mu, real sigma) {
  return exp(double_exponential_lcdf(y | mu, sigma));
}

real double_exponential_lcdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return double_exponential_log_cdf(standardize(y, mu, sigma));
}

real double_exponential_lccdf(real y, real mu, real sigma) {
  check_unbounded(y, mu, sigma);
  return double_exponential_log_cdf(-standardize(y, mu, sigma));
}

real double_exponential_log_mass(real low, real high, real mu, real sigma) {
  return skew_double_exponential_log_mass(low, high, mu, sigma, 0.5);
}

real double_exponential_rng(real mu, real sigma) {
  check_location_scale(mu, sigma);
  real u = random_uniform();
  return mu + sigma * (u < 0.5 ? log(2 * u) : -log(2 * (1 - u)));
}

// log(1 - exp(-exp(x))), which is x itself once exp(x) is below the rounding error.
real log_inv_cloglog(real x) {
  real t = exp(x);
  real f = x < -40 ? x : log1m_exp(-t);
  return with_partials(f, x, x < -40 ? 1.0 : x > 40 ? 0.0 : t / expm1(t));
}

real gumbel_lpdf(real y, real mu, real beta) {
  check_normal(y, mu, beta);
  real z = (y - mu) * inv(beta);
  return (is_finite(z) ? -z : negative_infinity()) + negative_exp(-z) - log(beta);
}

real gumbel_cdf(real y, real mu, real beta) {
  return exp(gumbel_lcdf(y | mu, beta));
}

real gumbel_lcdf(real y, real mu, real beta) {
  check_normal(y, mu, beta);
  return negative_exp(-standardize(y, mu, beta));
}

real gumbel_lccdf(real y, real mu, real beta) {
  check_normal(y, mu, beta);
  return log_inv_cloglog(-standardize(y, mu, beta));
}

real gumbel_rng(real mu, real beta) {
  check_location_scale(mu, beta);
  return mu - beta * log(std_exponential_rng());
}

void check_skew_double_exponential(real y, real mu, real sigma, real tau) {
  check_unbounded(y, mu, sigma);
  check_probability("the skewness", tau);
}

real skew_double_exponential_lpdf(real y, real mu, real sigma, real tau) {
  check_skew_double_exponential(y, mu, sigma, tau);
  real z = (y - mu) * inv(sigma);
  return -2 * z * (z < 0 ? tau - 1 : tau) + log(tau) + unchecked_log1p(-tau) - log(sigma) + log2();
}

// `below` and `above` are the masses on the two sides of 0.
real skew_double_exponential_log_cdf(real z, real below, real above) {
  if (z < 0) return log_share(below, above) + 2 * scale_variate(z, above);
  real decay = -2 * scale_variate(z, below);
  return log_share(below - above * expm1(decay), above * exp(decay));
}

real skew_double_exponential_cdf(real y, real mu, real sigma, real tau) {
  return exp(skew_double_exponential_lcdf(y | mu, sigma, tau));
}

real skew_double_exponential_lcdf(real y, real mu, real sigma, real tau) {
  check_skew_double_exponential(y, mu, sigma, tau);
  return skew_double_exponential_log_cdf(standardize(y, mu, sigma), tau, 1 - tau);
}

real skew_double_exponential_lccdf(real y, real mu, real sigma, real tau) {
  check_skew_double_exponential(y, mu, sigma, tau);
  return skew_double_exponential_log_cdf(-standardize(y, mu, sigma), 1 - tau, tau);
}

// The log of an exponential distribution's mass over a stretch of this width from `start` on.
real log_exponential_stretch(real start, real width, real rate) {
  return log1m_exp(-scale_variate(width, rate)) - start * rate;
}

// For truncation, whose quadrature would miss the corner at mu.
real skew_double_exponential_log_mass(real low, real high, real mu, real sigma, real tau) {
  check_skew_double_exponential(high, mu, sigma, tau);
  check_not_nan("the variate", low);
  real r = 2 * inv(sigma);
  real below = negative_infinity();
  real above = negative_infinity();
  if (low < mu) {
    below = log_exponential_stretch(fmax(mu - high, 0), fmin(high, mu) - low, (1 - tau) * r);
  }
  if (high > mu) above = log_exponential_stretch(fmax(low - mu, 0), high - fmax(low, mu), tau * r);
  return log_sum_exp(log(tau) + below, unchecked_log1p(-tau) + above);
}

real skew_double_exponential_rng(real mu, real sigma, real tau) {
  check_skew_double_exponential(0, mu, sigma, tau);
  real u = random_uniform();
  return mu + 0.5 * sigma * (u < tau ? log(u / tau) / (1 - tau) : -log((1 - u) / (1 - tau)) / tau);
}
