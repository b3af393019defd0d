// Making, slicing, scanning and sorting arrays and vectors.

// A vector of either kind as a column, or an array of them as an array of columns.
vector as_column(vector x) {
  return x;
}

vector as_column(row_vector x) {
  return x';
}

vector as_column(array[] real x) {
  return to_vector(x);
}

array[] vector as_column(array[] vector x) {
  return x;
}

array[] vector as_column(array[] row_vector x) {
  array[size(x)] vector[num_elements(x) / max(size(x), 1)] columns;
  for (i in 1:size(x)) columns[i] = x[i]';
  return columns;
}

any segment(any x, int first, int n) {
  check_size("the length", n);
  return x[first:first + n - 1];
}

any head(any x, int n) {
  return segment(x, 1, n);
}

any tail(any x, int n) {
  return segment(x, size(x) - n + 1, n);
}

any reverse(any x) {
  int n = size(x);
  array[n] int order;
  for (i in 1:n) order[i] = n + 1 - i;
  return x[order];
}

vector cumulative_sum(vector x) {
  vector[rows(x)] sums;
  real total = 0;
  for (i in 1:rows(x)) {
    total += x[i];
    sums[i] = total;
  }
  return sums;
}

row_vector cumulative_sum(row_vector x) {
  return cumulative_sum(x')';
}

array[] real cumulative_sum(array[] real x) {
  return to_array_1d(cumulative_sum(to_vector(x)));
}

array[] int cumulative_sum(array[] int x) {
  return to_int(cumulative_sum(to_array_1d(to_vector(x))));
}

// An element of +inf takes all the probability.
real exponent_gap(real x, real largest) {
  return with_partials(x == positive_infinity() ? 0.0 : x - largest, x, 1.0);
}

vector softmax(vector x) {
  vector[rows(x)] weights = exp(exponent_gap(x, largest_exponent(x)));
  return weights / sum(weights);
}

vector log_softmax(vector x) {
  check_not_empty("the argument", x);
  real largest = largest_exponent(x);
  return exponent_gap(x, largest) - log(sum(exp(exponent_gap(x, largest))));
}

// Merges sorted runs of doubling width, so equal keys keep their order.
array[] int ascending_order(vector keys) {
  int n = rows(keys);
  array[n] int order;
  array[n] int merged;
  for (i in 1:n) order[i] = i;
  int width = 1;
  while (width < n) {
    for (run in 0:(n - 1) / (2 * width)) {
      int left = 2 * width * run + 1;
      int middle = min(left + width, n + 1);
      int right = middle;
      int last = min(middle + width - 1, n);
      int first = left;
      for (i in first:last) {
        int from_left = left < middle && (right > last || keys[order[left]] <= keys[order[right]]);
        merged[i] = order[from_left ? left : right];
        left += from_left;
        right += 1 - from_left;
      }
    }
    order = merged;
    width *= 2;
  }
  return order;
}

array[] int sort_indices_asc(any x) {
  return ascending_order(to_vector(x));
}

array[] int sort_indices_desc(any x) {
  return ascending_order(-to_vector(x));
}

any sort_asc(any x) {
  check_not_nan("an element", x);
  return x[sort_indices_asc(x)];
}

any sort_desc(any x) {
  check_not_nan("an element", x);
  return x[sort_indices_desc(x)];
}

vector zeros_vector(int n) {
  return rep_vector(0, n);
}

row_vector zeros_row_vector(int n) {
  return rep_row_vector(0, n);
}

array[] real zeros_array(int n) {
  return rep_array(0.0, n);
}

array[] int zeros_int_array(int n) {
  return rep_array(0, n);
}

vector ones_vector(int n) {
  return rep_vector(1, n);
}

row_vector ones_row_vector(int n) {
  return rep_row_vector(1, n);
}

array[] real ones_array(int n) {
  return rep_array(1.0, n);
}

array[] int ones_int_array(int n) {
  return rep_array(1, n);
}

vector uniform_simplex(int n) {
  check_positive("the size", n);
  return rep_vector(1.0 / n, n);
}

array[] int one_hot_int_array(int n, int k) {
  check_lower_upper_bound("the position", k, 1, n);
  array[n] int x;
  for (i in 1:n) x[i] = i == k;
  return x;
}

vector one_hot_vector(int n, int k) {
  return to_vector(one_hot_int_array(n, k));
}

row_vector one_hot_row_vector(int n, int k) {
  return one_hot_vector(n, k)';
}

array[] real one_hot_array(int n, int k) {
  return to_array_1d(one_hot_vector(n, k));
}

// A single point is the upper end, as in Stan.
vector linspaced_vector(int n, real low, real high) {
  check_size("the size", n);
  check_finite("the lower end", low);
  check_finite("the upper end", high);
  check_lower_bound("the upper end", high, low);
  vector[n] x;
  for (i in 1:n) x[i] = i == n ? high : low + (i - 1) * ((high - low) / (n - 1));
  return x;
}

row_vector linspaced_row_vector(int n, real low, real high) {
  return linspaced_vector(n, low, high)';
}

array[] real linspaced_array(int n, real low, real high) {
  return to_array_1d(linspaced_vector(n, low, high));
}

// Equal whole steps or, where there are more points than values, equal repeats. Either may stop
// short of the upper end.
array[] int linspaced_int_array(int n, int low, int high) {
  check_size("the size", n);
  check_lower_bound("the upper end", high, low);
  int span = high - low;
  int stride = max(span / max(n - 1, 1), 1);
  int repeats = (n + span) / (span + 1);
  array[n] int x;
  for (i in 1:n) x[i] = n == 1 ? high : low + stride * ((i - 1) / repeats);
  return x;
}
