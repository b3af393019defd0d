// The same returns with heavy tails. simulate.py simulated them with mu 0.0006, sigma 0.007 and nu 4,
// which make a Sharpe ratio of 0.96.
data {
  int<lower=1> N;
  vector[N] r;
}
parameters {
  real mu;
  real<lower=0> sigma;
  real<lower=2> nu;
}
model {
  mu ~ normal(0, 0.01);
  sigma ~ normal(0, 0.05);
  nu ~ gamma(2, 0.1);
  r ~ student_t(nu, mu, sigma);
}
generated quantities {
  real sharpe = mu / (sigma * sqrt(nu / (nu - 2))) * sqrt(252);
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = student_t_lpdf(r[n] | nu, mu, sigma);
}
