// Hypergeometric functions. The compiler differentiates their series term by term.

int is_nonpositive_whole(real x) {
  return x <= 0 && x == floor(x);
}

// The number of terms after the first, if one of the parameters ends the series, or else infinity.
real series_degree(any parameters) {
  real degree = positive_infinity();
  for (x in parameters) degree = is_nonpositive_whole(x) ? fmin(degree, -x) : degree;
  return without_partials(degree);
}

void check_hypergeometric(vector a, vector b, real z) {
  check_finite("a numerator parameter", a);
  check_finite("a denominator parameter", b);
  check_finite("the argument", z);
  if (z != 0 && series_degree(b) < series_degree(a)) {
    reject("a denominator parameter is ", -series_degree(b), ", where the function has a pole");
  }
}

// Term k + 1 of the series over term k, without z. If `skips_zeros`, a factor of 0 counts as 1.
real term_ratio(vector a, vector b, int k, int skips_zeros) {
  real above = 1;
  real below = k + 1;
  for (x in a) above *= skips_zeros && x + k == 0 ? 1.0 : x + k;
  for (x in b) below *= x + k;
  return above / below;
}

// The sum of the series, z times its derivative, and the sum of the terms' sizes, which is infinite
// if a million terms are too few. A series that ends is followed further where it can be, since its
// derivative in the parameter that ends it does not end: `size` is that of those terms.
vector hypergeometric_series(vector a, vector b, real z) {
  real degree = series_degree(a);
  int converges = rows(a) <= rows(b) || (rows(a) == rows(b) + 1 && abs(z) < 1);
  real last = fmin(series_degree(b), degree + (converges ? 1e4 : 1.0));
  real settled = fmax(-min(b), 0);  // terms can grow again as they pass a negative b
  real term = 1;
  real size = 1;
  real total = 1;
  real moment = 0;
  real sizes = 1;
  int k = 0;
  while (k < last && k < 1000000) {
    real shrinkage = abs(z * term_ratio(a, b, k, 1));
    term *= z * term_ratio(a, b, k, 0);
    size *= shrinkage;
    k += 1;
    total += term;
    moment += k * term;
    sizes += abs(term);
    if (!(sizes < positive_infinity()) || (k > degree && size > 1e100)) break;
    if (k > settled && k * size < 1e-17 * (1 - shrinkage) * fmin(abs(total), sizes - 1 + 1e-200)) {
      break;
    }
    if (size == 0) break;
  }
  return [total, moment, k < 1000000 ? without_partials(sizes) : positive_infinity()]';
}

real checked_series(vector a, vector b, real z) {
  vector[3] sums = hypergeometric_series(a, b, z);
  if (!is_finite(sums[3])) reject("the series at ", z, " overflows, or converges too slowly");
  if (sums[3] > 1e8 * (abs(sums[1]) + 1e-3)) {
    reject("the series at ", z, " loses more than half of its digits by cancellation");
  }
  return sums[1];
}

// A series of p = q + 1 at z = 1 or near -1, whose terms fall only like k^-(1 + excess). Partial
// sums are extrapolated: at 1 by Richardson's method from doubling lengths, and otherwise by
// Euler's from successive ones.
real extrapolated_series(vector a, vector b, real z) {
  real excess = sum(b) - sum(a);
  if (z == 1 ? excess <= 0 : z == -1 && excess <= -1) reject("the series diverges at ", z);
  real largest = fmax(max(abs(a)), max(abs(b)));
  check_upper_bound("the size of a parameter", largest, 1e4);
  int length = to_int((z == 1 ? 4 : 40) * (4 + fmin(largest, 1e4)));
  vector[9] sums;
  real term = 1;
  real total = 1;
  int k = 0;
  for (i in 1:9) {
    while (k < length) {
      term *= z * term_ratio(a, b, k, 0);
      total += term;
      k += 1;
    }
    sums[i] = total;
    length += z == 1 ? length : 1;
  }
  // The derivative in z converges more slowly by one power, if at all.
  real power = excess > 1.001 ? excess - 1 : excess;
  for (j in 1:8) {
    real ratio = z == 1 ? exp2(1 - j - power) : z;
    for (i in 1:9 - j) sums[i] = (sums[i + 1] - ratio * sums[i]) / (1 - ratio);
  }
  return sums[1];
}

// Up to a constant, the log size of the equation's other solution beside f, from their Wronskian.
real log_error_growth(real a, real b, real c, real z, real rest, real f, real slope) {
  real amplitude = abs(f) + abs(slope) * z * rest / (1 + abs(a) + abs(b) + abs(c));
  return (1 - c) * log(z) + (c - a - b) * log(rest) - 2 * log(amplitude);
}

