// Distributions of lifetimes and sizes that have a distribution function in closed form.

// log(y / sigma) times a shape, for a distribution function, which is flat at an infinite y.
real log_power(real y, real sigma, real alpha) {
  return scale_variate(log(y) - log(sigma), alpha);
}

void check_shape_scale(real alpha, real sigma) {
  check_positive_finite("the shape", alpha);
  check_positive_finite("the scale", sigma);
}

real weibull_lpdf(real y, real alpha, real sigma) {
  check_finite("the variate", y);
  check_shape_scale(alpha, sigma);
  if (y < 0 || (y == 0 && alpha > 1)) return negative_infinity();
  if (y == 0) return alpha == 1 ? -log(sigma) : positive_infinity();
  real power = alpha * (log(y) - log(sigma));
  return log(alpha) - log(y) + power + negative_exp(power);
}

real weibull_cdf(real y, real alpha, real sigma) {
  return exp(weibull_lcdf(y | alpha, sigma));
}

real weibull_lcdf(real y, real alpha, real sigma) {
  check_nonnegative("the variate", y);
  check_shape_scale(alpha, sigma);
  if (y == 0) return negative_infinity();
  return log_inv_cloglog(log_power(y, sigma, alpha));
}

real weibull_lccdf(real y, real alpha, real sigma) {
  check_nonnegative("the variate", y);
  check_shape_scale(alpha, sigma);
  if (y == 0) return 0;
  return negative_exp(log_power(y, sigma, alpha));
}

real weibull_rng(real alpha, real sigma) {
  check_shape_scale(alpha, sigma);
  return sigma * pow(std_exponential_rng(), 1 / alpha);
}

void check_frechet(real y, real alpha, real sigma) {
  check_positive("the variate", y);
  check_shape_scale(alpha, sigma);
}

real frechet_lpdf(real y, real alpha, real sigma) {
  check_frechet(y, alpha, sigma);
  real power = alpha * (log(sigma) - log(y));
  return log(alpha) - log(y) + power + negative_exp(power);
}

real frechet_cdf(real y, real alpha, real sigma) {
  return exp(frechet_lcdf(y | alpha, sigma));
}

real frechet_lcdf(real y, real alpha, real sigma) {
  check_frechet(y, alpha, sigma);
  return negative_exp(-log_power(y, sigma, alpha));
}

real frechet_lccdf(real y, real alpha, real sigma) {
  check_frechet(y, alpha, sigma);
  return log_inv_cloglog(-log_power(y, sigma, alpha));
}

real frechet_rng(real alpha, real sigma) {
  check_shape_scale(alpha, sigma);
  return sigma * pow(std_exponential_rng(), -1 / alpha);
}

real rayleigh_lpdf(real y, real sigma) {
  check_positive("the variate", y);
  check_positive("the scale", sigma);
  return log(is_finite(y) ? y : 1.0) - 2 * log(sigma) + negative_half_square(y * inv(sigma));
}

real rayleigh_cdf(real y, real sigma) {
  return exp(rayleigh_lcdf(y | sigma));
}

real rayleigh_lcdf(real y, real sigma) {
  real log_survival = rayleigh_lccdf(y | sigma);
  if (y == 0) return negative_infinity();
  return log1m_exp(log_survival);
}

real rayleigh_lccdf(real y, real sigma) {
  check_nonnegative("the variate", y);
  check_positive("the scale", sigma);
  if (y == positive_infinity()) return negative_infinity();
  return negative_half_square(y * inv(sigma));
}

real rayleigh_rng(real sigma) {
  check_positive_finite("the scale", sigma);
  return sigma * sqrt(2 * std_exponential_rng());
}

real loglogistic_lpdf(real y, real alpha, real beta) {
  check_positive_finite("the variate", y);
  check_shape_scale(beta, alpha);
  return logistic_kernel(beta * (log(y) - log(alpha))) + log(beta) - log(y);
}

real loglogistic_cdf(real y, real alpha, real beta) {
  check_nonnegative("the variate", y);
  check_shape_scale(beta, alpha);
  if (y == 0) return 0;
  return inv_logit(log_power(y, alpha, beta));
}

real loglogistic_rng(real alpha, real beta) {
  check_shape_scale(beta, alpha);
  return alpha * exp(logit(random_uniform()) / beta);
}

void check_pareto(real y_min, real alpha) {
  check_positive_finite("the minimum", y_min);
  check_positive_finite("the shape", alpha);
}

real pareto_lpdf(real y, real y_min, real alpha) {
  check_not_nan("the variate", y);
  check_pareto(y_min, alpha);
  if (y < y_min) return negative_infinity();
  return log(alpha) + alpha * log(y_min) - (alpha + 1) * log(y);
}

real pareto_cdf(real y, real y_min, real alpha) {
  return -expm1(pareto_lccdf(y | y_min, alpha));
}

real pareto_lcdf(real y, real y_min, real alpha) {
  real log_survival = pareto_lccdf(y | y_min, alpha);
  if (y <= y_min) return negative_infinity();
  return log1m_exp(log_survival);
}

real pareto_lccdf(real y, real y_min, real alpha) {
  check_nonnegative("the variate", y);
  check_pareto(y_min, alpha);
  if (y < y_min) return 0;
  return -scale_variate(unchecked_log1p(standardize(y, y_min, y_min)), alpha);
}

real pareto_rng(real y_min, real alpha) {
  check_pareto(y_min, alpha);
  return y_min * exp(std_exponential_rng() / alpha);
}

real pareto_type_2_lpdf(real y, real mu, real lambda, real alpha) {
  check_lower_bound("the variate", y, mu);
  check_shape_scale(alpha, lambda);
  return log(alpha) - log(lambda) - (alpha + 1) * unchecked_log1p((y - mu) * inv(lambda));
}

real pareto_type_2_cdf(real y, real mu, real lambda, real alpha) {
  return -expm1(pareto_type_2_lccdf(y | mu, lambda, alpha));
}

real pareto_type_2_lcdf(real y, real mu, real lambda, real alpha) {
  real log_survival = pareto_type_2_lccdf(y | mu, lambda, alpha);
  if (y == mu) return negative_infinity();
  return log1m_exp(log_survival);
}

real pareto_type_2_lccdf(real y, real mu, real lambda, real alpha) {
  check_lower_bound("the variate", y, mu);
  check_shape_scale(alpha, lambda);
  return -scale_variate(unchecked_log1p(standardize(y, mu, lambda)), alpha);
}

real pareto_type_2_rng(real mu, real lambda, real alpha) {
  check_finite("the location", mu);
  check_shape_scale(alpha, lambda);
  return mu + lambda * expm1(std_exponential_rng() / alpha);
}
