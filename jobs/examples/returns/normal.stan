// A fund's daily returns as a normal distribution, and its Sharpe ratio over a year of 252 days.
data {
  int<lower=1> N;
  vector[N] r;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 0.01);
  sigma ~ normal(0, 0.05);
  r ~ normal(mu, sigma);
}
generated quantities {
  real sharpe = mu / sigma * sqrt(252);
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = normal_lpdf(r[n] | mu, sigma);
}
