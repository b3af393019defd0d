// Functions from the elements of a container to one number.

real mean(any x) {
  check_not_empty("the argument", x);
  return sum(1.0 * x) / num_elements(x);
}

real variance(any x) {
  real centre = mean(x);
  return dot_self(x - centre) / max(num_elements(x) - 1, 1);
}

real sd(any x) {
  real centre = mean(x);
  return root_of_squares(x - centre, max(num_elements(x) - 1, 1));
}

real prod(any x) {
  real product = 1;
  for (element in x) product *= element;
  return product;
}

int prod(array[] int x) {
  int product = 1;
  for (element in x) product *= element;
  return product;
}

real min(any x) {
  real least = not_a_number();
  for (element in x) least = fmin(least, element);
  return num_elements(x) == 0 ? positive_infinity() : least;
}

real max(any x) {
  real most = not_a_number();
  for (element in x) most = fmax(most, element);
  return num_elements(x) == 0 ? negative_infinity() : most;
}

// The largest that a real can stand for.
int largest_int() {
  return to_int(9223372036854774784.0);
}

int min(array[] int x) {
  check_not_empty("the argument", x);
  int least = largest_int();
  for (element in x) least = min(least, element);
  return least;
}

int max(array[] int x) {
  check_not_empty("the argument", x);
  int most = -largest_int();
  for (element in x) most = max(most, element);
  return most;
}

real dot_product(any x, any y) {
  return sum(to_vector(x) .* to_vector(y));
}

real dot_self(any x) {
  return sum(square(x));
}

real norm1(any x) {
  return sum(abs(to_vector(x)));
}

// sqrt(dot_self(x) / n), which is summed again on another scale if the squares are out of range.
real root_of_squares(any x, real n) {
  real squares = dot_self(x);
  real root = sqrt(squares / n);
  if (squares > 1e300 || squares < 1e-280) {
    real unit = squares > 1 ? 1e180 : 1e-180;
    root = unit * sqrt(dot_self(x / unit) / n);
  }
  return root;
}

real norm2(any x) {
  return root_of_squares(to_vector(x), 1);
}

real squared_distance(any x, any y) {
  return dot_self(to_vector(x) - to_vector(y));
}

real squared_distance(real x, real y) {
  check_finite("the first argument", x);
  check_finite("the second argument", y);
  return square(x - y);
}

real distance(any x, any y) {
  return norm2(to_vector(x) - to_vector(y));
}

// The largest element, for a caller whose result does not depend on it: it has no derivative.
real largest_exponent(any x) {
  real top = negative_infinity();
  for (element in x) top = primitive("fmax", top, element);
  return top;
}

// What to subtract from x before exp.
real exponent_shift(any x) {
  real top = largest_exponent(x);
  return is_finite(top) ? top : 0.0;
}

real log_sum_exp(any x) {
  real shift = exponent_shift(x);
  real total = sum(exp(x - shift));
  return with_partials(shift + log(total), total, total == 0 ? 0.0 : 1 / total);
}

int rank(any x, int i) {
  real pivot = x[i];
  int below = 0;
  for (element in x) below += element < pivot;
  return below;
}

// Interpolates between the order statistics, as R's default does. As in Stan, an empty sample has
// the quantile 0, and no list of quantiles.
real quantile(any x, real p) {
  return sorted_quantile(sort_asc(to_vector(x)), p);
}

array[] real quantile(any x, array[] real p) {
  vector[size(x)] sorted = sort_asc(to_vector(x));
  array[size(p)] real quantiles = sorted_quantile(sorted, p);
  return head(quantiles, size(x) > 0 ? size(p) : 0);
}

real sorted_quantile(vector sorted, real p) {
  check_probability("the probability", p);
  if (rows(sorted) == 0) return 0;
  real place = 1 + (rows(sorted) - 1) * p;
  int i = to_int(place);
  if (place == i) return sorted[i];
  return (i + 1 - place) * sorted[i] + (place - i) * sorted[i + 1];
}
