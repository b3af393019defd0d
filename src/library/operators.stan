// The operators under their names as functions.

any add(any a, any b) {
  return a + b;
}

any subtract(any a, any b) {
  return a - b;
}

any multiply(any a, any b) {
  return a * b;
}

any divide(any a, any b) {
  return a / b;
}

any elt_multiply(any a, any b) {
  return a .* b;
}

any elt_divide(any a, any b) {
  return a ./ b;
}

any plus(any a) {
  return a;
}

any minus(any a) {
  return -a;
}

int modulus(int a, int b) {
  return a % b;
}

int logical_negation(any a) {
  return !a;
}

int logical_and(any a, any b) {
  return a && b;
}

int logical_or(any a, any b) {
  return a || b;
}

int logical_eq(any a, any b) {
  return a == b;
}

int logical_neq(any a, any b) {
  return a != b;
}

int logical_lt(any a, any b) {
  return a < b;
}

int logical_lte(any a, any b) {
  return a <= b;
}

int logical_gt(any a, any b) {
  return a > b;
}

int logical_gte(any a, any b) {
  return a >= b;
}
