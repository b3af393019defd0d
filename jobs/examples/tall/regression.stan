// A linear regression with many rows. simulate_rows.py simulates its data, with alpha 1, sigma 0.5
// and coefficients from -1 to 1.
data {
  int<lower=1> N, K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 5);
  sigma ~ normal(0, 5);
  y ~ normal(alpha + X * beta, sigma);
}
generated quantities {
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | alpha + X[n] * beta, sigma);
}
