data {
  int N;
  vector[N] x, y;
}
parameters {
  real b;
}
model {
  vector[N] mu = b * x;
  y ~ normal(mu, 1);
}
