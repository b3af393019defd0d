// Classifies points of the unit square with radial basis functions on a grid, whose bandwidth is
// learnt too, and predicts the class at new points.
functions {
  real score(row_vector x, matrix centres, real gamma, vector w) {
    real total = 0;
    for (m in 1:rows(centres)) {
      total += w[m] * exp(-gamma * squared_distance(x, centres[m]));
    }
    return total;
  }
}
data {
  int<lower=0> N;
  matrix[N, 2] X;
  array[N] int<lower=0, upper=1> y;
  int<lower=0> N_new;
  matrix[N_new, 2] X_new;
}
transformed data {
  int side = 4;
  matrix[side * side, 2] centres;
  for (i in 1:side) {
    for (j in 1:side) {
      centres[(i - 1) * side + j] = [i - 0.5, j - 0.5] / side;
    }
  }
}
parameters {
  real<lower=0> gamma;
  vector[side * side] w;
}
model {
  gamma ~ lognormal(3, 0.5);
  w ~ normal(0, 3);
  for (n in 1:N) {
    y[n] ~ bernoulli_logit(score(X[n], centres, gamma, w));
  }
}
generated quantities {
  vector[N_new] p_new;
  array[N_new] int y_new;
  for (n in 1:N_new) {
    p_new[n] = inv_logit(score(X_new[n], centres, gamma, w));
    y_new[n] = bernoulli_rng(p_new[n]);
  }
}
