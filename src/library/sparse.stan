// Matrices of m rows and n columns in compressed sparse row form. Row i has the values
// w[u[i]:u[i + 1] - 1], in the columns that v gives at the same places.

void check_csr(int m, vector w, array[] int v, array[] int u) {
  check_same_size("the number of row starts", size(u), "one more than the number of rows", m + 1);
  check_same_size("the number of column indices", size(v), "the number of values", rows(w));
  check_same_size("the last row start", u[m + 1], "one more than the number of values",
                  rows(w) + 1);
}

vector csr_matrix_times_vector(int m, int n, vector w, array[] int v, array[] int u, vector b) {
  check_csr(m, w, v, u);
  check_same_size("the size of the vector", rows(b), "the number of columns", n);
  vector[m] y;
  for (i in 1:m) {
    real total = 0;
    for (k in u[i]:u[i + 1] - 1) total += w[k] * b[v[k]];
    y[i] = total;
  }
  return y;
}

matrix csr_to_dense_matrix(int m, int n, vector w, array[] int v, array[] int u) {
  check_csr(m, w, v, u);
  matrix[m, n] A = rep_matrix(0, m, n);
  for (i in 1:m) {
    for (k in u[i]:u[i + 1] - 1) A[i, v[k]] = w[k];
  }
  return A;
}

array[] int csr_extract_u(matrix A) {
  array[rows(A) + 1] int u;
  u[1] = 1;
  for (i in 1:rows(A)) {
    u[i + 1] = u[i];
    for (element in A[i]) u[i + 1] += element != 0;
  }
  return u;
}

array[] int csr_extract_v(matrix A) {
  array[csr_extract_u(A)[rows(A) + 1] - 1] int v;
  int k = 0;
  for (i in 1:rows(A)) {
    for (j in 1:cols(A)) {
      if (A[i, j] != 0) {
        k += 1;
        v[k] = j;
      }
    }
  }
  return v;
}

vector csr_extract_w(matrix A) {
  array[rows(A) + 1] int u = csr_extract_u(A);
  array[u[rows(A) + 1] - 1] int v = csr_extract_v(A);
  vector[size(v)] w;
  for (i in 1:rows(A)) {
    for (k in u[i]:u[i + 1] - 1) w[k] = A[i, v[k]];
  }
  return w;
}

tuple(vector, array[] int, array[] int) csr_extract(matrix A) {
  return (csr_extract_w(A), csr_extract_v(A), csr_extract_u(A));
}
