// Eigenvalues, QR and singular values through LAPACK, and the matrix exponential.

// A matrix among the results of a routine, after `skipped` words.
matrix matrix_after(vector results, int skipped, int m, int n) {
  return to_matrix(results[skipped + 1:skipped + m * n], m, n);
}

any eigendecompose_sym(matrix A) {
  check_symmetric("the matrix", A);
  int n = rows(A);
  vector[n + n * n] results = routine("eigen", n + n * n, A);
  return (matrix_after(results, n, n, n), results[1:n]);
}

matrix eigenvectors_sym(matrix A) {
  return eigendecompose_sym(A).1;
}

vector eigenvalues_sym(matrix A) {
  return eigendecompose_sym(A).2;
}

// As in Stan, the factors of a matrix without elements are 0 x 0.
int unless_empty(any A, int n) {
  return num_elements(A) == 0 ? 0 : n;
}

any svd(matrix A) {
  int m = unless_empty(A, rows(A));
  int n = unless_empty(A, cols(A));
  int k = min(m, n);
  vector[(m + 1 + n) * k] results = routine("svd", (m + 1 + n) * k, A);
  return (matrix_after(results, 0, m, k), results[m * k + 1:m * k + k],
          matrix_after(results, m * k + k, n, k));
}

matrix svd_U(matrix A) {
  return svd(A).1;
}

vector singular_values(matrix A) {
  return svd(A).2;
}

matrix svd_V(matrix A) {
  return svd(A).3;
}

matrix generalized_inverse(matrix A) {
  int m = unless_empty(A, rows(A));
  int n = unless_empty(A, cols(A));
  matrix[n, m] P;
  if (m > 0 && m >= n) {
    P = to_matrix(routine("pseudo_inverse", m * n, A), n, m);
  } else if (m > 0) {
    P = to_matrix(routine("pseudo_inverse", m * n, A'), m, n)';
  }
  return P;
}

// The Q of a wide matrix is that of its first columns.
any qr_thin(matrix A) {
  int m = unless_empty(A, rows(A));
  int n = unless_empty(A, cols(A));
  int k = min(m, n);
  vector[(m + k) * k] results = routine("qr", (m + k) * k, A[:, 1:k]);
  matrix[m, k] Q = matrix_after(results, 0, m, k);
  matrix[k, n] R;
  R[:, 1:k] = matrix_after(results, m * k, k, k);
  if (n > k) R[:, k + 1:n] = Q' * A[:, k + 1:n];
  return (Q, R);
}

matrix qr_thin_Q(matrix A) {
  return qr_thin(A).1;
}

matrix qr_thin_R(matrix A) {
  return qr_thin(A).2;
}

matrix qr_R(matrix A) {
  int m = unless_empty(A, rows(A));
  int n = unless_empty(A, cols(A));
  return append_row(qr_thin_R(A), rep_matrix(0, m - min(m, n), n));
}

// Q's columns beyond those of the thin factor, and their derivatives, depend on the algorithm. These
// are Stan's Householder reflections, applied to A and to the identity beside it.
matrix qr_Q(matrix A) {
  int m = unless_empty(A, rows(A));
  int n = min(m, cols(A));
  matrix[m, n + m] both = append_col(A[1:m, 1:n], identity_matrix(m));
  for (k in 1:n) {
    vector[m - k + 1] v = both[k:m, k];
    real below = dot_self(v[2:]);
    if (below > 0) {
      v[1] += (v[1] < 0 ? -1 : 1) * sqrt(square(v[1]) + below);
      row_vector[n + m] along = (2 / dot_self(v)) * (v' * both[k:m]);
      for (i in k:m) both[i] -= v[i - k + 1] * along;
    }
    if (both[k, k] < 0) both[k] = -both[k];
  }
  return both[:, n + 1:n + m]';
}

any qr(matrix A) {
  return (qr_Q(A), qr_R(A));
}

// Scaling and squaring around the [7/7] Pade approximant, which is exact to rounding for a norm up
// to 0.95 (Higham, 2005).
matrix matrix_exp(matrix A) {
  check_square("the matrix", A);
  int n = rows(A);
  real norm = 0;
  for (i in 1:n) norm = fmax(norm, sum(abs(A[i])));
  int n_squarings = 0;
  real scale = 1;
  while (norm * scale > 0.95 && is_finite(norm)) {
    n_squarings += 1;
    scale *= 0.5;
  }
  matrix[n, n] power = scale * A;
  matrix[n, n] numerator = identity_matrix(n);
  matrix[n, n] denominator = numerator;
  real coefficient = 1;
  for (k in 1:7) {
    coefficient *= (8.0 - k) / (k * (15 - k));
    numerator += coefficient * power;
    denominator += (k % 2 == 0 ? coefficient : -coefficient) * power;
    if (k < 7) power = scale * (power * A);
  }
  matrix[n, n] E = mdivide_left(denominator, numerator);
  for (k in 1:n_squarings) E = E * E;
  return E;
}

matrix matrix_exp_multiply(matrix A, matrix B) {
  return matrix_exp(A) * B;
}

matrix scale_matrix_exp_multiply(real t, matrix A, matrix B) {
  return matrix_exp(t * A) * B;
}
