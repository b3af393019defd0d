// The dynamic linear model, whose hidden state is integrated out one step at a time.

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
  // Copies with these sizes spare the branch below its size checks, which would make chains run one
  // at a time.
  matrix[n, r] design = F;
  matrix[r, r] noise = V;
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
    // That difference cancels where an observation removes nearly all of a variance, as from a
    // diffuse start. Joseph's form adds a term that is zero but for those rounding errors.
    int cancels = 0;
    for (k in 1:n) cancels += C[k, k] < 1e-3 * R[k, k];
    if (cancels) {
      matrix[n, r] excess = C * design - gain' * mdivide_left_tri_low(L, noise);
      C -= mdivide_left_tri_low(L, excess')' * gain;
    }
  }
  return total - num_elements(y) * log_sqrt_two_pi();
}

real gaussian_dlm_obs_lpdf(matrix y, matrix F, matrix G, vector V, matrix W, vector m0, matrix C0) {
  check_nonnegative("an observation's variance", V);
  return gaussian_dlm_obs_lpdf(y | F, G, diag_matrix(V), W, m0, C0);
}
