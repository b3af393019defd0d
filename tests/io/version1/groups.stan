data { int J; vector[J] y; }
parameters { real mu; real<lower=0> tau; vector[J] t; }
model { mu ~ normal(0, 5); tau ~ normal(0, 5); t ~ normal(mu, tau); y ~ normal(t, 10); }
