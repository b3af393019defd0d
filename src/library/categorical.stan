// Distributions over categories, over counts of them and over their probabilities.

void check_category(int n, int K) {
  check_lower_upper_bound("the category", n, 1, K);
}

real categorical_lpmf(int n, vector theta) {
  check_category(n, rows(theta));
  check_simplex("the vector of probabilities", theta);
  return log(theta[n]);
}

// The vector is checked once, not once for each outcome.
real categorical_lpmf(array[] int n, vector theta) {
  check_category(n, rows(theta));
  check_simplex("the vector of probabilities", theta);
  return sum(log(theta[n]));
}

// Inverts the running sum. What rounding leaves over goes to the last category that is possible.
int categorical_rng(vector theta) {
  check_simplex("the vector of probabilities", theta);
  real rest = random_uniform();
  int chosen = 1;
  for (k in 1:rows(theta)) {
    if (rest > 0 && theta[k] > 0) chosen = k;
    rest -= theta[k];
  }
  return chosen;
}

// The log of the sum of exp(beta - shift). A log odds of -inf rules its category out, but one
// category must remain.
real log_total_odds(vector beta, real shift) {
  real log_total = log(sum(exp(beta - shift)));
  check_finite("the log_sum_exp of the log odds", log_total);
  return log_total;
}

real categorical_logit_lpmf(int n, vector beta) {
  check_category(n, rows(beta));
  real shift = exponent_shift(beta);
  return (beta[n] - shift) - log_total_odds(beta, shift);
}

vector category_log_probabilities(vector beta) {
  real shift = exponent_shift(beta);
  return (beta - shift) - log_total_odds(beta, shift);
}

real categorical_logit_lpmf(array[] int n, vector beta) {
  check_category(n, rows(beta));
  vector[rows(beta)] log_theta = category_log_probabilities(beta);
  return sum(log_theta[n]);
}

int categorical_logit_rng(vector beta) {
  return categorical_rng(exp(category_log_probabilities(beta)));
}

void check_cut_points(vector c) {
  check_finite("a cut point", c);
  check_ordered("the vector of cut points", c);
}

// The cut points are checked here, once, and the scalar function is broadcast over the rows.
real ordered_logistic_lpmf(any n, any eta, any c) {
  check_cut_points(c);
  return logistic_interval_lpmf(n | eta, c);
}

real logistic_interval_lpmf(int n, real eta, vector c) {
  check_category(n, rows(c) + 1);
  check_not_nan("the predictor", eta);
  real low = n > 1 ? c[n - 1] : negative_infinity();
  real high = n <= rows(c) ? c[n] : positive_infinity();
  return log_inv_logit(n > 1 ? eta - low : positive_infinity())
         + log1m_inv_logit(n <= rows(c) ? eta - high : negative_infinity()) + log1m_exp(low - high);
}

real ordered_probit_lpmf(any n, any eta, any c) {
  check_cut_points(c);
  return normal_interval_lpmf(n | eta, c);
}

// An interval above the predictor is mirrored into the lower tail, where Phi keeps its digits.
real normal_interval_lpmf(int n, real eta, vector c) {
  check_category(n, rows(c) + 1);
  check_not_nan("the predictor", eta);
  if (n == 1 || n > rows(c)) return log_Phi(n == 1 ? c[1] - eta : eta - c[n - 1]);
  real low = c[n - 1] - eta;
  real high = c[n] - eta;
  real width = c[n] - c[n - 1];
  real middle = midpoint(low, high);
  if (width * (1 + abs(middle)) < 1e-4) {  // the two values of Phi would cancel
    return log(width) + std_normal_lpdf(middle) + square(width) * (square(middle) - 1) / 24;
  }
  return log_diff_exp(log_Phi(low > 0 ? -low : high), log_Phi(low > 0 ? -high : low));
}

// The category of the latent value eta + noise.
int latent_category(real eta, real noise, vector c) {
  check_not_nan("the predictor", eta);
  check_cut_points(c);
  int n = 1;
  for (cut in c) n += eta + noise > cut;
  return n;
}

int ordered_logistic_rng(real eta, vector c) {
  return latent_category(eta, logit(random_uniform()), c);
}

int ordered_probit_rng(real eta, vector c) {
  return latent_category(eta, std_normal_rng(), c);
}

// The log of the number of orders in which these counts of K categories can occur.
real log_orderings(array[] int n, int K) {
  check_same_size("the number of counts", size(n), "the number of categories", K);
  check_nonnegative("a count", n);
  return lgamma(sum(n) + 1.0) - sum(lgamma(to_vector(n) + 1));
}

real multinomial_lpmf(array[] int n, vector theta) {
  check_simplex("the vector of probabilities", theta);
  return log_orderings(n, rows(theta)) + sum(lmultiply(to_vector(n), theta));
}

real multinomial_logit_lpmf(array[] int n, vector beta) {
  return log_orderings(n, rows(beta))
         + sum(count_times_log(to_vector(n), category_log_probabilities(beta)));
}

// From the last category down, each takes a binomial share of what the later ones left.
array[] int multinomial_rng(vector theta, int N) {
  check_simplex("the vector of probabilities", theta);
  check_nonnegative("the number of trials", N);
  int K = rows(theta);
  vector[K] up_to = cumulative_sum(theta);
  array[K] int n;
  int open = N;
  for (back in 1:K) {
    int k = K + 1 - back;
    n[k] = binomial_rng(open, theta[k] > 0 ? theta[k] / up_to[k] : 0.0);
    open -= n[k];
  }
  return n;
}

array[] int multinomial_logit_rng(vector beta, int N) {
  return multinomial_rng(exp(category_log_probabilities(beta)), N);
}

real dirichlet_lpdf(any theta, any alpha) {
  return column_dirichlet_lpdf(as_column(theta) | as_column(alpha));
}

real column_dirichlet_lpdf(vector theta, vector alpha) {
  check_same_size("the variate's size", rows(theta), "the number of concentrations", rows(alpha));
  check_positive("a concentration", alpha);
  check_simplex("the variate", theta);
  return lgamma(sum(alpha)) - sum(lgamma(alpha)) + sum(lmultiply(alpha - 1, theta));
}

vector dirichlet_rng(vector alpha) {
  check_positive_finite("a concentration", alpha);
  vector[rows(alpha)] log_gamma;
  for (k in 1:rows(alpha)) log_gamma[k] = log_std_gamma_rng(alpha[k]);
  return softmax(log_gamma);
}

real dirichlet_multinomial_lpmf(array[] int n, vector alpha) {
  check_positive_finite("a concentration", alpha);
  return log_orderings(n, rows(alpha)) + sum(lgamma_difference(alpha, to_vector(n)))
         - lgamma_difference(sum(alpha), sum(n));
}

array[] int dirichlet_multinomial_rng(vector alpha, int N) {
  vector[rows(alpha)] theta = dirichlet_rng(alpha);
  return multinomial_rng(theta, N);
}

// An array of vectors holds one observation each, and their log densities are added.
real log_mix(any theta, any log_densities) {
  check_probability("a mixing proportion", theta);
  check_not_nan("a log density", log_densities);
  return mixture_lpdf(as_column(log_densities) | to_vector(theta));
}

real mixture_lpdf(vector log_densities, vector theta) {
  check_same_size("the number of log densities", rows(log_densities),
                  "the number of mixing proportions", rows(theta));
  real largest = negative_infinity();
  for (k in 1:rows(theta)) {
    largest = primitive("fmax", largest, theta[k] > 0 ? log_densities[k] : negative_infinity());
  }
  return largest + log(dot_product(theta, relative_density(log_densities, largest)));
}
