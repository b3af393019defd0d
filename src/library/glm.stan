// Generalised linear models: the plain densities of a linear predictor, which the compiler fuses
// into the loop over rows.

real normal_id_glm_lpdf(any y, any x, any alpha, any beta, any sigma) {
  check_finite("the variate", y);
  check_positive_finite("the scale", sigma);
  return normal_lpdf(y | x * beta + alpha, sigma);
}

real bernoulli_logit_glm_lpmf(any y, any x, any alpha, any beta) {
  return bernoulli_logit_lpmf(y | x * beta + alpha);
}

real poisson_log_glm_lpmf(any y, any x, any alpha, any beta) {
  return poisson_log_lpmf(y | x * beta + alpha);
}

real binomial_logit_glm_lpmf(any y, any N, any x, any alpha, any beta) {
  return binomial_logit_lpmf(y | N, x * beta + alpha);
}

real neg_binomial_2_log_glm_lpmf(any y, any x, any alpha, any beta, any phi) {
  return neg_binomial_2_log_lpmf(y | x * beta + alpha, phi);
}

real ordered_logistic_glm_lpmf(any y, any x, any beta, vector c) {
  return ordered_logistic_lpmf(y | x * beta, c);
}

real categorical_logit_glm_lpmf(int y, row_vector x, vector alpha, matrix beta) {
  return categorical_logit_lpmf(y | (x * beta)' + alpha);
}

any bernoulli_logit_glm_rng(any x, any alpha, any beta) {
  return bernoulli_logit_rng(x * beta + alpha);
}
