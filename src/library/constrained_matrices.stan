// Covariance and correlation matrices, and their Cholesky factors.

void check_symmetric(any what, matrix x) {
  check_square(what, x);
  for (j in 1:cols(x)) {
    for (i in j + 1:rows(x)) {
      if (!(abs(x[i, j] - x[j, i]) <= constraint_tolerance())) {
        reject(what, " must be symmetric, but has ", x[i, j], " at [", i, ", ", j, "] and ",
               x[j, i], " at [", j, ", ", i, "]");
      }
    }
  }
}

void check_lower_triangular(any what, matrix x) {
  for (j in 2:cols(x)) {
    for (i in 1:min(j - 1, rows(x))) {
      if (x[i, j] != 0) {
        reject(what, " must be lower triangular, but has ", x[i, j], " at [", i, ", ", j, "]");
      }
    }
  }
}

void check_free_size(vector free, int expected) {
  check_same_size("the size of the unconstrained vector", rows(free), "the number of free elements",
                  expected);
}

void check_cholesky_factor_cov(any what, matrix L) {
  if (cols(L) > rows(L)) reject(what, " has more columns than rows");
  check_lower_triangular(what, L);
  for (i in 1:cols(L)) {
    if (!(L[i, i] > 0)) {
      reject(what, " must have a positive diagonal, but has ", L[i, i], " at [", i, ", ", i, "]");
    }
  }
}

int cholesky_factor_cov_free_size(int n, int m) {
  check_lower_bound("the number of rows", n, m);
  return m * (m + 1) / 2 + (n - m) * m;
}

// The place of [i, j]. The free elements go row by row, and the diagonal is on the log scale.
int factor_place(int i, int j, int m) {
  return (i <= m ? i * (i - 1) / 2 : m * (m + 1) / 2 + (i - 1 - m) * m) + j;
}

matrix cholesky_factor_cov_constrain(vector free, int n, int m) {
  check_free_size(free, cholesky_factor_cov_free_size(n, m));
  matrix[n, m] L = rep_matrix(0, n, m);
  for (j in 1:m) {
    L[j, j] = exp(free[factor_place(j, j, m)]);
    for (i in j + 1:n) L[i, j] = free[factor_place(i, j, m)];
  }
  return L;
}

matrix cholesky_factor_cov_jacobian(vector free, int n, int m) {
  matrix[n, m] L = cholesky_factor_cov_constrain(free, n, m);
  for (j in 1:m) jacobian += free[factor_place(j, j, m)];
  return L;
}

vector cholesky_factor_cov_unconstrain(matrix L) {
  check_cholesky_factor_cov("the value", L);
  int m = cols(L);
  vector[cholesky_factor_cov_free_size(rows(L), m)] free;
  for (j in 1:m) {
    free[factor_place(j, j, m)] = log(L[j, j]);
    for (i in j + 1:rows(L)) free[factor_place(i, j, m)] = L[i, j];
  }
  return free;
}

void check_cov_matrix(any what, matrix x) {
  matrix[rows(x), cols(x)] L = checked_cholesky(what, x);
}

int cov_matrix_free_size(int n, int m) {
  return cholesky_factor_cov_free_size(n, m);
}

matrix cov_matrix_constrain(vector free, int K) {
  return tcrossprod(cholesky_factor_cov_constrain(free, K, K));
}

// The log Jacobian of the map from L to L L', given the logs of L's diagonal.
real log_squaring_jacobian(vector log_diagonal) {
  int K = rows(log_diagonal);
  real total = K * log2();
  for (k in 1:K) total += (K - k + 1) * log_diagonal[k];
  return total;
}

matrix cov_matrix_jacobian(vector free, int K) {
  matrix[K, K] L = cholesky_factor_cov_jacobian(free, K, K);
  vector[K] log_diagonal;
  for (k in 1:K) log_diagonal[k] = free[factor_place(k, k, K)];
  jacobian += log_squaring_jacobian(log_diagonal);
  return tcrossprod(L);
}

matrix cov_matrix_jacobian(vector free, int n, int m) {
  return cov_matrix_jacobian(free, n);
}

