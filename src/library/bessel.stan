// Bessel functions. No loop's length depends on x, so they can run in SIMD lanes.

// (-1)^n
int parity_sign(int n) {
  return n % 2 == 0 ? 1 : -1;
}

// log I_v(x) by its power series, for v^2 + x^2 < 100^2. The sums leave out the first term, and a
// factor of x^2 / 4.
real log_bessel_i_series(real v, real x) {
  real q = 0.25 * x * x;
  real term = 1 / (1 + v);
  real harmonic = term;
  real total = term;
  real by_count = term;
  real by_harmonic = term * harmonic;
  for (k in 2:100) {
    real r = 1 / (k * (k + v));
    term *= q * r;
    harmonic += k * r;
    total += term;
    by_count += k * term;
    by_harmonic += harmonic * term;
    if (term < 1e-18 * total) break;
  }
  real share = 1 / (1 + q * total);
  real log_half = log(x) - log2();
  return with_partials((v == 0 ? 0.0 : v * log_half - lgamma(v + 1)) + unchecked_log1p(q * total),
                       v, log_half - digamma(v + 1) - q * by_harmonic * share,
                       x, (v == 0 ? 0.0 : v / x) + 0.5 * x * by_count * share);
}

// The sum of Debye's u_k(p) / v^k for k from 1 to 7 (DLMF 10.41.10), with t = p / v and s = p^2.
real debye_corrections(real t, real s) {
  real u1 = 0.125 - s * 0.20833333333333334;
  real u2 = 0.0703125 - s * (0.4010416666666667 - s * 0.3342013888888889);
  real u3 = 0.0732421875 - s * (0.8912109375 - s * (1.8464626736111112 - s * 1.0258125964506173));
  real u4 = 0.112152099609375 - s * (2.3640869140625 - s * (8.78912353515625
            - s * (11.207002616222994 - s * 4.669584423426247)));
  real u5 = 0.22710800170898438 - s * (7.368794359479632 - s * (42.53499874538846
            - s * (91.81824154324002 - s * (84.63621767460073 - s * 28.212072558200244))));
  real u6 = 0.5725014209747314 - s * (26.491430486951554 - s * (218.1905117442116
            - s * (699.5796273761325 - s * (1059.9904525279999 - s * (765.2524681411817
            - s * 212.57013003921713)))));
  real u7 = 1.7277275025844574 - s * (108.09091978839466 - s * (1200.9029132163525
            - s * (5305.646978613403 - s * (11655.393336864534 - s * (13586.550006434138
            - s * (8061.722181737309 - s * 1919.457662318407))))));
  return t * (u1 + t * (u2 + t * (u3 + t * (u4 + t * (u5 + t * (u6 + t * u7))))));
}

// log I_v(x) - x by Debye's expansion (DLMF 10.41.3), for v^2 + x^2 >= 100^2.
real log_scaled_bessel_i_debye(real v, real x) {
  real r = hypot(v, x);
  real t = inv(r);
  real excess = v * (v / (r + x));  // r - x
  real angle = x < 1 ? log(v + r) - log(x) : asinh(v / x);
  return with_partials(excess - v * angle, v, -angle, x, excess / x) - 0.5 * log(r)
         - log_sqrt_two_pi() + unchecked_log1p(debye_corrections(t, square(v * t)));
}

real log_modified_bessel_first_kind(real v, real x) {
  check_lower_bound("the order", v, -1);
  check_lower_bound("the argument", x, 0);
  if (x == positive_infinity()) return x;
  if (v == positive_infinity() || (x == 0 && (v > 0 || v == -1))) return negative_infinity();
  if (v * v + x * x < 1e4) return log_bessel_i_series(v == -1 ? 1.0 : v, x);
  return x + log_scaled_bessel_i_debye(v, x);
}

real modified_bessel_first_kind(int v, real x) {
  check_not_nan("the argument", x);
  if (x == 0) return v == 0 ? 1.0 : abs(v) == 1 ? 0.5 * x : 0.0;
  return (x < 0 ? parity_sign(v) : 1) * exp(log_modified_bessel_first_kind(abs(v), abs(x)));
}

// The power series of order 0 or 1: of K(x) if `modified`, and otherwise of -pi Y(x) / 2.
real logarithmic_bessel_series(int order, real x, int modified) {
  real q = (modified ? 0.25 : -0.25) * x * x;
  real weight = 0.11593151565841245 - log(x);  // log(2) less Euler's constant
  real term = 1;
  real total = order ? 1.0 : weight;
  for (k in 1:17) {
    term *= q / (k * k);
    weight += 1.0 / k;
    total += term * (order ? 1 - 2 * k * weight : weight);
  }
  return order ? total / x : total;
}

