// Covariance functions of Gaussian processes. The points are reals or vectors, and the length scale
// is one real or one for each dimension.

real scaled_squared_distance(real a, real b, real length_scale) {
  return square((a - b) * inv(length_scale));
}

real scaled_squared_distance(vector a, vector b, real length_scale) {
  return squared_distance(a, b) * inv_square(length_scale);
}

real scaled_squared_distance(vector a, vector b, array[] real length_scale) {
  return dot_self((a - b) ./ to_vector(length_scale));
}

matrix squared_distances(any x, any y, real sigma, any length_scale) {
  check_not_nan("a point", x);
  check_not_nan("a point", y);
  check_positive_finite("the magnitude", sigma);
  check_positive_finite("the length scale", length_scale);
  matrix[size(x), size(y)] d;
  for (j in 1:size(y)) {
    for (i in 1:size(x)) d[i, j] = scaled_squared_distance(x[i], y[j], length_scale);
  }
  return d;
}

matrix gp_exp_quad_cov(any x, any y, real sigma, any length_scale) {
  return square(sigma) * exp(-0.5 * squared_distances(x, y, sigma, length_scale));
}

matrix gp_exp_quad_cov(any x, real sigma, any length_scale) {
  return gp_exp_quad_cov(x, x, sigma, length_scale);
}

matrix gp_exponential_cov(any x, any y, real sigma, any length_scale) {
  return square(sigma) * exp(-sqrt(squared_distances(x, y, sigma, length_scale)));
}

matrix gp_exponential_cov(any x, real sigma, any length_scale) {
  return gp_exponential_cov(x, x, sigma, length_scale);
}

real matern32(real squared) {
  real r = sqrt(3 * squared);
  return (1 + r) * exp(-r);
}

matrix gp_matern32_cov(any x, any y, real sigma, any length_scale) {
  return square(sigma) * matern32(squared_distances(x, y, sigma, length_scale));
}

matrix gp_matern32_cov(any x, real sigma, any length_scale) {
  return gp_matern32_cov(x, x, sigma, length_scale);
}

real matern52(real squared) {
  real r = sqrt(5 * squared);
  return (1 + r + 5 * squared / 3) * exp(-r);
}

matrix gp_matern52_cov(any x, any y, real sigma, any length_scale) {
  return square(sigma) * matern52(squared_distances(x, y, sigma, length_scale));
}

matrix gp_matern52_cov(any x, real sigma, any length_scale) {
  return gp_matern52_cov(x, x, sigma, length_scale);
}

matrix gp_periodic_cov(any x, any y, real sigma, real length_scale, real period) {
  check_positive("the length scale", length_scale);
  check_positive("the period", period);
  matrix[size(x), size(y)] turns = sqrt(squared_distances(x, y, sigma, period));
  return square(sigma) * exp(-2 * square(sin(pi() * turns) / length_scale));
}

matrix gp_periodic_cov(any x, real sigma, real length_scale, real period) {
  return gp_periodic_cov(x, x, sigma, length_scale, period);
}

real inner_product(real a, real b) {
  return a * b;
}

real inner_product(vector a, vector b) {
  return dot_product(a, b);
}

matrix gp_dot_prod_cov(any x, any y, real sigma) {
  check_finite("a point", x);
  check_finite("a point", y);
  check_nonnegative("the magnitude", sigma);
  check_finite("the magnitude", sigma);
  matrix[size(x), size(y)] k;
  for (j in 1:size(y)) {
    for (i in 1:size(x)) k[i, j] = square(sigma) + inner_product(x[i], y[j]);
  }
  return k;
}

matrix gp_dot_prod_cov(any x, real sigma) {
  return gp_dot_prod_cov(x, x, sigma);
}
