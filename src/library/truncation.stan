// The arithmetic of truncation between two bounds, for src/compiler/lower/truncation.c. The mass is
// exp(outer) - exp(inner), where those are the logs of two tails, both lower or both upper.

int is_in_upper_tail(real lcdf) {
  return lcdf > -1e-4;
}

// Whether two values of lccdf are the complements of two of lcdf, and the first has digits beyond
// those of 1 - cdf. A program's own lccdf may be that difference, or a mere placeholder, since Stan
// requires one and does not call it.
int has_precise_complements(real lcdf_low, real lcdf_high, real lccdf_low, real lccdf_high) {
  real above = exp(lccdf_low);
  real miss = abs(expm1(lcdf_low) + above) + abs(expm1(lcdf_high) + exp(lccdf_high));
  int has_more_digits = abs((1 - (1 - above)) - above) >= 1e-14 * above;
  return miss < 1e-10 && has_more_digits && lccdf_low > negative_infinity();
}

// Whether the difference loses more than three digits.
int is_narrow_interval(real outer, real inner) {
  return outer - inner <= 1e-3 * (inner < -1 ? 1.0 : -inner);
}

real midpoint(real low, real high) {
  return 0.5 * (low + high);
}

int midpoint(int low, int high) {
  return low + (high - low) / 2;
}

// Whether a parabola fits a function with these logs at the ends and the midpoint of an interval.
int is_nearly_flat(real first, real middle, real last) {
  return abs(first - middle) + abs(last - middle) <= 0.05 + 1e-13 * abs(middle);
}

// The log of an integral by Simpson's rule, from the logs of the integrand at the two ends and at
// the midpoint. It is NaN where the rule does not hold.
real log_simpson(real low, real high, real first, real middle, real last) {
  real f = log(high - low) + middle + log((exp(first - middle) + 4 + exp(last - middle)) / 6);
  return is_nearly_flat(first, middle, last) ? f : not_a_number();
}

// The same for a sum: that of the parabola through three terms, over the integers from low to high.
real log_simpson(int low, int high, real first, real middle, real last) {
  real n = high - low;
  real m = midpoint(low, high) - low;
  real first_weight = m == 0 ? 0.0 : (n + 1) * (3 * m - n + 1) / (6 * m);
  real last_weight = m == n ? 0.0 : (n + 1) * (2 * n - 3 * m + 1) / (6 * (n - m));
  real f = middle + log(n + 1 + first_weight * expm1(first - middle)
                        + last_weight * expm1(last - middle));
  return n < 3 || is_nearly_flat(first, middle, last) ? f : not_a_number();
}

// Whether a log mass differs from that of the tails by no more than rounding, theirs and that of
// the bounds, can explain. If so it is the better of the two. If not, the density is too rough for
// the quadrature, or a program's own leaves out a constant.
int agrees_with_tails(real log_mass, real low, real high, real outer, real inner) {
  real share = exp(log_mass - outer);
  real rounding = 1e-15 + 1e-13 * (-inner + (high > low ? share * abs(high) / (high - low) : 0.0));
  return abs(share + expm1(inner - outer)) <= rounding && is_finite(log_mass) && is_finite(share);
}
