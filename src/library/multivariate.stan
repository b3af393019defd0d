// Distributions of vectors and of covariance and correlation matrices. The functions that users
// call check and factorise the matrix once; the `factored_` ones are broadcast over arrays of
// vectors.

vector checked_residual(vector y, vector mu, matrix A) {
  check_same_size("the variate's size", rows(y), "the location's", rows(mu));
  check_same_size("the variate's size", rows(y), "the matrix's", rows(A));
  check_not_nan("an element of the variate", y);
  check_finite("an element of the location", mu);
  return y - mu;
}

real squared_mahalanobis(vector y, vector mu, matrix L) {
  return dot_self(mdivide_left_tri_low(L, checked_residual(y, mu, L)));
}

real factored_normal_lpdf(vector y, vector mu, matrix L, real log_scale) {
  return -0.5 * squared_mahalanobis(y, mu, L) - log_scale - rows(y) * log_sqrt_two_pi();
}

real multi_normal_lpdf(any y, any mu, matrix Sigma) {
  matrix[rows(Sigma), cols(Sigma)] L = checked_cholesky("the covariance matrix", Sigma);
  return factored_normal_lpdf(as_column(y) | as_column(mu), L, sum_log_diagonal(L));
}

real multi_normal_cholesky_lpdf(any y, any mu, matrix L) {
  check_cholesky_factor_cov("the Cholesky factor", L);
  return factored_normal_lpdf(as_column(y) | as_column(mu), L, sum_log_diagonal(L));
}

// For one vector, Stan does not look above the diagonal.
real multi_normal_cholesky_lpdf(vector y, vector mu, matrix L) {
  return factored_normal_lpdf(y | mu, L, sum_log_diagonal(L));
}

real factored_precision_lpdf(vector y, vector mu, matrix Omega, real log_scale) {
  return -0.5 * quad_form(Omega, checked_residual(y, mu, Omega)) - log_scale
         - rows(y) * log_sqrt_two_pi();
}

real multi_normal_prec_lpdf(any y, any mu, matrix Omega) {
  real log_scale = -sum_log_diagonal(checked_cholesky("the precision matrix", Omega));
  return factored_precision_lpdf(as_column(y) | as_column(mu), Omega, log_scale);
}

// mu + spread L z, for a standard normal z.
vector spread_normal_rng(vector mu, matrix L, real spread) {
  check_same_size("the location's size", rows(mu), "the matrix's", rows(L));
  check_finite("an element of the location", mu);
  vector[cols(L)] z;
  for (i in 1:cols(L)) z[i] = spread * std_normal_rng();
  return mu + L * z;
}

any multi_normal_cholesky_rng(any mu, matrix L) {
  check_cholesky_factor_cov("the Cholesky factor", L);
  return spread_normal_rng(as_column(mu), L, 1);
}

any multi_normal_rng(any mu, matrix Sigma) {
  matrix[rows(Sigma), cols(Sigma)] L = checked_cholesky("the covariance matrix", Sigma);
  return spread_normal_rng(as_column(mu), L, 1);
}

