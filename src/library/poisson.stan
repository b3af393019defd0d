// Counts with no upper limit: the Poisson distribution and its mixtures.

real poisson_lpmf(int n, real lambda) {
  check_nonnegative("the count", n);
  check_nonnegative("the rate", lambda);
  return (is_finite(lambda) ? lmultiply(n, lambda) : 0.0) - lambda - lgamma(n + 1.0);
}

real poisson_cdf(int n, real lambda) {
  return exp(poisson_lcdf(n | lambda));
}

real poisson_lcdf(int n, real lambda) {
  check_nonnegative("the rate", lambda);
  if (n < 0) return negative_infinity();
  return log_gamma_q(n + 1.0, lambda);
}

real poisson_lccdf(int n, real lambda) {
  check_nonnegative("the rate", lambda);
  if (n < 0) return 0;
  return log_gamma_p(n + 1.0, lambda);
}

// Hoermann's transformed rejection with squeeze (1993), for a rate of at least 10.
int large_poisson_rng(real lambda) {
  real b = 0.931 + 2.53 * sqrt(lambda);
  real a = 0.02483 * b - 0.059;
  real k = 0;
  int accepted = 0;
  while (!accepted) {
    real u = random_uniform() - 0.5;
    real v = random_uniform();
    real edge = 0.5 - abs(u);
    k = floor((2 * a / edge + b) * u + lambda + 0.43);
    if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) {
      accepted = 1;
    } else if (k >= 0) {
      real height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / square(edge) + b);
      accepted = log(height) <= k * log(lambda) - lambda - lgamma(k + 1);
    }
  }
  return to_int(k);
}

// The limit is Stan's, and keeps the count an int.
int count_rng(real lambda) {
  check_less("the rate", lambda, 1073741824);
  if (lambda >= 10) return large_poisson_rng(lambda);
  int count = 0;
  real mass = exp(-lambda);
  real rest = random_uniform() - mass;
  while (rest > 0 && mass > 0) {
    count += 1;
    mass *= lambda / count;
    rest -= mass;
  }
  return count;
}

int poisson_rng(real lambda) {
  check_nonnegative("the rate", lambda);
  return count_rng(lambda);
}

real poisson_log_lpmf(int n, real alpha) {
  check_nonnegative("the count", n);
  check_not_nan("the log rate", alpha);
  real rate = exp(alpha);
  return with_unbounded_partials(count_times_log(n, alpha) - rate, alpha, n - rate)
         - lgamma(n + 1.0);
}

int poisson_log_rng(real alpha) {
  check_not_nan("the log rate", alpha);
  return count_rng(exp(alpha));
}

// The negative binomial with this shape whose mean is shape * exp(log_odds).
real neg_binomial_logit_lpmf(int n, real shape, real log_odds) {
  check_nonnegative("the count", n);
  return count_times_log(n, log_inv_logit(log_odds)) + shape * log1m_inv_logit(log_odds)
         + lgamma_difference(shape, n) - lgamma(n + 1.0);
}

real neg_binomial_lpmf(int n, real alpha, real beta) {
  check_gamma(alpha, beta);
  return neg_binomial_logit_lpmf(n | alpha, -log(beta));
}

real neg_binomial_cdf(int n, real alpha, real beta) {
  return exp(neg_binomial_lcdf(n | alpha, beta));
}

real neg_binomial_lcdf(int n, real alpha, real beta) {
  check_gamma(alpha, beta);
  if (n < 0) return negative_infinity();
  return log_beta_tail(alpha, n + 1.0, beta, 1);
}

real neg_binomial_lccdf(int n, real alpha, real beta) {
  check_gamma(alpha, beta);
  if (n < 0) return 0;
  return log_beta_tail(n + 1.0, alpha, 1, beta);
}

int neg_binomial_rng(real alpha, real beta) {
  return count_rng(gamma_rng(alpha, beta));
}

// The rate of the gamma distribution that has mean mu and shape phi.
real gamma_rate(real mu, real phi) {
  check_positive_finite("the mean", mu);
  check_positive_finite("the precision", phi);
  return phi / mu;
}

