// Factorisations and linear systems: through LAPACK, or as plain loops where the matrix is small or
// the code runs on a GPU.

int suits_lapack(int n) {
  return !on_gpu() && n >= 20;
}

// For one column, copying the matrix to LAPACK costs as much as the solution itself.
int suits_lapack(int n, int n_columns) {
  return suits_lapack(n) && n_columns >= 4;
}

// Reads the lower triangle, and rejects a matrix that is not positive definite.
matrix checked_cholesky(any what, matrix A) {
  check_symmetric(what, A);
  int n = rows(A);
  matrix[n, n] L = rep_matrix(0, n, n);
  if (suits_lapack(n)) {
    L = to_matrix(routine("cholesky", n * n, A), n, n);
    if (!(L[n, n] > 0)) reject(what, " is not positive definite");
  } else {
    for (j in 1:n) {
      real pivot = A[j, j] - dot_self(L[j, 1:j - 1]);
      if (!(pivot > 0)) reject(what, " is not positive definite");
      real root = sqrt(pivot);
      L[j, j] = root;
      for (i in j + 1:n) L[i, j] = (A[i, j] - dot_product(L[i, 1:j - 1], L[j, 1:j - 1])) / root;
    }
  }
  return L;
}

matrix cholesky_decompose(matrix A) {
  return checked_cholesky("the matrix", A);
}

// Half the log determinant of L L'.
real sum_log_diagonal(matrix L) {
  return sum(log(diagonal(L)));
}

real log_determinant_spd(matrix A) {
  return 2 * sum_log_diagonal(cholesky_decompose(A));
}

void check_system(matrix A, int n) {
  check_square("the matrix", A);
  check_same_size("the size of the other side", n, "that of the matrix", rows(A));
}

matrix solved(any name, matrix A, matrix B) {
  return to_matrix(routine(name, num_elements(B), A, B), rows(B), cols(B));
}

vector mdivide_left_tri_low(matrix L, vector b) {
  check_system(L, rows(b));
  vector[rows(b)] x;
  for (i in 1:rows(b)) x[i] = (b[i] - dot_product(L[i, 1:i - 1], x[1:i - 1])) / L[i, i];
  return x;
}

matrix mdivide_left_tri_low(matrix L, matrix B) {
  check_system(L, rows(B));
  matrix[rows(B), cols(B)] X;
  if (suits_lapack(rows(B), cols(B))) {
    X = solved("solve_lower", L, B);
  } else {
    for (j in 1:cols(B)) X[:, j] = mdivide_left_tri_low(L, B[:, j]);
  }
  return X;
}

// Reads the upper triangle of U.
matrix back_substitute(matrix U, matrix B) {
  int n = rows(B);
  check_system(U, n);
  matrix[n, cols(B)] X;
  if (suits_lapack(n, cols(B))) {
    X = solved("solve_upper", U, B);
  } else {
    for (j in 1:cols(B)) {
      for (back in 1:n) {
        int i = n + 1 - back;
        X[i, j] = (B[i, j] - dot_product(U[i, i + 1:n], X[i + 1:n, j])) / U[i, i];
      }
    }
  }
  return X;
}

matrix mdivide_right_tri_low(matrix B, matrix L) {
  return back_substitute(L', B')';
}

row_vector mdivide_right_tri_low(row_vector b, matrix L) {
  return row(mdivide_right_tri_low(to_matrix(b), L), 1);
}

matrix mdivide_left_spd(matrix A, matrix B) {
  matrix[rows(A), cols(A)] L = cholesky_decompose(A);
  return back_substitute(L', mdivide_left_tri_low(L, B));
}

vector mdivide_left_spd(matrix A, vector b) {
  return col(mdivide_left_spd(A, to_matrix(b)), 1);
}

any mdivide_right_spd(any B, matrix A) {
  return mdivide_left_spd(A, B')';
}

matrix chol2inv(matrix L) {
  check_lower_triangular("the factor", L);
  return crossprod(mdivide_left_tri_low(L, identity_matrix(rows(L))));
}

matrix inverse_spd(matrix A) {
  return chol2inv(cholesky_decompose(A));
}

// Gaussian elimination with partial pivoting, until the first rows(M) columns are upper triangular;
// what lies below their diagonal is left over. An exchange of rows negates one of them, which keeps
// the determinant.
matrix eliminate(matrix M) {
  int n = rows(M);
  matrix[n, cols(M)] U = M;
  for (k in 1:n - 1) {
    int best = k;
    for (i in k + 1:n) {
      if (abs(U[i, k]) > abs(U[best, k])) best = i;
    }
    if (best != k) {
      row_vector[cols(M)] displaced = U[k];
      U[k] = U[best];
      U[best] = -displaced;
    }
    if (U[k, k] != 0) {
      for (i in k + 1:n) {
        real factor = U[i, k] / U[k, k];
        for (j in k + 1:cols(M)) U[i, j] -= factor * U[k, j];
      }
    }
  }
  return U;
}

matrix mdivide_left(matrix A, matrix B) {
  int n = rows(B);
  check_system(A, n);
  matrix[n, cols(B)] X;
  if (suits_lapack(n)) {
    X = solved("solve", A, B);
  } else {
    matrix[n, n + cols(B)] U = eliminate(append_col(A, B));
    X = back_substitute(U[:, 1:n], U[:, n + 1:n + cols(B)]);
  }
  return X;
}

vector mdivide_left(matrix A, vector b) {
  return col(mdivide_left(A, to_matrix(b)), 1);
}

any mdivide_right(any B, matrix A) {
  return mdivide_left(A', B')';
}

matrix inverse(matrix A) {
  return mdivide_left(A, identity_matrix(rows(A)));
}

real determinant(matrix A) {
  check_square("the matrix", A);
  if (!suits_lapack(rows(A))) return prod(diagonal(eliminate(A)));
  vector[2] logarithm_and_sign = routine("determinant", 2, A);
  return logarithm_and_sign[2] * exp(logarithm_and_sign[1]);
}

real log_determinant(matrix A) {
  check_square("the matrix", A);
  if (!suits_lapack(rows(A))) return sum(log(abs(diagonal(eliminate(A)))));
  return routine("determinant", 2, A)[1];
}
