// The constrained vector types, and the matrices whose rows or columns are such vectors.

// How far Stan lets a sum or a norm stray from its constraint.
real constraint_tolerance() {
  return 1e-8;
}

void check_total(any what, any measure, real total, real expected) {
  if (!(abs(total - expected) <= constraint_tolerance())) {
    reject(what, " has ", measure, " of ", total, ", which is ", total - expected, " away from ",
           expected);
  }
}

void check_ordered(any what, vector x) {
  for (i in 2:rows(x)) {
    if (!(x[i] > x[i - 1])) {
      reject(what, " must increase, but element ", i, " is ", x[i], ", after ", x[i - 1]);
    }
  }
}

int ordered_free_size(int n) {
  return n;
}

vector ordered_constrain(vector free) {
  vector[rows(free)] steps;
  if (rows(free) > 0) steps[1] = free[1];
  for (i in 2:rows(free)) steps[i] = exp(free[i]);
  return cumulative_sum(steps);
}

vector ordered_jacobian(vector free) {
  jacobian += sum(free[2:rows(free)]);
  return ordered_constrain(free);
}

vector ordered_unconstrain(vector x) {
  check_ordered("the value", x);
  vector[rows(x)] free = x;
  for (i in 2:rows(x)) free[i] = log(x[i] - x[i - 1]);
  return free;
}

void check_no_negative_element(any what, vector x) {
  for (i in 1:rows(x)) {
    if (!(x[i] >= 0)) reject("element ", i, " of ", what, " is ", x[i], ", but must be at least 0");
  }
}

void check_positive_ordered(any what, vector x) {
  check_no_negative_element(what, x);
  check_ordered(what, x);
}

int positive_ordered_free_size(int n) {
  return n;
}

vector positive_ordered_constrain(vector free) {
  return cumulative_sum(exp(free));
}

vector positive_ordered_jacobian(vector free) {
  jacobian += sum(free);
  return positive_ordered_constrain(free);
}

vector positive_ordered_unconstrain(vector x) {
  check_positive_ordered("the value", x);
  vector[rows(x)] free = ordered_unconstrain(x);
  if (rows(x) > 0) free[1] = log(x[1]);
  return free;
}

void check_unit_vector(any what, vector x) {
  check_total(what, "a sum of squares", dot_self(x), 1);
}

int unit_vector_free_size(int n) {
  check_positive("the size", n);
  return n;
}

vector unit_vector_constrain(vector free) {
  real norm = norm2(free);
  check_positive_finite("the length of the unconstrained vector", norm);
  return free / norm;
}

// The length is not identified, so it is given the distribution that a standard normal vector's
// has.
vector unit_vector_jacobian(vector free) {
  jacobian += -0.5 * dot_self(free);
  return unit_vector_constrain(free);
}

vector unit_vector_unconstrain(vector x) {
  check_unit_vector("the value", x);
  return x;
}

// Multiplies by the orthonormal basis of the vectors that sum to 0 whose member i is
// (1, ..., 1, -i, 0, ..., 0) / sqrt(i (i + 1)), with i ones.
vector from_helmert(vector free) {
  int n = rows(free);
  vector[n + 1] x;
  real later = 0;
  for (back in 1:n) {
    int i = n + 1 - back;
    real weight = free[i] * inv_sqrt(i * (i + 1.0));
    x[i + 1] = later - i * weight;
    later += weight;
  }
  x[1] = later;
  return x;
}

// Multiplies by its transpose, which ignores a constant added to x.
vector to_helmert(vector x) {
  vector[rows(x)] sums = cumulative_sum(x);
  vector[rows(x) - 1] free;
  for (i in 1:rows(free)) free[i] = (sums[i] - i * x[i + 1]) * inv_sqrt(i * (i + 1.0));
  return free;
}

// The free length of a vector whose sum is fixed.
int one_fewer(int n) {
  check_positive("the size", n);
  return n - 1;
}

void check_sum_to_zero_vector(any what, vector x) {
  check_not_empty(what, x);
  check_total(what, "a sum", sum(x), 0);
}

int sum_to_zero_vector_free_size(int n) {
  return one_fewer(n);
}

vector sum_to_zero_vector_jacobian(vector free) {
  return from_helmert(free);
}

vector sum_to_zero_vector_unconstrain(vector x) {
  check_sum_to_zero_vector("the value", x);
  return to_helmert(x);
}

void check_simplex(any what, vector x) {
  check_total(what, "a sum", sum(x), 1);
  check_no_negative_element(what, x);
}

int simplex_free_size(int n) {
  return one_fewer(n);
}

