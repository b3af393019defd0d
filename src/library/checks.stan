// Checks of arguments. `what` names the argument for the user. Unless one says otherwise, a check
// rejects NaN.

int is_finite(real x) {
  return abs(x) < positive_infinity();
}

void require(int holds, any what, real x, any requirement) {
  if (!holds) reject(what, " is ", x, ", but must be ", requirement);
}

void check_not_nan(any what, real x) {
  require(x == x, what, x, "a number");
}

void check_finite(any what, real x) {
  require(is_finite(x), what, x, "finite");
}

void check_positive(any what, real x) {
  require(x > 0, what, x, "positive");
}

void check_positive_finite(any what, real x) {
  require(x > 0 && x < positive_infinity(), what, x, "positive and finite");
}

void check_nonnegative(any what, real x) {
  require(x >= 0, what, x, "at least 0");
}

void check_nonnegative_finite(any what, real x) {
  require(x >= 0 && x < positive_infinity(), what, x, "at least 0 and finite");
}

void check_greater(any what, real x, real low) {
  if (!(x > low)) reject(what, " is ", x, ", but must be greater than ", low);
}

void check_less(any what, real x, real high) {
  if (!(x < high)) reject(what, " is ", x, ", but must be less than ", high);
}

void check_lower_bound(any what, real x, real low) {
  if (!(x >= low)) reject(what, " is ", x, ", but must be at least ", low);
}

void check_upper_bound(any what, real x, real high) {
  if (!(x <= high)) reject(what, " is ", x, ", but must be at most ", high);
}

void check_lower_upper_bound(any what, real x, real low, real high) {
  if (!(x >= low && x <= high)) {
    reject(what, " is ", x, ", but must be between ", low, " and ", high);
  }
}

void check_probability(any what, real x) {
  check_lower_upper_bound(what, x, 0, 1);
}

// The domain of a mathematical function, which passes NaN on.
void check_domain(real x, real low, real high) {
  if (x < low) reject("the argument is ", x, ", but must be at least ", low);
  if (x > high) reject("the argument is ", x, ", but must be at most ", high);
}

// A wrong size is wrong for every proposal, so these end the run.

void check_not_empty(any what, any x) {
  if (num_elements(x) == 0) fatal_error(what, " is empty, but must have an element");
}

void check_size(any what, int n) {
  if (n < 0) fatal_error(what, " is ", n, ", but must be at least 0");
}

void check_same_size(any what, int n, any other, int expected) {
  if (n != expected) {
    fatal_error(what, " is ", n, ", but must equal ", other, ", which is ", expected);
  }
}

void check_square(any what, any x) {
  if (rows(x) != cols(x)) {
    fatal_error(what, " has ", rows(x), " rows and ", cols(x), " columns, but must be square");
  }
}
