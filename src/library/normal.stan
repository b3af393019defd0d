// The normal distribution, and those built on it.

real negative_half_square(real z) {
  return with_partials(-0.5 * z * z, z, -z);
}

// (y - mu) / sigma for a distribution function, which is flat at an infinite y.
real standardize(real y, real mu, real sigma) {
  real gap = y - mu;
  real r = inv(sigma);
  return with_partials(gap * r, gap, r, r, is_finite(y) ? gap : 0.0);
}

// Phi(-|z|) exp(z^2 / 2), which does not underflow. The floor keeps its reciprocal finite at an
// infinite z, so that a derivative with no weight is 0 and not NaN.
real scaled_normal_tail(real z) {
  return 0.5 * primitive("erfcx", abs(z) * (0.5 * sqrt2())) + 1e-300;
}

real unchecked_Phi(real z) {
  real bell = exp(-0.5 * z * z);
  real beyond = scaled_normal_tail(z) * bell;
  return with_partials(z < 0 ? beyond : 1 - beyond, z, inv_sqrt_two_pi() * bell);
}

// Both sides share one logarithm and one division. Below 0 the factor exp(-z^2 / 2) stays outside
// the logarithm; above, the last term restores what rounding took from 1 - beyond.
real log_Phi(real z) {
  real exponent = -0.5 * z * z;
  real bell = exp(exponent);
  real scaled = scaled_normal_tail(z);
  real beyond = scaled * bell;
  real p = z < 0 ? scaled : 1 - beyond;
  real r = 1 / p;
  return with_partials(log(p) + (z < 0 ? exponent : ((1 - p) - beyond) * r),
                       z, inv_sqrt_two_pi() * (z < 0 ? 1.0 : bell) * r);
}

// The derivative of log_scaled_Phi, as a value only. Its two terms cancel far below 0, where an
// asymptotic series takes over.
real log_scaled_Phi_slope(real z) {
  real scaled = scaled_normal_tail(z);
  real bell = exp(-0.5 * z * z);
  real near = z + inv_sqrt_two_pi() * (z < 0 ? 1.0 : bell) / (z < 0 ? scaled : 1 - scaled * bell);
  real r = 1 / z;
  real u = r * r;
  return z < -50 ? -r * (1 - u * (2 - u * (10 - u * (74 - 706 * u)))) : near;
}

// log(Phi(z)) + z^2 / 2, from which ratios of far tails keep their digits.
real log_scaled_Phi(real z) {
  real scaled = scaled_normal_tail(z);
  real f = log(z < 0 ? scaled : 1 - scaled * exp(-0.5 * z * z)) + (z < 0 ? 0.0 : 0.5 * z * z);
  return with_partials(f, z, log_scaled_Phi_slope(z));
}

real Phi(real x) {
  check_not_nan("the argument", x);
  return unchecked_Phi(x);
}

real Phi_approx(real x) {
  return inv_logit(x * (1.5976 + 0.07056 * square(x)));
}

real inv_erfc(real x) {
  check_lower_upper_bound("the argument", x, 0, 2);
  return -inv_Phi(0.5 * x) / sqrt2();
}

real std_normal_qf(real p) {
  return inv_Phi(p);
}

real std_normal_lpdf(real y) {
  check_not_nan("the variate", y);
  return negative_half_square(y) - log_sqrt_two_pi();
}

real std_normal_cdf(real y) {
  check_not_nan("the variate", y);
  return unchecked_Phi(y);
}

real std_normal_lcdf(real y) {
  check_not_nan("the variate", y);
  return log_Phi(y);
}

real std_normal_lccdf(real y) {
  check_not_nan("the variate", y);
  return log_Phi(-y);
}

real std_normal_rng() {
  return primitive("inv_Phi", random_uniform());
}

void check_location_scale(real mu, real sigma) {
  check_finite("the location", mu);
  check_positive_finite("the scale", sigma);
}

void check_normal(real y, real mu, real sigma) {
  check_not_nan("the variate", y);
  check_finite("the location", mu);
  check_positive("the scale", sigma);
}

real normal_lpdf(real y, real mu, real sigma) {
  check_normal(y, mu, sigma);
  return negative_half_square((y - mu) * inv(sigma)) - log(sigma) - log_sqrt_two_pi();
}

real normal_cdf(real y, real mu, real sigma) {
  check_normal(y, mu, sigma);
  return unchecked_Phi(standardize(y, mu, sigma));
}

