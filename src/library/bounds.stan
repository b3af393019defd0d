// The constraints on scalars. An infinite bound is no bound. Their checks are in checks.stan.

real lower_bound_constrain(real free, real low) {
  return low == negative_infinity() ? free : low + exp(free);
}

real lower_bound_jacobian(real free, real low) {
  jacobian += low == negative_infinity() ? 0.0 : free;
  return lower_bound_constrain(free, low);
}

real lower_bound_unconstrain(real x, real low) {
  check_lower_bound("the value", x, low);
  return low == negative_infinity() ? x : log(x - low);
}

real upper_bound_constrain(real free, real high) {
  return high == positive_infinity() ? free : high - exp(free);
}

real upper_bound_jacobian(real free, real high) {
  jacobian += high == positive_infinity() ? 0.0 : free;
  return upper_bound_constrain(free, high);
}

real upper_bound_unconstrain(real x, real high) {
  check_upper_bound("the value", x, high);
  return high == positive_infinity() ? x : log(high - x);
}

real lower_upper_bound_constrain(real free, real low, real high) {
  check_less("the lower bound", low, high);
  if (high == positive_infinity()) return lower_bound_constrain(free, low);
  if (low == negative_infinity()) return upper_bound_constrain(free, high);
  // Measured from the nearer bound, the value keeps its digits there and cannot round past it.
  real t = exp(-abs(free));
  real larger = 1 / (1 + t);
  real smaller = t * larger;
  real inset = (high - low) * smaller;
  return with_partials(free < 0 ? low + inset : high - inset, free, inset * larger,
                       low, free < 0 ? larger : smaller, high, free < 0 ? smaller : larger);
}

real lower_upper_bound_jacobian(real free, real low, real high) {
  if (is_finite(low) && is_finite(high)) {
    jacobian += log(high - low) + logistic_kernel(free);
  } else if (is_finite(low) || is_finite(high)) {
    jacobian += free;
  }
  return lower_upper_bound_constrain(free, low, high);
}

real lower_upper_bound_unconstrain(real x, real low, real high) {
  check_lower_upper_bound("the value", x, low, high);
  if (high == positive_infinity()) return lower_bound_unconstrain(x, low);
  if (low == negative_infinity()) return upper_bound_unconstrain(x, high);
  return log((x - low) / (high - x));
}

void check_affine(real mu, real sigma) {
  check_finite("the offset", mu);
  check_positive_finite("the multiplier", sigma);
}

real offset_multiplier_constrain(real free, real mu, real sigma) {
  check_affine(mu, sigma);
  return mu + sigma * free;
}

real offset_multiplier_jacobian(real free, real mu, real sigma) {
  jacobian += log(sigma);
  return offset_multiplier_constrain(free, mu, sigma);
}

real offset_multiplier_unconstrain(real x, real mu, real sigma) {
  check_affine(mu, sigma);
  return (x - mu) / sigma;
}

// An offset and a multiplier allow every value, so there is nothing to check.
void check_offset_multiplier(any what, real x, real mu, real sigma) {
}
