// The time at which a Wiener process first reaches the upper of two boundaries, a apart. It starts
// at the share beta of the way up, and drifts by delta. From trial to trial the drift may be normal
// with deviation sv, the start uniform over a width sw, and the delay tau uniform over st.

// g(c - d) - g(c + d) for g(x) = x exp((w^2 - x^2) / (2 u)), which is a multiple of a small d.
real wiener_image_pair(real c, real d, real w, real u) {
  return exp(0.5 * (w - c + d) * (w + c - d) / u) * (-(c + d) * expm1(-2 * c * d / u) - 2 * d);
}

// The log density at time u with no drift and a = 1: early on by the method of images, and later by
// the Fourier series (Navarro and Fuss, 2009). Either is cut off below 1e-13.
real wiener_standard_log_density(real u, real beta) {
  real w = 1 - beta;
  int is_low = beta < 0.5;
  real d = is_low ? beta : w;
  if (u < 0.3) {
    real c = is_low ? 1.0 : 2.0;
    real pairs = wiener_image_pair(c, d, w, u) + wiener_image_pair(c + 2, d, w, u);
    return log(is_low ? pairs : w - pairs) - 0.5 * w * w / u - 1.5 * log(u) - log_sqrt_two_pi();
  }
  real decay = 0.5 * square(pi()) * u;
  real c = (is_low ? -2 : 2) * cos(pi() * d);  // sin(2 pi w) / sin(pi w)
  real rest = 2 * c * exp(-3 * decay) + 3 * (c * c - 1) * exp(-8 * decay)
              + 4 * c * (c * c - 2) * exp(-15 * decay);
  return log(pi() * sin(pi() * d) * (1 + rest)) - decay;
}

real wiener_log_density(real t, real a, real beta, real delta, real sv) {
  real distance = a * (1 - beta);
  real spread = 1 + square(sv) * t;
  return wiener_standard_log_density(t * inv_square(a), beta) - 2 * log(a) - 0.5 * log(spread)
         + (0.5 * square(distance * sv) + delta * (distance - 0.5 * delta * t)) / spread;
}

// The average over the start. As a function of it the density is at most a normal curve, so the
// rule covers only where that is within e^-30 of its highest.
real wiener_log_density(real t, real a, real beta, real delta, real sv, real sw) {
  real centre = 1 - delta * t / a - beta;
  real nearest = fmax(abs(centre) - 0.5 * sw, 0);
  real reach = sqrt(square(nearest) + 60 * t * (1 + square(sv) * t) / square(a));
  real from = without_partials(sw > 0 ? fmax((centre - reach) / sw, -0.5) : 0.0);
  real to = without_partials(sw > 0 ? fmin((centre + reach) / sw, 0.5) : 0.0);
  real total = negative_infinity();
  for (k in 1:(sw > 0 ? 16 : 1)) {
    real start = beta + sw * (from + (to - from) * legendre_node(k));
    real weight = sw > 0 ? (to - from) * legendre_weight(k) : 1.0;
    total = log_sum_exp(total, log(weight) + wiener_log_density(t, a, start, delta, sv));
  }
  return total;
}

// A time before which the density has next to none of the mass that it has before t. The density
// falls like exp(-distance^2 / (2 s) - speed^2 s / 2).
real wiener_onset(real t, real distance, real speed, real sv) {
  real peak = fmin(t, distance / speed);
  real drop = (32 + sqrt(1024 + 64 * speed * speed * peak)) * (1 + square(sv) * peak);
  return without_partials(1 / (1 / peak + drop / square(distance)));
}

// A time after which it has next to none of the mass that it has after t. The boundaries alone give
// one, and each such time bounds what sv can take from the drift's part in the decay.
real wiener_end(real t, real a, real distance, real delta, real sv) {
  real end = positive_infinity();
  real rate = 0.5 * square(pi() / a);
  for (pass in 1:4) {
    real from = fmax(t, distance / sqrt(2 * rate));
    end = from + (32 + sqrt(32 * square(distance) / from)) / rate;
    real drift = fmax(abs(delta) - square(sv) * distance, 0) / (1 + square(sv) * end);
    rate = 0.5 * (square(pi() / a) + square(drift));
  }
  return without_partials(end);
}

// The log of the integral of the density from `from` to `to`, times a weight that goes linearly
// from `first` by `slope`. The rule is in the log of time, on panels a few times as wide as the
// peak.
real wiener_log_integral(real from, real to, real first, real slope, real a, real beta, real delta,
                         real sv, real sw) {
  real speed = abs(delta) + 4 * sv + pi() / a;
  real farthest = a * (1 - beta + 0.5 * sw);
  real onset = wiener_onset(to, farthest - a * sw, speed, sv);
  real end = wiener_end(from, a, farthest, delta, sv);
  real low = from > onset ? from : onset;
  real span = unchecked_log1p(((to < end ? to : end) - low) / low);
  real sharpness = sqrt(1 + square(farthest) / fmin(to, end) + speed * farthest
                        + square(speed) * low);
  int panels = 1 + to_int(fmin(0.3 * span * sharpness, 100));
  real total = negative_infinity();
  for (k in 0:16 * panels - 1) {
    real past = low * expm1(span * (k / 16 + legendre_node(k % 16 + 1)) / panels);
    real t = low + past;
    real weight = legendre_weight(k % 16 + 1) * t * (first + slope * (low - from + past));
    total = log_sum_exp(total, log(weight) + wiener_log_density(t, a, beta, delta, sv, sw));
  }
  return total + log(span / panels);
}