real normal_lcdf(real y, real mu, real sigma) {
  check_normal(y, mu, sigma);
  return log_Phi(standardize(y, mu, sigma));
}

real normal_lccdf(real y, real mu, real sigma) {
  check_normal(y, mu, sigma);
  return log_Phi(-standardize(y, mu, sigma));
}

real normal_rng(real mu, real sigma) {
  check_location_scale(mu, sigma);
  return mu + sigma * std_normal_rng();
}

void check_lognormal(real y, real mu, real sigma) {
  check_nonnegative("the variate", y);
  check_location_scale(mu, sigma);
}

// At y = 0 a huge finite number stands for log(y). Its square still makes the density 0, but the
// derivatives stay finite, so a mixture can give them no weight, and rows of data pay nothing.
real lognormal_lpdf(real y, real mu, real sigma) {
  check_lognormal(y, mu, sigma);
  real log_y = with_partials(y > 0 ? log(y) : -1e250, y, y > 0 ? 1 / y : 0.0);
  return negative_half_square((log_y - mu) * inv(sigma)) - log(sigma) - log_y - log_sqrt_two_pi();
}

real lognormal_cdf(real y, real mu, real sigma) {
  return exp(lognormal_lcdf(y | mu, sigma));
}

real lognormal_lcdf(real y, real mu, real sigma) {
  check_lognormal(y, mu, sigma);
  if (y == 0) return negative_infinity();
  return log_Phi(standardize(log(y), mu, sigma));
}

real lognormal_lccdf(real y, real mu, real sigma) {
  check_lognormal(y, mu, sigma);
  if (y == 0) return 0;
  return log_Phi(-standardize(log(y), mu, sigma));
}

real lognormal_rng(real mu, real sigma) {
  return exp(normal_rng(mu, sigma));
}

void check_skew_normal(real y, real mu, real sigma, real alpha) {
  check_normal(y, mu, sigma);
  check_finite("the shape", alpha);
}

real skew_normal_lpdf(real y, real mu, real sigma, real alpha) {
  check_skew_normal(y, mu, sigma, alpha);
  real z = (y - mu) * inv(sigma);
  return negative_half_square(z) + log_Phi(alpha * (is_finite(z) ? z : 0.0)) - log(sigma)
         + (log2() - log_sqrt_two_pi());
}

// The log of the mass below -h, plus h^2 (1 + alpha^2) / 2, for h and alpha of at least 0. That
// mass is the integral of exp(-h^2 (1 + t^2) / 2) / (pi (1 + t^2)) over t > alpha, which unlike
// Phi(-h) - 2 T(h, alpha) cancels nothing. It is summed by the trapezoidal rule in u, with t =
// alpha + width exp(u - e^-u).
real skew_normal_log_thin_tail(real h, real alpha) {
  real width = 1 / (h * h * alpha + h + 1 / (1 + alpha));
  real total = 0;
  for (k in -24:300) {
    real u = 0.15 * k;
    real past = width * exp(u - exp(-u));
    real term = past * (1 + exp(-u)) * exp(-h * h * past * (alpha + 0.5 * past))
                / (1 + square(alpha + past));
    total += term;
    if (term < 1e-17 * total) break;
  }
  return log(0.15 * total) - log_pi();
}

// The thin tail and the thick one opposite add up to twice the normal's. `scaled` is the log of the
// tail beyond z without its Gaussian factor, which the density shares.
real skew_normal_log_cdf(real z, real alpha) {
  if (is_inf(z)) return z < 0 ? z : 0.0;
  real h = abs(z);
  real skew = 0.5 * square(h * alpha);
  int is_thin = (z <= 0) == (alpha > 0);
  real thin = skew_normal_log_thin_tail(h, abs(alpha));
  real scaled = is_thin ? thin : log_diff_exp(log2() + log_scaled_Phi(-h), thin - skew);
  real log_beyond = scaled - 0.5 * h * h - (is_thin ? skew : 0.0);
  real within = exp(thin - skew - 0.5 * h * h) + erf(h / sqrt2());  // if the tail is the thick one
  real f = log_beyond > -0.5 ? (z <= 0 ? unchecked_log1p(-within) : log(within))
           : z <= 0 ? log_beyond : log1m_exp(log_beyond);
  real weight = exp((z <= 0 ? 0.0 : log_beyond - f) - scaled);
  real tilt = is_thin ? scaled_normal_tail(h * alpha) : unchecked_Phi(h * abs(alpha));
  real by_alpha = -(is_thin ? 1.0 : exp(-skew)) / (pi() * (1 + alpha * alpha));
  return with_partials(f, z, 2 * inv_sqrt_two_pi() * tilt * weight, alpha, by_alpha * weight);
}

