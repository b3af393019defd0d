// Constants, and functions of scalars that need no care in the tails.

real pi() {
  return 3.141592653589793;
}

real e() {
  return 2.718281828459045;
}

real sqrt2() {
  return 1.4142135623730951;
}

real log2() {
  return 0.6931471805599453;
}

real log10() {
  return 2.302585092994046;
}

real machine_precision() {
  return 2.220446049250313e-16;
}

real log_pi() {
  return 1.1447298858494002;
}

real log_sqrt_two_pi() {
  return 0.9189385332046728;
}

real inv_sqrt_two_pi() {
  return 0.3989422804014327;
}

real two_over_sqrt_pi() {
  return 1.1283791670955126;
}

int abs(int n) {
  return n < 0 ? -n : n;
}

int min(int a, int b) {
  return a < b ? a : b;
}

int max(int a, int b) {
  return a > b ? a : b;
}

int int_step(real x) {
  return x > 0;
}

real step(real x) {
  return x < 0 ? 0.0 : 1.0;
}

int is_nan(real x) {
  return x != x;
}

int is_inf(real x) {
  return abs(x) == positive_infinity();
}

real fdim(real x, real y) {
  return x <= y ? 0.0 : x - y;
}

real fma(real x, real y, real z) {
  return x * y + z;
}

real square(real x) {
  return with_partials(x * x, x, 2 * x);
}

real inv(real x) {
  real f = 1 / x;
  return with_partials(f, x, -f * f);
}

real inv_square(real x) {
  return square(inv(x));
}

real inv_sqrt(real x) {
  real f = 1 / sqrt(x);
  return with_partials(f, x, -0.5 * f * f * f);
}

real exp2(real x) {
  return pow(2, x);
}

real ldexp(real x, int n) {
  return x * pow(2, n / 2) * pow(2, n - n / 2);  // 2^n alone can overflow where x 2^n does not
}

// Exact at the powers of the base, so that floor(log2(8)) is 3 and floor(log10(1000)) is 3.
real log_in_base(real x, real base, real log_base) {
  real f = log(x) / log_base;
  real whole = round(f);
  int exact = abs(f - whole) < 1e-12 && pow(base, whole) == x;
  return with_unbounded_partials(exact ? whole : f, x, 1 / (x * log_base));
}

real log2(real x) {
  return log_in_base(x, 2, log2());
}

real log10(real x) {
  return log_in_base(x, 10, log10());
}
