// The von Mises distribution.

// log(I0(x)) - x for x >= 0.
real log_scaled_bessel_i0(real x) {
  return x < 100 ? log_bessel_i_series(0, x) - x : log_scaled_bessel_i_debye(0, x);
}

void check_von_mises(real mu, real kappa) {
  check_finite("the location", mu);
  check_nonnegative_finite("the concentration", kappa);
}

real von_mises_lpdf(real y, real mu, real kappa) {
  check_finite("the variate", y);
  check_von_mises(mu, kappa);
  return -kappa * versine(y - mu) - log_scaled_bessel_i0(kappa) - 2 * log_sqrt_two_pi();
}

// 1 - cos(x), which keeps its digits near 0.
real versine(real x) {
  return 2 * square(sin(0.5 * x));
}

// The log of the integral of exp(-kappa versine(x)) over an arc, and the mean of the versine there.
// Between multiples of pi the integrand is monotonic, and it is summed from its higher end until it
// has fallen by e^-40.
vector von_mises_arc(real start, real span, real kappa) {
  real turn = floor(start / pi());
  real into = fmax(start - turn * pi(), 0);
  real left = span;
  real log_mass = negative_infinity();
  real average = 0;
  for (piece in 0:2) {
    real width = fmin(left, pi() - into);
    if (width > 0) {
      real near = fmod(turn + piece, 2) == 0 ? into : pi() - into - width;
      real least = versine(near);
      real last = 0.5 * least + 20 / kappa;
      real reach = last < 1 ? fmin(width, 2 * asin(sqrt(last)) - near) : width;
      real total = 0;
      real moment = 0;
      for (half in 0:1) {
        for (k in 1:16) {
          real x = 0.5 * reach * (half + legendre_node(k));
          real rise = 2 * sin(0.5 * x) * sin(near + 0.5 * x);
          real term = legendre_weight(k) * exp(-kappa * rise);
          total += term;
          moment += term * rise;
        }
      }
      real log_piece = log(0.5 * reach * total) - kappa * least;
      log_mass = log_sum_exp(log_mass, log_piece);
      average += exp(log_piece - log_mass) * (least + moment / total - average);
    }
    left -= fmax(width, 0);
    into = 0;
  }
  return [log_mass, average]';
}

void check_von_mises_tail(real y, real mu, real kappa) {
  check_lower_upper_bound("the variate", y, -pi(), pi());
  check_finite("the location", mu);
  check_positive_finite("the concentration", kappa);
}

// The log odds of the arc from -pi to y against that from y to pi. The double nearest to pi falls
// short of it by `rounding`.
real von_mises_log_odds(real y, real mu, real kappa) {
  check_von_mises_tail(y, mu, kappa);
  if (abs(y) == pi()) return y > 0 ? positive_infinity() : negative_infinity();
  real rounding = 1.2246467991473532e-16;
  vector[2] below = von_mises_arc(mu - y, pi() + y + rounding, kappa);
  vector[2] above = von_mises_arc(y - mu, pi() - y + rounding, kappa);
  real log_scale = log_sum_exp(-below[1], -above[1]);
  real at_y = exp(log_scale - kappa * versine(y - mu));
  real at_ends = exp(log_scale - kappa * versine(pi() - mu));
  return with_partials(below[1] - above[1], y, at_y, mu, at_ends - at_y,
                       kappa, above[2] - below[2]);
}

// For truncation. Across the trough opposite mu the distribution function is too flat to subtract.
real von_mises_log_mass(real lower_bound, real upper_bound, real mu, real kappa) {
  real low = is_inf(lower_bound) ? -pi() : lower_bound;
  real high = is_inf(upper_bound) ? pi() : upper_bound;
  check_von_mises_tail(high, mu, kappa);
  check_von_mises_tail(low, mu, kappa);
  vector[2] arc = von_mises_arc(low - mu, high - low, kappa);
  real at_low = exp(-kappa * versine(low - mu) - arc[1]);
  real at_high = exp(-kappa * versine(high - mu) - arc[1]);
  real fall = 2 * kappa * sin(0.5 * (high - low)) * sin(midpoint(low, high) - mu);
  real by_mu = (fall > 0 ? -at_low : at_high) * expm1(-abs(fall));  // at_low - at_high
  return with_partials(arc[1], low, -at_low, high, at_high, mu, by_mu, kappa, -arc[2])
         - log_scaled_bessel_i0(kappa) - 2 * log_sqrt_two_pi();
}

real von_mises_cdf(real y, real mu, real kappa) {
  return inv_logit(von_mises_log_odds(y, mu, kappa));
}

real von_mises_lcdf(real y, real mu, real kappa) {
  return log_inv_logit(von_mises_log_odds(y, mu, kappa));
}

real von_mises_lccdf(real y, real mu, real kappa) {
  return log1m_inv_logit(von_mises_log_odds(y, mu, kappa));
}

// A draw within pi of mu modulo 2 pi. The proposal is uniform or, for a concentration above 1/2,
// the curve exp(-2 kappa (x / pi)^2), which covers the density because |sin(x / 2)| >= |x| / pi.
real von_mises_rng(real mu, real kappa) {
  check_von_mises(mu, kappa);
  real x = 0;
  int accepted = 0;
  while (!accepted) {
    real u = random_uniform();
    real z = kappa > 0.5 ? inv_Phi(u) : 0.0;
    x = pi() * (kappa > 0.5 ? z / (2 * sqrt(kappa)) : 2 * u - 1);
    real log_ratio = 0.5 * z * z - kappa * versine(x);
    accepted = log(random_uniform()) < log_ratio && abs(x) <= pi();
  }
  return mu - 2 * pi() * floor(mu / (2 * pi())) + x;
}