real skew_normal_cdf(real y, real mu, real sigma, real alpha) {
  return exp(skew_normal_lcdf(y | mu, sigma, alpha));
}

real skew_normal_lcdf(real y, real mu, real sigma, real alpha) {
  check_skew_normal(y, mu, sigma, alpha);
  return skew_normal_log_cdf(standardize(y, mu, sigma), alpha);
}

real skew_normal_lccdf(real y, real mu, real sigma, real alpha) {
  check_skew_normal(y, mu, sigma, alpha);
  return skew_normal_log_cdf(-standardize(y, mu, sigma), -alpha);
}

real skew_normal_rng(real mu, real sigma, real alpha) {
  check_location_scale(mu, sigma);
  check_finite("the shape", alpha);
  real folded = abs(std_normal_rng());
  return mu + sigma * (alpha * folded + std_normal_rng()) / hypot(1, alpha);
}

void check_exp_mod_normal(real y, real mu, real sigma, real lambda) {
  check_not_nan("the variate", y);
  check_location_scale(mu, sigma);
  check_positive_finite("the rate", lambda);
}

// With k = lambda sigma, the log of the density over lambda, which is also what the exponential
// part takes from the normal distribution function.
real exp_mod_normal_shift(real z, real k) {
  real w = z - k;
  real scaled = scaled_normal_tail(w);
  real bell = exp(-0.5 * w * w);
  real p = w < 0 ? scaled : 1 - scaled * bell;
  real slope = log_scaled_Phi_slope(w);
  return with_partials(log(p) + (w < 0 ? -0.5 * z * z : k * (0.5 * k - z)),
                       z, w < 0 ? slope - z : inv_sqrt_two_pi() * bell / p - k, k, -slope);
}

real exp_mod_normal_lpdf(real y, real mu, real sigma, real lambda) {
  check_exp_mod_normal(y, mu, sigma, lambda);
  real z = standardize(is_inf(y) ? mu : y, mu, sigma);
  return log(lambda) + exp_mod_normal_shift(z, lambda * sigma)
         + (is_inf(y) ? negative_infinity() : 0.0);
}

// The distribution function is Phi(z) (1 - exp(-gap)), where the gap is how far log_scaled_Phi
// rises from z - k to z. Over a short stretch that is the integral of its slope, by Gauss's three
// points.
real exp_mod_normal_log_cdf(real z, real k) {
  real gap = log_scaled_Phi(z) - log_scaled_Phi(z - k);
  if (k < 0.02 * fmax(1, abs(z))) {
    gap = 0;
    for (j in -1:1) {
      gap += k * (j == 0 ? 8 : 5) / 18 * log_scaled_Phi_slope(z - k * (0.5 + j * sqrt(0.15)));
    }
  }
  real odds = 1 / expm1(gap);
  return with_partials(log_Phi(z) + log1m_exp(-gap),
                       z, k * odds, k, log_scaled_Phi_slope(z - k) * odds);
}

real exp_mod_normal_cdf(real y, real mu, real sigma, real lambda) {
  return exp(exp_mod_normal_lcdf(y | mu, sigma, lambda));
}

real exp_mod_normal_lcdf(real y, real mu, real sigma, real lambda) {
  check_exp_mod_normal(y, mu, sigma, lambda);
  if (is_inf(y)) return y < 0 ? y : 0.0;
  return exp_mod_normal_log_cdf(standardize(y, mu, sigma), lambda * sigma);
}

real exp_mod_normal_lccdf(real y, real mu, real sigma, real lambda) {
  check_exp_mod_normal(y, mu, sigma, lambda);
  if (is_inf(y)) return y > 0 ? -y : 0.0;
  real z = standardize(y, mu, sigma);
  real k = lambda * sigma;
  real f = log_sum_exp(log_Phi(-z), exp_mod_normal_shift(z, k));
  if (f > -0.01) f = log1m_exp(exp_mod_normal_log_cdf(z, k));
  real share = inv_logit(log_scaled_Phi(z - k) - log_scaled_Phi(-z));
  return with_partials(f, z, -k * share, k, -log_scaled_Phi_slope(z - k) * share);
}

real exp_mod_normal_rng(real mu, real sigma, real lambda) {
  real centre = normal_rng(mu, sigma);
  return centre + exponential_rng(lambda);
}
