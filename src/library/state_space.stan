// Models of a series whose hidden state is summed or integrated out, one step at a time.

// Column n holds the probabilities of the states given the observations up to n and, in a last row,
// the log density of observation n given those before. The densities are scaled by the largest that
// a possible state has, so they cannot all underflow.
matrix hmm_filter(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  check_square("the transition matrix", Gamma);
  check_not_empty("the transition matrix", Gamma);
  check_same_size("the transition matrix's size", rows(Gamma), "the number of states", K);
  check_same_size("the number of initial probabilities", rows(rho), "the number of states", K);
  check_simplex("the vector of initial probabilities", rho);
  for (k in 1:K) check_simplex("a row of the transition matrix", Gamma[k]');
  matrix[K + 1, cols(log_omega)] filtered;
  vector[K] predicted = rho;
  for (n in 1:cols(log_omega)) {
    real largest = -1e300;
    for (k in 1:K) {
      if (predicted[k] > 0) largest = fmax(largest, without_partials(log_omega[k, n]));
    }
    vector[K] joint;
    for (k in 1:K) {
      real gap = log_omega[k, n] - largest;
      joint[k] = predicted[k] * exp(gap > 300 ? 300.0 : gap);
    }
    real total = sum(joint);
    vector[K] state = joint * inv(total == 0 ? 1.0 : total);
    filtered[1:K, n] = state;
    filtered[K + 1, n] = total == 0 ? negative_infinity() : largest + log(total);
    predicted = Gamma' * state;
  }
  return filtered;
}

real hmm_marginal(matrix log_omega, matrix Gamma, vector rho) {
  return sum(row(hmm_filter(log_omega, Gamma, rho), rows(rho) + 1));
}

// The filtered probabilities alone, which exist only if the observations are possible.
matrix hmm_filtered_states(matrix log_omega, matrix Gamma, vector rho) {
  matrix[rows(log_omega) + 1, cols(log_omega)] filtered = hmm_filter(log_omega, Gamma, rho);
  check_finite("the log density of an observation", filtered[rows(filtered)]);
  return filtered[1:rows(log_omega)];
}

matrix hmm_hidden_state_prob(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  int N = cols(log_omega);
  matrix[K, N] p = hmm_filtered_states(log_omega, Gamma, rho);
  for (back in 1:N - 1) {
    int n = N - back;
    vector[K] smoothed = rep_vector(0, K);
    for (k in 1:K) {
      vector[K] joint = p[:, n] .* Gamma[:, k];
      real predicted = sum(joint);
      if (predicted > 0) smoothed += joint / predicted * p[k, n + 1];
    }
    p[:, n] = smoothed;
  }
  return p;
}

// From the last state back, each given the one after it.
array[] int hmm_latent_rng(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  int N = cols(log_omega);
  matrix[K, N] p = hmm_filtered_states(log_omega, Gamma, rho);
  array[N] int states;
  for (back in 1:N) {
    int n = N + 1 - back;
    vector[K] joint = p[:, n];
    if (n < N) joint = joint .* Gamma[:, states[n + 1]];
    real total = sum(joint);
    states[n] = categorical_rng(joint / total);
  }
  return states;
}

// A covariance matrix of size n that may be singular: with a rounding error on its diagonal it has
// a Cholesky factor.
void check_semidefinite(any what, matrix A, int n) {
  check_square(what, A);
  if (rows(A) != n) fatal_error(what, " has ", rows(A), " rows, but must have ", n);
  for (x in A) {
    if (!is_finite(x)) reject(what, " holds ", x, ", but must be finite");
  }
  matrix[n, n] unused = checked_cholesky(what, add_diag(A, 1e-10 * abs(diagonal(A)) + 1e-300));
}

// The Kalman filter. The columns of y are the observations.
real gaussian_dlm_obs_lpdf(matrix y, matrix F, matrix G, matrix V, matrix W, vector m0, matrix C0) {
  int r = rows(y);
  int n = rows(G);
  check_square("the transition matrix", G);
  check_same_size("the design matrix's number of rows", rows(F), "the number of states", n);
  check_same_size("the design matrix's number of columns", cols(F), "the variate's of rows", r);
  check_same_size("the initial mean's size", rows(m0), "the number of states", n);
  check_finite("an element of the variate", y);
  check_finite("an element of the design matrix", F);
  check_finite("an element of the transition matrix", G);
  check_finite("an element of the initial mean", m0);
  check_semidefinite("the observations' covariance matrix", V, r);
  check_semidefinite("the system's covariance matrix", W, n);
  check_semidefinite("the initial covariance matrix", C0, n);
  vector[n] m = m0;
  matrix[n, n] C = C0;
  real total = 0;
  for (t in 1:cols(y)) {
    vector[n] a = G * m;
    matrix[n, n] R = symmetrize_from_lower_tri(quad_form(C, G') + W);
    matrix[r, n] FR = F' * R;
    matrix[r, r] L = checked_cholesky("the covariance matrix of a forecast",
                                      symmetrize_from_lower_tri(FR * F + V));
    matrix[r, n] gain = mdivide_left_tri_low(L, FR);
    vector[r] surprise = mdivide_left_tri_low(L, y[:, t] - F' * a);
    total -= 0.5 * dot_self(surprise) + sum_log_diagonal(L);
    m = a + gain' * surprise;
    C = R - crossprod(gain);
  }
  return total - num_elements(y) * log_sqrt_two_pi();
}

real gaussian_dlm_obs_lpdf(matrix y, matrix F, matrix G, vector V, matrix W, vector m0, matrix C0) {
  check_nonnegative("an observation's variance", V);
  return gaussian_dlm_obs_lpdf(y | F, G, diag_matrix(V), W, m0, C0);
}