vector cov_matrix_unconstrain(matrix x) {
  return cholesky_factor_cov_unconstrain(checked_cholesky("the value", x));
}

// A correlation's free elements are the atanh of the partial correlations [i, j], i > j. They go
// row by row for a Cholesky factor, and column by column for a correlation matrix.
int correlation_place(int i, int j, int K, int by_row) {
  return by_row ? (i - 1) * (i - 2) / 2 + j : (j - 1) * K - j * (j + 1) / 2 + i;
}

// log(1 - tanh(x)^2), which stays finite where tanh(x) rounds to 1.
real log_tanh_slope(real x) {
  return logistic_kernel(2 * x) + 2 * log2();
}

// Each element of a row takes its partial correlation's share of the length that is left.
matrix correlation_factor(vector free, int K, int by_row) {
  check_free_size(free, corr_matrix_free_size(K, K));
  matrix[K, K] L = rep_matrix(0, K, K);
  for (i in 1:K) {
    real left = 1;
    for (j in 1:i - 1) {
      real x = free[correlation_place(i, j, K, by_row)];
      L[i, j] = left * tanh(x);
      left /= cosh(x);
    }
    L[i, i] = left;
  }
  return L;
}

real log_correlation_jacobian(vector free, int K, int by_row) {
  real total = 0;
  for (i in 2:K) {
    for (j in 1:i - 1) {
      real slope = log_tanh_slope(free[correlation_place(i, j, K, by_row)]);
      total += 0.5 * ((by_row ? i : K) - j + 1) * slope;
    }
  }
  return total;
}

vector free_correlations(matrix L, int by_row) {
  int K = rows(L);
  vector[corr_matrix_free_size(K, K)] free;
  for (i in 2:K) {
    for (j in 1:i - 1) {
      free[correlation_place(i, j, K, by_row)] = asinh(L[i, j] / norm2(L[i, j + 1:i]));
    }
  }
  return free;
}

void check_cholesky_factor_corr(any what, matrix L) {
  check_square(what, L);
  check_cholesky_factor_cov(what, L);
  for (i in 1:rows(L)) check_total(what, "a row with a sum of squares", dot_self(L[i]), 1);
}

int cholesky_factor_corr_free_size(int n, int m) {
  return corr_matrix_free_size(n, m);
}

matrix cholesky_factor_corr_constrain(vector free, int K) {
  return correlation_factor(free, K, 1);
}

matrix cholesky_factor_corr_jacobian(vector free, int K) {
  matrix[K, K] L = correlation_factor(free, K, 1);
  jacobian += log_correlation_jacobian(free, K, 1);
  return L;
}

matrix cholesky_factor_corr_jacobian(vector free, int n, int m) {
  return cholesky_factor_corr_jacobian(free, n);
}

vector cholesky_factor_corr_unconstrain(matrix L) {
  check_cholesky_factor_corr("the value", L);
  return free_correlations(L, 1);
}

// Checks a correlation matrix, and returns its Cholesky factor.
matrix checked_correlation_factor(any what, matrix x) {
  check_square(what, x);
  for (i in 1:rows(x)) check_total(what, "a diagonal element", x[i, i], 1);
  return checked_cholesky(what, x);
}

void check_corr_matrix(any what, matrix x) {
  matrix[rows(x), cols(x)] L = checked_correlation_factor(what, x);
}

int corr_matrix_free_size(int n, int m) {
  return n * (m - 1) / 2;
}

matrix corr_matrix_constrain(vector free, int K) {
  return tcrossprod(correlation_factor(free, K, 0));
}

matrix corr_matrix_jacobian(vector free, int K) {
  matrix[K, K] x = corr_matrix_constrain(free, K);
  jacobian += log_correlation_jacobian(free, K, 0);
  return x;
}

matrix corr_matrix_jacobian(vector free, int n, int m) {
  return corr_matrix_jacobian(free, n);
}

vector corr_matrix_unconstrain(matrix x) {
  return free_correlations(checked_correlation_factor("the value", x), 0);
}