// The log of the mass after t if `late`, or else before it. A decision within st of t counts by the
// chance that the delay puts it on that side.
real wiener_log_mass(int late, real t, real a, real beta, real delta, real sv, real sw, real st) {
  real total = negative_infinity();
  for (ramp in 0:(st > 0)) {
    real edge = st > 0 ? t : t - 0.5 * st;  // keeps the derivative by st at 0
    real from = ramp ? t - st : late ? edge : 0.0;
    real to = ramp ? t : late ? positive_infinity() : st > 0 ? t - st : edge;
    if (to > 0) {
      total = log_sum_exp(total, wiener_log_integral(from, to, !(ramp && late),
                                                     ramp ? (late ? 1 : -1) / st : 0.0,
                                                     a, beta, delta, sv, sw));
    }
  }
  return total;
}

void check_wiener(real y, real a, real tau, real delta) {
  check_positive_finite("the boundary separation", a);
  check_finite("the non-decision time", tau);
  check_finite("the drift", delta);
  check_finite("the variate", y);
  check_greater("the variate", y, tau);
}

void check_wiener(real y, real a, real tau, real beta, real delta, real sv, real sw, real st) {
  check_wiener(y, a, tau, delta);
  check_nonnegative("the non-decision time", tau);
  require(beta > 0 && beta < 1, "the bias", beta, "strictly between 0 and 1");
  check_nonnegative_finite("the variability of the drift", sv);
  check_nonnegative("the variability of the bias", sw);
  check_less("the variability of the bias", sw, 2 * fmin(beta, 1 - beta));
  check_nonnegative_finite("the variability of the non-decision time", st);
}

real wiener_lpdf(real y, real a, real tau, real beta, real delta) {
  check_wiener(y, a, tau, delta);
  check_positive("the non-decision time", tau);
  check_probability("the bias", beta);
  return wiener_log_density(y - tau, a, beta, delta, 0);
}

real wiener_lpdf(real y, real a, real tau, real beta, real delta, real sv) {
  check_wiener(y, a, tau, beta, delta, sv, 0, 0);
  return wiener_log_density(y - tau, a, beta, delta, sv);
}

real wiener_lpdf(real y, real a, real tau, real beta, real delta, real sv, real sw, real st) {
  check_wiener(y, a, tau, beta, delta, sv, sw, st);
  real t = y - tau;
  if (st <= 1e-7 * t) return wiener_log_density(t - 0.5 * st, a, beta, delta, sv, sw);
  return wiener_log_integral(t - st, t, 1 / st, 0, a, beta, delta, sv, sw);
}

// Named as a distribution function, so that the values for vectors are added.
real wiener_side_lcdf(real y, int late, real a, real tau, real beta, real delta, real sv, real sw,
                      real st) {
  check_wiener(y, a, tau, beta, delta, sv, sw, st);
  return wiener_log_mass(late, y - tau, a, beta, delta, sv, sw, st);
}

real wiener_lcdf_unnorm(any y, any a, any tau, any beta, any delta, any sv, any sw, any st) {
  return wiener_side_lcdf(y | 0, a, tau, beta, delta, sv, sw, st);
}

real wiener_lccdf_unnorm(any y, any a, any tau, any beta, any delta, any sv, any sw, any st) {
  return wiener_side_lcdf(y | 1, a, tau, beta, delta, sv, sw, st);
}

real wiener_lcdf_unnorm(any y, any a, any tau, any beta, any delta) {
  return wiener_side_lcdf(y | 0, a, tau, beta, delta, 0, 0, 0);
}

real wiener_lccdf_unnorm(any y, any a, any tau, any beta, any delta) {
  return wiener_side_lcdf(y | 1, a, tau, beta, delta, 0, 0, 0);
}

// Stan's last argument sets the precision of the derivatives, which here is fixed.

real wiener_lpdf(real y, real a, real tau, real beta, real delta, real sv, real precision) {
  return wiener_lpdf(y | a, tau, beta, delta, sv);
}

real wiener_lpdf(real y, real a, real tau, real beta, real delta, real sv, real sw, real st,
                 real precision) {
  return wiener_lpdf(y | a, tau, beta, delta, sv, sw, st);
}

real wiener_lcdf_unnorm(any y, any a, any tau, any beta, any delta, real precision) {
  return wiener_side_lcdf(y | 0, a, tau, beta, delta, 0, 0, 0);
}

real wiener_lccdf_unnorm(any y, any a, any tau, any beta, any delta, real precision) {
  return wiener_side_lcdf(y | 1, a, tau, beta, delta, 0, 0, 0);
}

real wiener_lcdf_unnorm(any y, any a, any tau, any beta, any delta, any sv, any sw, any st,
                        real precision) {
  return wiener_side_lcdf(y | 0, a, tau, beta, delta, sv, sw, st);
}

real wiener_lccdf_unnorm(any y, any a, any tau, any beta, any delta, any sv, any sw, any st,
                         real precision) {
  return wiener_side_lcdf(y | 1, a, tau, beta, delta, sv, sw, st);
}