// Row i of y is normal with covariance L L' / w[i].
real multi_gp_cholesky_lpdf(matrix y, matrix L, vector w) {
  check_same_size("the variate's number of rows", rows(y), "the number of inverse scales", rows(w));
  check_same_size("the variate's number of columns", cols(y), "the kernel's", rows(L));
  check_finite("an element of the variate", y);
  check_cholesky_factor_cov("the Cholesky factor", L);
  check_positive_finite("an inverse scale", w);
  matrix[cols(y), rows(y)] white = mdivide_left_tri_low(L, y');
  return -0.5 * columns_dot_self(white) * w + 0.5 * cols(y) * sum(log(w))
         - rows(y) * sum_log_diagonal(L) - num_elements(y) * log_sqrt_two_pi();
}

real multi_gp_lpdf(matrix y, matrix Sigma, vector w) {
  check_finite("an element of the kernel matrix", Sigma);
  return multi_gp_cholesky_lpdf(y | checked_cholesky("the kernel matrix", Sigma), w);
}

real factored_student_t_lpdf(vector y, real nu, vector mu, matrix L, real log_scale) {
  real half = 0.5 * rows(y);
  return -(0.5 * nu + half) * unchecked_log1p(squared_mahalanobis(y, mu, L) * inv(nu))
         + lgamma_difference(half_degrees(nu), half) - half * (log(nu) + log_pi()) - log_scale;
}

real multi_student_t_cholesky_lpdf(any y, real nu, any mu, matrix L) {
  check_positive_finite("the number of degrees of freedom", nu);
  check_cholesky_factor_cov("the Cholesky factor", L);
  return factored_student_t_lpdf(as_column(y) | nu, as_column(mu), L, sum_log_diagonal(L));
}

real multi_student_t_lpdf(any y, real nu, any mu, matrix Sigma) {
  return multi_student_t_cholesky_lpdf(y | nu, mu, checked_cholesky("the scale matrix", Sigma));
}

vector factored_student_t_rng(real nu, vector mu, matrix L) {
  return spread_normal_rng(mu, L, sqrt(nu / chi_square_rng(nu)));
}

any multi_student_t_cholesky_rng(real nu, any mu, matrix L) {
  check_cholesky_factor_cov("the Cholesky factor", L);
  return factored_student_t_rng(nu, as_column(mu), L);
}

any multi_student_t_rng(real nu, any mu, matrix Sigma) {
  return multi_student_t_cholesky_rng(nu, mu, checked_cholesky("the scale matrix", Sigma));
}

// The log of the integral of det(x)^(eta - 1) over correlation matrices (Lewandowski, Kurowicka and
// Joe, 2009).
real lkj_log_normaliser(real eta, int K) {
  check_positive("the shape", eta);
  real total = 0;
  for (k in 1:K - 1) {
    total += 0.5 * k * log_pi() - lgamma_difference(eta + 0.5 * (K - 1 - k), 0.5 * k);
  }
  return total;
}

real lkj_corr_lpdf(matrix x, real eta) {
  real log_root = sum_log_diagonal(checked_correlation_factor("the variate", x));
  return 2 * (eta - 1) * log_root - lkj_log_normaliser(eta, rows(x));
}

real lkj_corr_cholesky_lpdf(matrix L, real eta) {
  check_square("the variate", L);
  check_cholesky_factor_cov("the variate", L);
  int K = rows(L);
  real total = 0;
  for (k in 2:K) total += (K - k + 2 * eta - 2) * log(L[k, k]);
  return total - lkj_log_normaliser(eta, K);
}

// As in Stan, the density of the standard deviations and the correlations, with no Jacobian.
real lkj_cov_lpdf(matrix y, vector mu, vector sigma, real eta) {
  check_square("the variate", y);
  check_finite("an element of the variate", y);
  vector[rows(y)] sd = sqrt(diagonal(y));
  return lognormal_lpdf(sd | mu, sigma) + lkj_corr_lpdf(quad_form_diag(y, inv(sd)) | eta);
}

// The partial correlations are independent, and symmetric beta on (-1, 1).
matrix lkj_corr_cholesky_rng(int K, real eta) {
  check_size("the size", K);
  check_positive_finite("the shape", eta);
  vector[corr_matrix_free_size(K, K)] free;
  for (i in 2:K) {
    for (j in 1:i - 1) {
      real shape = eta + 0.5 * (K - 1 - j);
      real first = log_std_gamma_rng(shape);
      free[correlation_place(i, j, K, 1)] = 0.5 * (first - log_std_gamma_rng(shape));
    }
  }
  return correlation_factor(free, K, 1);
}

matrix lkj_corr_rng(int K, real eta) {
  matrix[K, K] L = lkj_corr_cholesky_rng(K, eta);
  return tcrossprod(L);
}

void check_wishart_degrees(real nu, int K) {
  check_finite("the number of degrees of freedom", nu);
  check_greater("the number of degrees of freedom", nu, K - 1);
}

// What the Wishart density and its inverse's share, with A A' as the numerator of the trace and B
// B' as its denominator: the variate and the scale, or for the inverse the scale and the variate.
real wishart_terms(real nu, matrix A, matrix B) {
  int K = rows(A);
  check_wishart_degrees(nu, K);
  return nu * (sum_log_diagonal(A) - sum_log_diagonal(B)) - 0.5 * nu * K * log2()
         - 0.5 * dot_self(mdivide_left_tri_low(B, A)) - lmgamma(K, 0.5 * nu);
}

real wishart_lpdf(matrix W, real nu, matrix S) {
  matrix[rows(W), cols(W)] L = checked_cholesky("the variate", W);
  return wishart_terms(nu, L, checked_cholesky("the scale matrix", S))
         - (rows(W) + 1) * sum_log_diagonal(L);
}

real inv_wishart_lpdf(matrix W, real nu, matrix S) {
  matrix[rows(W), cols(W)] L = checked_cholesky("the variate", W);
  return wishart_terms(nu, checked_cholesky("the scale matrix", S), L)
         - (rows(W) + 1) * sum_log_diagonal(L);
}

// Checks both factors, and returns the terms in the variate's alone.
real wishart_factor_terms(matrix L, matrix L_S) {
  check_square("the variate", L);
  check_square("the scale's factor", L_S);
  check_cholesky_factor_cov("the variate", L);
  check_cholesky_factor_cov("the scale's factor", L_S);
  return log_squaring_jacobian(log(diagonal(L))) - (rows(L) + 1) * sum_log_diagonal(L);
}

real wishart_cholesky_lpdf(matrix L, real nu, matrix L_S) {
  return wishart_factor_terms(L, L_S) + wishart_terms(nu, L, L_S);
}

real inv_wishart_cholesky_lpdf(matrix L, real nu, matrix L_S) {
  return wishart_factor_terms(L, L_S) + wishart_terms(nu, L_S, L);
}

// Bartlett's lower triangular B, for which B B' or, if `transposed`, B' B is standard Wishart.
matrix bartlett_rng(real nu, matrix L_S, int transposed) {
  int K = rows(L_S);
  check_wishart_degrees(nu, K);
  check_square("the scale's factor", L_S);
  check_cholesky_factor_cov("the scale's factor", L_S);
  matrix[K, K] B = rep_matrix(0, K, K);
  for (j in 1:K) {
    B[j, j] = sqrt(chi_square_rng(nu - (transposed ? K - j : j - 1)));
    for (i in j + 1:K) B[i, j] = std_normal_rng();
  }
  return B;
}

matrix wishart_cholesky_rng(real nu, matrix L_S) {
  matrix[rows(L_S), rows(L_S)] B = bartlett_rng(nu, L_S, 0);
  return L_S * B;
}

matrix inv_wishart_cholesky_rng(real nu, matrix L_S) {
  matrix[rows(L_S), rows(L_S)] B = bartlett_rng(nu, L_S, 1);
  return mdivide_right_tri_low(L_S, B);
}

matrix wishart_rng(real nu, matrix S) {
  return tcrossprod(wishart_cholesky_rng(nu, checked_cholesky("the scale matrix", S)));
}

matrix inv_wishart_rng(real nu, matrix S) {
  return tcrossprod(inv_wishart_cholesky_rng(nu, checked_cholesky("the scale matrix", S)));
}