// F(a, b; c; z) for 0 <= z < 1, with `rest` = 1 - z. The series is summed where it converges fast
// and does not cancel, and Taylor steps of the differential equation go on from there. Unlike the
// connection formulas, they have no trouble where c - a - b is close to a whole number.
real gauss_hypergeometric(real a, real b, real c, real z, real rest) {
  int ends = is_finite(series_degree({a, b}));
  real here = ends || z <= 0.75 ? z : 0.75;
  real f = 1;
  real moment = 0;
  for (attempt in 1:200) {
    vector[3] sums = hypergeometric_series([a, b]', [c]', here);
    f = sums[1];
    moment = sums[2];
    real amplitude = abs(f) + abs(moment) / (1 + abs(a) + abs(b) + abs(c));
    if (sums[3] < (c < 0 ? 1e6 : 1e3) * amplitude) break;
    here = without_partials(0.6 * here);
  }
  int arrived = here == z;
  real ahead = 1 - here;
  real slope = arrived ? 0.0 : moment / here;
  real doubt = log_error_growth(a, b, c, here, ahead, f, slope);
  int steps = 0;
  while (!arrived && steps < 100000) {
    real spread = here * ahead;
    real drift = c - (a + b + 1) * here;
    real h = without_partials(fmin(0.25 * fmin(here, ahead),
                                   2 / (abs(drift) / spread + sqrt(abs(a * b) / spread))));
    real left = z < 0.5 ? z - here : ahead - rest;
    arrived = left <= 1.1 * h;
    if (arrived) h = left;
    // The Taylor terms of orders k and k + 1, the second without one factor of h.
    real term = f;
    real next = slope;
    f += h * slope;
    for (k in 0:37) {
      real after = h * ((k + a) * (k + b) * term - (k + 1) * ((ahead - here) * k + drift) * next)
                   / (spread * (k + 1) * (k + 2));
      term = h * next;
      next = after;
      f += h * after;
      slope += (k + 2) * after;
    }
    here += h;
    ahead -= h;
    steps += 1;
  }
  if (!arrived) reject("the parameters are too large for the argument ", z);
  if (steps > 0 && log_error_growth(a, b, c, z, rest, f, slope) > doubt + 20) {
    reject("these parameters would lose more than half of the result's digits");
  }
  return f;
}

real gamma_sign(real x) {
  return x > 0 || fmod(floor(x), 2) == 0 ? 1.0 : -1.0;
}

// Gauss's value at z = 1, for c > a + b.
real gauss_hypergeometric_at_one(real a, real b, real c, real z) {
  real excess = c - a - b;
  if (is_nonpositive_whole(c - a) || is_nonpositive_whole(c - b)) return 0;
  real f = gamma_sign(c) * gamma_sign(c - a) * gamma_sign(c - b)
           * exp(lgamma(c) + lgamma(excess) - lgamma(c - a) - lgamma(c - b));
  return f + with_partials(0, z, f * a * b / fmax(excess - 1, 0));
}

// Where c < a + b, the equation's other solution grows towards 1 and would swamp a polynomial. That
// is then taken as a polynomial in 1 - z (DLMF 15.8.7).
real gauss_hypergeometric_from_best_end(real a, real b, real c, real z, real rest) {
  real degree = series_degree({a, b});
  int reflects = degree > 2 && degree < 1e6 && z > 0.5 && c < a + b;
  real factor = 1;
  for (k in 0:to_int(reflects ? degree : 0.0) - 1) {
    factor *= (c - (a == -degree ? b : a) + k) / (c + k);
  }
  return factor * gauss_hypergeometric(a, b, reflects ? a + b - c + 1 : c, reflects ? rest : z,
                                       reflects ? z : rest);
}

// Pfaff's transformation takes a negative z between 0 and 1. Of the two forms that Euler's relates,
// the one that ends is used, or else the one that stays bounded towards 1 or, for a negative c,
// the one whose series cancels less.
real hypergeometric_2F1(real a, real b, real c, real z) {
  check_hypergeometric([a, b]', [c]', z);
  if (z >= 1 || is_nonpositive_whole(c)) {
    if (z == 0 || is_finite(series_degree({a, b}))) return checked_series([a, b]', [c]', z);
    if (z > 1 || c <= a + b) reject("the series diverges at ", z);
    return gauss_hypergeometric_at_one(a, b, c, z);
  }
  real second = z < 0 ? c - b : b;
  real euler_second = z < 0 ? b : c - b;
  real degree = series_degree({a, second});
  real euler_degree = series_degree({c - a, euler_second});
  int euler = degree != euler_degree ? euler_degree < degree
              : c > 0 ? c < a + second : fmin(c - a, euler_second) > fmin(a, second);
  real power = z < 0 ? (euler ? -b : -a) : euler ? c - a - b : 0.0;
  real rest = z < 0 ? 1 / (1 - z) : 1 - z;
  real half = exp(0.5 * power * unchecked_log1p(-z));  // whose square alone may be out of range
  real f = gauss_hypergeometric_from_best_end(euler ? c - a : a, euler ? euler_second : second, c,
                                              z < 0 ? -z * rest : z, rest);
  return half * f * half;
}

real hypergeometric_1F0(real a, real z) {
  check_less("the absolute value of the argument", abs(z), 1);
  return exp(-a * unchecked_log1p(-z));
}

real generalized_hypergeometric(vector a, vector b, real z) {
  int p = rows(a);
  int q = rows(b);
  check_hypergeometric(a, b, z);
  int ends = z == 0 || is_finite(series_degree(a));
  if (!ends && (p > q + 1 || (p == q + 1 && abs(z) > 1))) reject("the series diverges at ", z);
  if (p == 0 && q == 0) return exp(z);
  if (p == 1 && q == 0 && !ends) return exp(-a[1] * unchecked_log1p(-z));
  if (p == 2 && q == 1) return hypergeometric_2F1(a[1], a[2], b[1], z);
  if (p == q + 1 && !ends && (z == 1 || z < -0.99)) return extrapolated_series(a, b, z);
  // Kummer's transformation turns an alternating series into a positive one.
  if (p == 1 && q == 1 && z < 0 && !ends) return exp(z) * checked_series(b - a, b, -z);
  return checked_series(a, b, z);
}

real hypergeometric_pFq(any a, any b, real z) {
  return generalized_hypergeometric(to_vector(a), to_vector(b), z);
}

real hypergeometric_3F2(any a, any b, real z) {
  check_same_size("the size of the first argument", size(a), "that of a 3F2", 3);
  check_same_size("the size of the second argument", size(b), "that of a 3F2", 2);
  return generalized_hypergeometric([a[1], a[2], a[3]]', [b[1], b[2]]', z);
}
