// Definitions, suffixes and the functions that take functions.
functions {
  int is_even(int n);
  int is_odd(int n) { return n == 0 ? 0 : is_even(n - 1); }
  int is_even(int n) { return n == 0 || is_odd(n - 1); }
  real early() { return late(1); }
  real late(real x) {
    if (x > 0) return x;
    else if (x < 0) reject("negative");
    else fatal_error("zero");
  }
  real search(real x) {
    while (1) {
      if (x > 0) return x;
    }
  }
  void nothing(data array[,] real x, tuple(int, array[] complex_vector) t) { return; }
  tuple(real, real) pair() { return (1, 2); }
  real log_mix(real a, real b) { return log_mix(0.5, a, b); }
  real wide_lpdf(real y, real mu) { return normal_lupdf(y | mu, 10); }
  real wide_rng(real mu) { return normal_rng(mu, 10); }
  void prior_lp(real x) {
    x ~ wide(0);
    target += target() * 0;
  }
  real positive_jacobian(real x) {
    jacobian += x;
    return lower_bound_jacobian(x, 0);
  }
  real part_lpmf(array[] int y, int first, int last, vector rate) {
    return poisson_lupmf(y | rate[first : last]);
  }
  real part(array[] vector slice, int first, int last) { return sum(slice[1]); }
  vector shard(vector shared, vector own, data array[] real x, array[] int k) { return own; }
  vector slope(real t, vector y, real rate, data array[] real x) { return -rate * y; }
  array[] real old_slope(real t, array[] real y, array[] real theta, array[] real x, array[] int k) {
    return y;
  }
  vector residual(real t, vector y, vector dy) { return y + dy; }
  vector root(vector y, real shift) { return y - shift; }
  real integrand(real x, real xc, array[] real theta, array[] real r, array[] int k) { return x; }
  real likelihood(vector latent, real scale) { return normal_lpdf(latent | 0, scale); }
  matrix covariance(int n, real scale) { return scale * identity_matrix(n); }
}
data {
  array[3] int y;
  array[3] real x;
}
parameters {
  real a;
  vector[3] v;
}
transformed parameters {
  real b = positive_jacobian(a);
  array[3] vector[3] path = ode_rk45(slope, v, 0, x, a, x);
  path = ode_bdf_tol(slope, v, 0, x, 1e-6, 1e-6, 100, 1, x);
  path = ode_adjoint_tol_ctl(slope, v, 0, x, 1e-6, to_vector(x), 1e-6, to_vector(x), 1e-6, 1e-6,
                             100, 10, 1, 2, 2, a, x);
  path = dae(residual, v, v, 0, x);
  array[3, 3] real old = integrate_ode_rk45(old_slope, x, 0, x, {a}, x, y, 1e-6, 1e-6, 100);
  vector[3] zero = solve_newton(root, v, a) + algebra_solver(shard, v, v, x, y);
}
model {
  prior_lp(a);
  target += reduce_sum(part_lupmf, y, 1, exp(v)) + reduce_sum_static(part, path, 1);
  target += map_rect(shard, v, {v}, {x}, {y});
  target += integrate_1d(integrand, 0, a, {a}, x, y) + log_mix(a, pair().2);
  target += laplace_marginal(likelihood, (b,), 1, covariance, (3, b));
  y ~ laplace_marginal_poisson_log(y, v, 1, covariance, (3, b));
}
generated quantities {
  real draw = wide_rng(a);
  vector[3] latent = laplace_latent_tol_rng(likelihood, (b,), 1, covariance, (3, b),
                                            generate_laplace_options(3));
}