// K(x) e^x of order 0 or 1, for x >= 2. It is the integral over all s of
// exp(-s^2) (1 + s^2 / x)^order / sqrt(2 x + s^2), which the trapezoid rule gets to rounding error.
real scaled_bessel_k_integral(int order, real x) {
  real total = 0.5;
  for (k in 1:21) {
    real s2 = square(0.3 * k);
    total += exp(-s2) * (1 + order * s2 / x) / sqrt(1 + 0.5 * s2 / x);
  }
  return 0.3 * sqrt2() * total / sqrt(x);
}

// Goes up by the ratios of neighbouring orders, since K_0 can underflow where K_n does not.
real modified_bessel_second_kind(int v, real x) {
  if (x <= 0) reject("the argument is ", x, ", but must be positive");
  if (x == positive_infinity()) return 0;
  real k0 = x < 2 ? logarithmic_bessel_series(0, x, 1) : scaled_bessel_k_integral(0, x);
  real k1 = x < 2 ? logarithmic_bessel_series(1, x, 1) : scaled_bessel_k_integral(1, x);
  real log_f = log(k0) - (x < 2 ? 0.0 : x);
  real ratio = k1 / k0;
  for (k in 1:abs(v)) {
    log_f += log(ratio);
    ratio = 1 / ratio + 2 * k / x;
  }
  real f = exp(log_f);
  return with_partials(f, x, f * (abs(v) / x - ratio));
}

// J(x), or Y(x) if `second`, of order 0 or 1, for x >= 4. They are the real and imaginary parts of
// Hankel's function, which is the integral for K taken at -i x.
real hankel_integral(int order, real x, int second) {
  real re = 0.5;
  real im = 0;
  for (k in 1:21) {
    real s2 = square(0.3 * k);
    real y = 0.5 * s2 / x;
    real norm = sqrt(1 + y * y);
    real root_re = sqrt(0.5 * (norm + 1));  // of 1 - i y
    real root_im = -0.5 * y / root_re;
    real weight = exp(-s2) / norm;
    re += weight * (root_re - 2 * order * y * root_im);
    im += weight * (root_im + 2 * order * y * root_re);
  }
  // The phase is x - pi / 4, less a right angle for each of `order` and `second`.
  real c = cos(x) + sin(x);
  real s = sin(x) - cos(x);
  int turns = order + second;
  real wave = turns == 1 ? re * s + im * c : (1 - turns) * (re * c - im * s);
  return 0.6 / pi() * wave / sqrt(x);
}

// J_n(x) or Y_n(x), from that of orders 0 and 1. This is stable for Y, and for J while n < x.
real bessel_upwards(int n, real x, real order_0, real order_1) {
  real f = order_0;
  real above = order_1;
  for (k in 1:n) {
    real next = is_inf(above) ? above : 2 * k / x * above - f;
    f = above;
    above = next;
  }
  return with_partials(f, x, n / x * f - above);
}

// J_n(x) for x <= max(n, 4) by Miller's method: the recurrence runs down from an order where J is
// negligible, and is scaled by J_0 + 2 J_2 + 2 J_4 + ... = 1.
real bessel_j_downwards(int n, real x) {
  int top = n + 24 + to_int(12 * cbrt(n));
  real above = 0;
  real current = 1;
  real total = 0;
  real f = 0;
  real slope = 0;
  for (back in 1:top) {
    int k = top - back;  // the order that this step finds
    real next = 2 * (k + 1) * current - x * above;
    real scale = 1 / (abs(next) + abs(x * current));
    above = x * scale * current;
    current = scale * next;
    total = x * scale * total + (k == 0 ? 1 : k % 2 == 0 ? 2 : 0) * current;
    f = k == n ? current : x * scale * f;
    slope = x * scale * slope + (k == n - 1 ? 0.5 : k == n + 1 ? -0.5 : 0.0) * current;
  }
  return with_partials(f / total, x, (n == 0 ? 2 : 1) * slope / total);
}

real bessel_first_kind(int v, real x) {
  check_not_nan("the argument", x);
  int n = abs(v);
  if (is_inf(x)) return 0;
  if (abs(x) <= max(n, 4)) return (v < 0 ? parity_sign(n) : 1) * bessel_j_downwards(n, x);
  return ((v < 0) != (x < 0) ? parity_sign(n) : 1)
         * bessel_upwards(n, abs(x), hankel_integral(0, abs(x), 0), hankel_integral(1, abs(x), 0));
}

real low_order_bessel_y(int order, real x) {
  return x < 4 ? -2 / pi() * logarithmic_bessel_series(order, x, 0) : hankel_integral(order, x, 1);
}

real bessel_second_kind(int v, real x) {
  if (x <= 0) reject("the argument is ", x, ", but must be positive");
  if (is_inf(x)) return 0;
  return (v < 0 ? parity_sign(v) : 1)
         * bessel_upwards(abs(v), x, low_order_bessel_y(0, x), low_order_bessel_y(1, x));
}