real neg_binomial_2_lpmf(int n, real mu, real phi) {
  check_nonnegative("the count", n);
  check_positive_finite("the mean", mu);
  check_positive_finite("the precision", phi);
  real odds = mu * inv(phi);
  return n * log(odds) - (n + phi) * unchecked_log1p(odds) + lgamma_difference(phi, n)
         - lgamma(n + 1.0);
}

real neg_binomial_2_cdf(int n, real mu, real phi) {
  return neg_binomial_cdf(n | phi, gamma_rate(mu, phi));
}

real neg_binomial_2_lcdf(int n, real mu, real phi) {
  return neg_binomial_lcdf(n | phi, gamma_rate(mu, phi));
}

real neg_binomial_2_lccdf(int n, real mu, real phi) {
  return neg_binomial_lccdf(n | phi, gamma_rate(mu, phi));
}

int neg_binomial_2_rng(real mu, real phi) {
  return neg_binomial_rng(phi, gamma_rate(mu, phi));
}

void check_neg_binomial_2_log(real eta, real phi) {
  check_not_nan("the log mean", eta);
  check_positive_finite("the precision", phi);
}

real neg_binomial_2_log_lpmf(int n, real eta, real phi) {
  check_neg_binomial_2_log(eta, phi);
  return neg_binomial_logit_lpmf(n | phi, eta - log(phi));
}

int neg_binomial_2_log_rng(real eta, real phi) {
  check_neg_binomial_2_log(eta, phi);
  return count_rng(exp(eta - log(phi) + log_std_gamma_rng(phi)));
}

void check_beta_neg_binomial(real r, real alpha, real beta) {
  check_positive_finite("the number of successes", r);
  check_beta(alpha, beta);
}

real beta_neg_binomial_lpmf(int n, real r, real alpha, real beta) {
  check_nonnegative("the count", n);
  check_beta_neg_binomial(r, alpha, beta);
  return unchecked_lbeta(alpha + r, beta + n) - unchecked_lbeta(alpha, beta)
         + lgamma_difference(r, n) - lgamma(n + 1.0);
}

real beta_neg_binomial_cdf(int n, real r, real alpha, real beta) {
  return exp(beta_neg_binomial_lcdf(n | r, alpha, beta));
}

// The negative binomial's distribution function is that of beta(r, n + 1) at the chance of success.
real beta_neg_binomial_lcdf(int n, real r, real alpha, real beta) {
  check_beta_neg_binomial(r, alpha, beta);
  if (n < 0) return negative_infinity();
  return log_beta_exceeds(alpha, beta, r, n + 1.0);
}

real beta_neg_binomial_lccdf(int n, real r, real alpha, real beta) {
  check_beta_neg_binomial(r, alpha, beta);
  if (n < 0) return 0;
  return log_beta_exceeds(r, n + 1.0, alpha, beta);
}

int beta_neg_binomial_rng(real r, real alpha, real beta) {
  check_beta_neg_binomial(r, alpha, beta);
  real log_rate = log_std_gamma_rng(r);
  log_rate += log_std_gamma_rng(beta);
  return count_rng(exp(log_rate - log_std_gamma_rng(alpha)));
}

real yule_simon_lpmf(int n, real alpha) {
  check_lower_bound("the count", n, 1);
  check_positive_finite("the shape", alpha);
  return log(alpha) + unchecked_lbeta(n, alpha + 1);
}

real yule_simon_cdf(int n, real alpha) {
  return -expm1(yule_simon_lccdf(n | alpha));
}

real yule_simon_lcdf(int n, real alpha) {
  real log_survival = yule_simon_lccdf(n | alpha);
  if (n < 1) return negative_infinity();
  return log1m_exp(log_survival);
}

// log(n! alpha! / (n + alpha)!), with the smaller of the two as the difference.
real yule_simon_lccdf(int n, real alpha) {
  check_positive_finite("the shape", alpha);
  if (n < 1) return 0;
  real smaller = fmin(n, alpha);
  real larger = n <= alpha ? alpha : n;
  return precise_lgamma_difference(1, smaller) - precise_lgamma_difference(1 + larger, smaller);
}

// A geometric count, whose chance of success is exp(-w) for an exponential w.
int yule_simon_rng(real alpha) {
  check_positive_finite("the shape", alpha);
  real odds = expm1(std_exponential_rng() / alpha);
  return 1 + count_rng(odds * std_exponential_rng());
}
