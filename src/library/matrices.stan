// Parts of matrices, and their products.

vector col(any x, int j) {
  return x[:, j];
}

row_vector row(any x, int i) {
  return x[i];
}

matrix block(any x, int i, int j, int n_rows, int n_cols) {
  check_size("the number of rows", n_rows);
  check_size("the number of columns", n_cols);
  return x[i:i + n_rows - 1, j:j + n_cols - 1];
}

vector sub_col(any x, int i, int j, int n_rows) {
  return segment(x[:, j], i, n_rows);
}

row_vector sub_row(any x, int i, int j, int n_cols) {
  return segment(x[i], j, n_cols);
}

vector diagonal(any x) {
  vector[min(rows(x), cols(x))] d;
  for (i in 1:rows(d)) d[i] = x[i, i];
  return d;
}

real trace(any x) {
  return sum(diagonal(x));
}

matrix add_diag(matrix x, vector d) {
  check_same_size("the size of the vector", rows(d), "that of the diagonal", min(rows(x), cols(x)));
  matrix[rows(x), cols(x)] y = x;
  for (i in 1:rows(d)) y[i, i] += d[i];
  return y;
}

matrix add_diag(matrix x, row_vector d) {
  return add_diag(x, d');
}

matrix add_diag(matrix x, real d) {
  return add_diag(x, rep_vector(d, min(rows(x), cols(x))));
}

matrix diag_matrix(vector d) {
  return add_diag(rep_matrix(0, rows(d), rows(d)), d);
}

matrix identity_matrix(int n) {
  return diag_matrix(rep_vector(1, n));
}

matrix lower_triangle(any x) {
  matrix[rows(x), cols(x)] y;
  for (j in 1:cols(x)) {
    for (i in 1:rows(x)) y[i, j] = i < j ? 0.0 : x[i, j];
  }
  return y;
}

matrix symmetrize_from_lower_tri(matrix x) {
  check_square("the matrix", x);
  matrix[rows(x), rows(x)] y;
  for (j in 1:rows(x)) {
    for (i in 1:rows(x)) y[i, j] = x[max(i, j), min(i, j)];
  }
  return y;
}

matrix diag_pre_multiply(any d, any x) {
  check_same_size("the size of the vector", size(d), "the number of rows", rows(x));
  return rep_matrix(to_vector(d), cols(x)) .* x;
}

matrix diag_post_multiply(any x, any d) {
  check_same_size("the size of the vector", size(d), "the number of columns", cols(x));
  return x .* rep_matrix(to_row_vector(d), rows(x));
}

matrix quad_form_diag(any x, any d) {
  check_square("the matrix", x);
  check_same_size("the size of the vector", size(d), "the number of rows", rows(x));
  // The scales are multiplied first, so that a symmetric matrix stays exactly so.
  return x .* (rep_matrix(to_vector(d), size(d)) .* rep_matrix(to_row_vector(d), size(d)));
}

vector rows_dot_product(any x, any y) {
  return (to_matrix(x) .* to_matrix(y)) * rep_vector(1, cols(x));
}

row_vector columns_dot_product(any x, any y) {
  return rep_row_vector(1, rows(x)) * (to_matrix(x) .* to_matrix(y));
}

vector rows_dot_self(any x) {
  return square(to_matrix(x)) * rep_vector(1, cols(x));
}

row_vector columns_dot_self(any x) {
  return rep_row_vector(1, rows(x)) * square(to_matrix(x));
}

matrix tcrossprod(matrix x) {
  return x * x';
}

matrix crossprod(matrix x) {
  return x' * x;
}

matrix multiply_lower_tri_self_transpose(any x) {
  return tcrossprod(lower_triangle(x));
}

real quad_form(matrix A, vector b) {
  return dot_product(b, A * b);
}

matrix quad_form(matrix A, matrix B) {
  matrix[rows(A), cols(B)] AB = A * B;
  return B' * AB;
}

real quad_form_sym(matrix A, vector b) {
  check_symmetric("the first matrix", A);
  return quad_form(A, b);
}

matrix quad_form_sym(matrix A, matrix B) {
  check_symmetric("the first matrix", A);
  matrix[cols(B), cols(B)] form = quad_form(A, B);
  return 0.5 * (form + form');
}

real trace_dot(matrix A, matrix B) {
  return sum(A .* B');
}

real trace_quad_form(any A, any B) {
  return sum(B .* (A * B));
}

real trace_gen_quad_form(matrix D, matrix A, matrix B) {
  return trace_dot(D, quad_form(A, B));
}

matrix matrix_power(matrix A, int n) {
  check_square("the matrix", A);
  check_nonnegative("the power", n);
  check_finite("an element", A);
  matrix[rows(A), rows(A)] product = identity_matrix(rows(A));
  matrix[rows(A), rows(A)] power = A;
  int rest = n;
  while (rest > 0) {
    if (rest % 2 == 1) product = product * power;
    rest = rest / 2;
    if (rest > 0) power = power * power;
  }
  return product;
}
