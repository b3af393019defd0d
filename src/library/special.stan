// Functions built on the gamma and beta functions, and Owen's T.

real lbeta(real a, real b) {
  check_domain(a, 0, positive_infinity());
  check_domain(b, 0, positive_infinity());
  return unchecked_lbeta(a, b);
}

// With a negative argument, Stan's is the absolute value.
real beta(real a, real b) {
  if (a < 0 || b < 0) return exp(lgamma(a) + lgamma(b) - lgamma(a + b));
  return exp(unchecked_lbeta(a, b));
}

real lmgamma(int k, real x) {
  real total = 0.25 * k * (k - 1) * log_pi();
  for (j in 1:k) total += lgamma(x + 0.5 * (1 - j));
  return total;
}

real unchecked_lchoose(real n, real k) {
  real f = k == 0 && n == n || k == n ? 0.0
           : -unchecked_log1p(n) - unchecked_lbeta(n - k + 1, k + 1);
  return with_partials(f, n, digamma_difference(n - k + 1, k),
                       k, digamma(n - k + 1) - digamma(k + 1));
}

real lchoose(real n, real k) {
  check_domain(n, -1, positive_infinity());
  check_domain(k, -1, n + 1);
  return unchecked_lchoose(n, k);
}

int choose(int n, int k) {
  check_nonnegative("the first argument", n);
  check_nonnegative("the second argument", k);
  real count = k > n ? 0.0 : round(exp(unchecked_lchoose(n, k)));
  check_upper_bound("the result", count, 2147483647);
  return to_int(count);
}

// What Stirling's formula leaves out of lgamma(x), to rounding error from x = 100.
real stirling_remainder(real x) {
  real r = inv(x);
  return r * (1.0 / 12 - square(r) * (1.0 / 360 - square(r) / 1260));
}

// lgamma(x + n) - lgamma(x). For a large x the leading terms of the two cancel analytically.
real lgamma_difference(real x, real n) {
  if (x < 100 || x + n < 100) return lgamma(x + n) - lgamma(x);
  return (x - 0.5) * unchecked_log1p(n * inv(x)) + n * (log(x + n) - 1)
         + (stirling_remainder(x + n) - stirling_remainder(x));
}

// The same for either sign of n, from the smaller of the two arguments.
real signed_lgamma_difference(real x, real n) {
  real sign = n < 0 ? -1.0 : 1.0;
  return sign * lgamma_difference(n < 0 ? x + n : x, sign * n);
}

real log_rising_factorial(real x, real n) {
  if (x <= 0) reject("the first argument is ", x, ", but must be positive");
  return signed_lgamma_difference(x, n);
}

real log_falling_factorial(real x, real n) {
  if (x <= 0) reject("the first argument is ", x, ", but must be positive");
  return -signed_lgamma_difference(x + 1, -n);
}

// x (x + stride) (x + 2 stride) ..., with n factors.
real stepped_product(real x, int n, real stride) {
  check_not_nan("the first argument", x);
  check_nonnegative("the second argument", n);
  real product = 1;
  for (i in 1:n) product *= x + (i - 1) * stride;
  return product;
}

real rising_factorial(real x, int n) {
  return stepped_product(x, n, 1);
}

real falling_factorial(real x, int n) {
  return stepped_product(x, n, -1);
}

int rising_factorial(int x, int n) {
  return to_int(stepped_product(x, n, 1));
}

int falling_factorial(int x, int n) {
  return to_int(stepped_product(x, n, -1));
}

void check_incomplete_gamma(real a, real x) {
  if (a <= 0) reject("the first argument is ", a, ", but must be positive");
  check_domain(x, 0, positive_infinity());
}

real gamma_p(real a, real x) {
  check_incomplete_gamma(a, x);
  return is_nan(a) ? a : exp(log_gamma_p(a, x));
}

real gamma_q(real a, real x) {
  check_incomplete_gamma(a, x);
  return is_nan(a) ? a : exp(log_gamma_q(a, x));
}

// A shape of 0 puts all the mass at one end.
real inc_beta(real a, real b, real x) {
  check_probability("the argument", x);
  if (a == 0 && b > 0) return 1;
  if (b == 0 && a > 0) return x == 1;
  return beta_cdf(x | a, b);
}

real binary_log_loss(int y, real p) {
  return y ? -log(p) : -log1m(p);
}

// The derivative of trigamma.
real tetragamma(real x) {
  real y = x > 0 ? x : 1 - x;
  real total = 0;
  for (k in 0:14) total += 2 / ((y + k) * square(y + k));
  real r = 1 / (y + 15);
  real s = r * r;
  total += s * (1 + r + s * (0.5 - s * (1.0 / 6 - s * (1.0 / 6 - s * (0.3 - s * (5.0 / 6
           - s * 691.0 / 210))))));
  if (x > 0) return -total;
  real angle = pi() * (x - round(x));
  return -total - 2 * cos(angle) * pow(pi() / sin(angle), 3);
}

// Owen's integral for 0 <= a <= 1, in two halves of the part of (0, a) where the integrand matters.
real owens_t_integral(real h, real a) {
  real width = 0.5 * (h * a > 8.6 ? 8.6 / h : a);
  real total = 0;
  for (half in 0:1) {
    for (k in 1:16) {
      real x = width * (half + legendre_node(k));
      total += legendre_weight(k) * exp(-0.5 * square(h * x)) / (1 + x * x);
    }
  }
  return exp(-0.5 * h * h) * width * total / (2 * pi());
}

real owens_t(real h, real a) {
  real ah = h == 0 || a == 0 ? 0.0 : a * h;
  int wide = abs(a) > 1;  // then T(h, a) follows from T(a h, 1 / a)
  real part = owens_t_integral(fmin(abs(wide ? ah : h), 40), wide ? 1 / abs(a) : abs(a));
  real tail_h = 0.5 * erfc(abs(h) / sqrt2());
  real tail_ah = 0.5 * erfc(abs(ah) / sqrt2());
  real f = h != h ? h : wide ? 0.5 * (tail_h + tail_ah) - tail_h * tail_ah - part : part;
  return with_partials(a < 0 ? -f : f,
                       h, -0.5 * inv_sqrt_two_pi() * exp(-0.5 * h * h) * erf(ah / sqrt2()),
                       a, exp(-0.5 * (h * h + ah * ah)) / (2 * pi() * (1 + a * a)));
}
