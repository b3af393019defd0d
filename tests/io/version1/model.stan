data {
  int<lower=0> N;
  vector[N] y;
}
parameters {
  real mu;
}
model {
  target += -0.5 * dot_self(y - mu);
}
generated quantities {
  real twice = 2 * mu;
}