vector simplex_constrain(vector free) {
  return softmax(from_helmert(free));
}

vector simplex_jacobian(vector free) {
  int K = rows(free) + 1;
  vector[K] centred = from_helmert(free);
  real normaliser = log_sum_exp(centred);
  jacobian += 0.5 * log(K) - K * normaliser;
  return exp(centred - normaliser);
}

vector simplex_unconstrain(vector x) {
  check_simplex("the value", x);
  return to_helmert(log(x));
}

void check_sum_to_zero_matrix(any what, matrix x) {
  check_not_empty(what, x);
  for (i in 1:rows(x)) check_total(what, "a row with a sum", sum(x[i]), 0);
  for (j in 1:cols(x)) check_total(what, "a column with a sum", sum(x[:, j]), 0);
}

int sum_to_zero_matrix_free_size(int n, int m) {
  return one_fewer(n) * one_fewer(m);
}

// Each column through from_helmert, with its first element moved to the end as Stan has it, and the
// result transposed. Twice over, that treats columns and rows.
matrix columns_from_helmert(matrix free) {
  int n = rows(free);
  matrix[cols(free), n + 1] x;
  for (j in 1:cols(free)) {
    vector[n + 1] column = from_helmert(free[:, j]);
    x[j] = append_row(column[2:n + 1], column[1])';
  }
  return x;
}

matrix columns_to_helmert(matrix x) {
  int n = rows(x);
  matrix[cols(x), n - 1] free;
  for (j in 1:cols(x)) free[j] = to_helmert(append_row(x[n, j], x[1:n - 1, j]))';
  return free;
}

matrix sum_to_zero_matrix_jacobian(vector free, int n, int m) {
  return sum_to_zero_constrain(to_matrix(free, n - 1, m - 1));
}

vector sum_to_zero_matrix_unconstrain(matrix x) {
  return to_vector(sum_to_zero_unconstrain(x));
}

vector sum_to_zero_constrain(vector free) {
  return from_helmert(free);
}

matrix sum_to_zero_constrain(matrix free) {
  return columns_from_helmert(columns_from_helmert(free));
}

any sum_to_zero_jacobian(any free) {
  return sum_to_zero_constrain(free);
}

vector sum_to_zero_unconstrain(vector x) {
  return sum_to_zero_vector_unconstrain(x);
}

matrix sum_to_zero_unconstrain(matrix x) {
  check_sum_to_zero_matrix("the value", x);
  return columns_to_helmert(columns_to_helmert(x));
}

void check_column_stochastic_matrix(any what, matrix x) {
  check_nonnegative(what, x);
  for (j in 1:cols(x)) check_total(what, "a column with a sum", sum(x[:, j]), 1);
}

int column_stochastic_matrix_free_size(int n, int m) {
  return one_fewer(n) * m;
}

matrix column_stochastic_matrix_jacobian(vector free, int n, int m) {
  return stochastic_column_jacobian(to_matrix(free, n - 1, m));
}

vector column_stochastic_matrix_unconstrain(matrix x) {
  return to_vector(stochastic_column_unconstrain(x));
}

matrix stochastic_column_constrain(matrix free) {
  matrix[rows(free) + 1, cols(free)] x;
  for (j in 1:cols(free)) x[:, j] = simplex_constrain(free[:, j]);
  return x;
}

matrix stochastic_column_jacobian(matrix free) {
  matrix[rows(free) + 1, cols(free)] x;
  for (j in 1:cols(free)) x[:, j] = simplex_jacobian(free[:, j]);
  return x;
}

matrix stochastic_column_unconstrain(matrix x) {
  matrix[rows(x) - 1, cols(x)] free;
  for (j in 1:cols(x)) free[:, j] = simplex_unconstrain(x[:, j]);
  return free;
}

void check_row_stochastic_matrix(any what, matrix x) {
  check_nonnegative(what, x);
  for (i in 1:rows(x)) check_total(what, "a row with a sum", sum(x[i]), 1);
}

int row_stochastic_matrix_free_size(int n, int m) {
  return n * one_fewer(m);
}

matrix row_stochastic_matrix_jacobian(vector free, int n, int m) {
  return stochastic_row_jacobian(to_matrix(free, n, m - 1));
}

vector row_stochastic_matrix_unconstrain(matrix x) {
  return to_vector(stochastic_row_unconstrain(x));
}

matrix stochastic_row_constrain(matrix free) {
  return stochastic_column_constrain(free')';
}

matrix stochastic_row_jacobian(matrix free) {
  return stochastic_column_jacobian(free')';
}

matrix stochastic_row_unconstrain(matrix x) {
  return stochastic_column_unconstrain(x')';
}
