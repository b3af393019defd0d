// Counts with an upper limit: of successes in a fixed number of trials, or uniform on a range.

void check_binary(int n) {
  require(n == 0 || n == 1, "the outcome", n, "0 or 1");
}

real bernoulli_lpmf(int n, real theta) {
  check_binary(n);
  check_probability("the probability", theta);
  real p = n == 1 ? theta : 1 - theta;
  real lost = n == 1 ? 0.0 : (1 - p) - theta;  // by rounding 1 - theta
  return log(p) + without_partials(lost);
}

real bernoulli_cdf(int n, real theta) {
  check_probability("the probability", theta);
  return n < 0 ? 0.0 : n == 0 ? 1 - theta : 1.0;
}

real bernoulli_lcdf(int n, real theta) {
  check_probability("the probability", theta);
  return n < 0 ? negative_infinity() : unchecked_log1p(n == 0 ? -theta : 0.0);
}

real bernoulli_lccdf(int n, real theta) {
  check_probability("the probability", theta);
  return log(n < 0 ? 1.0 : n == 0 ? theta : 0.0);
}

int bernoulli_rng(real theta) {
  check_probability("the probability", theta);
  return random_uniform() < theta;
}

real bernoulli_logit_lpmf(int n, real alpha) {
  check_binary(n);
  check_not_nan("the log odds", alpha);
  return log_inv_logit((2.0 * n - 1) * alpha);
}

int bernoulli_logit_rng(real alpha) {
  check_not_nan("the log odds", alpha);
  return random_uniform() < inv_logit(alpha);
}

void check_successes(int n, int N) {
  check_nonnegative("the number of trials", N);
  check_lower_upper_bound("the number of successes", n, 0, N);
}

void check_binomial(int N, real theta) {
  check_nonnegative("the number of trials", N);
  check_probability("the probability", theta);
}

real binomial_lpmf(int n, int N, real theta) {
  check_successes(n, N);
  check_probability("the probability", theta);
  return unchecked_lchoose(N, n) + lmultiply(n, theta) + lmultiply1m(N - n, theta);
}

real binomial_cdf(int n, int N, real theta) {
  return exp(binomial_lcdf(n | N, theta));
}

real binomial_lcdf(int n, int N, real theta) {
  check_binomial(N, theta);
  if (n < 0) return negative_infinity();
  if (n >= N) return 0;
  return log_beta_tail(N - n, n + 1, 1 - theta, theta);
}

real binomial_lccdf(int n, int N, real theta) {
  check_binomial(N, theta);
  if (n < 0) return 0;
  if (n >= N) return negative_infinity();
  return log_inc_beta(n + 1, N - n, theta);
}

// Counts the uniform draws below theta. While they are many, their median is drawn from its beta
// distribution, which settles half of them at once.
int binomial_rng(int N, real theta) {
  check_binomial(N, theta);
  int successes = 0;
  int open = N;
  real p = theta;
  while (open > 32) {
    int middle = open / 2 + 1;
    real median = beta_rng(middle, open - middle + 1);
    if (median < p) {
      successes += middle;
      open -= middle;
      p = (p - median) / (1 - median);
    } else {
      open = middle - 1;
      p /= median;
    }
  }
  for (i in 1:open) successes += random_uniform() < p;
  return successes;
}

// The value and the slope share one exponential.
real binomial_logit_lpmf(int n, int N, real alpha) {
  check_successes(n, N);
  check_not_nan("the log odds", alpha);
  real t = exp(-abs(alpha));
  real n_unlikely = alpha < 0 ? 1.0 * n : 1.0 * (N - n);
  real f = count_times_log(n_unlikely, -abs(alpha)) - N * unchecked_log1p(t);
  real slope = (alpha < 0 ? n - (N - n) * t : n * t - (N - n)) / (1 + t);
  return with_partials(f, alpha, slope) + unchecked_lchoose(N, n);
}

void check_beta_binomial(int N, real alpha, real beta) {
  check_nonnegative("the number of trials", N);
  check_beta(alpha, beta);
}

real beta_binomial_lpmf(int n, int N, real alpha, real beta) {
  check_beta_binomial(N, alpha, beta);
  if (n < 0 || n > N) return negative_infinity();
  return unchecked_lchoose(N, n) + lgamma_difference(alpha, n) + lgamma_difference(beta, N - n)
         - lgamma_difference(alpha + beta, N);
}

real beta_binomial_cdf(int n, int N, real alpha, real beta) {
  return exp(beta_binomial_lcdf(n | N, alpha, beta));
}

// At most n of N uniform draws lie below a probability if the next smallest exceeds it.
real beta_binomial_lcdf(int n, int N, real alpha, real beta) {
  check_beta_binomial(N, alpha, beta);
  if (n < 0) return negative_infinity();
  if (n >= N) return 0;
  return log_beta_exceeds(n + 1, N - n, alpha, beta);
}

// More than n successes are fewer than N - n failures.
real beta_binomial_lccdf(int n, int N, real alpha, real beta) {
  check_beta_binomial(N, alpha, beta);
  return beta_binomial_lcdf(N - n - 1 | N, beta, alpha);
}

int beta_binomial_rng(int N, real alpha, real beta) {
  return binomial_rng(N, beta_rng(alpha, beta));
}

real hypergeometric_lpmf(int n, int N, int a, int b) {
  check_lower_upper_bound("the number of draws", N, 0, a + b);
  check_lower_upper_bound("the number of successes", n, max(0, N - b), min(N, a));
  return unchecked_lchoose(a, n) + unchecked_lchoose(b, N - n) - unchecked_lchoose(a + b, N);
}

// Inversion, taking the counts in turns from above and below the mode, so that the steps are about
// as many as the standard deviation. What rounding leaves over goes to the mode.
int hypergeometric_rng(int N, int a, int b) {
  check_positive("the number of successes in the population", a);
  check_positive("the number of failures in the population", b);
  check_lower_upper_bound("the number of draws", N, 1, a + b);
  int mode = to_int((N + 1.0) * (a + 1.0) / (a + b + 2.0));
  real above = exp(hypergeometric_lpmf(mode | N, a, b));
  real below = above;
  real rest = random_uniform() - above;
  int reach = 0;
  while (rest > 0 && above + below > 1e-20) {
    reach += 1;
    real high = mode + reach;
    real low = mode - reach;
    above *= (a - high + 1) * (N - high + 1) / (high * (b - N + high));
    below *= (low + 1) * (b - N + low + 1) / ((a - low) * (N - low));
    rest -= above + below;
  }
  return rest > 0 ? mode : rest + below > 0 ? mode - reach : mode + reach;
}

real range_length(int low, int high) {
  check_lower_bound("the upper bound", high, low);
  return 1.0 + high - low;
}

real discrete_range_lpmf(int n, int low, int high) {
  return (n < low || n > high ? negative_infinity() : 0.0) - log(range_length(low, high));
}

real discrete_range_cdf(int n, int low, int high) {
  return exp(discrete_range_lcdf(n | low, high));
}

real discrete_range_lcdf(int n, int low, int high) {
  check_lower_bound("the upper bound", high, low);
  return uniform_log_share(1.0 + n - low, 1.0 * high - n);
}

real discrete_range_lccdf(int n, int low, int high) {
  check_lower_bound("the upper bound", high, low);
  return uniform_log_share(1.0 * high - n, 1.0 + n - low);
}

int discrete_range_rng(int low, int high) {
  return to_int(low + floor(random_uniform() * range_length(low, high)));
}
