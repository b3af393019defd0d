// Bounds of each kind, constrained types and a Jacobian of the program's own.
data {
  int N;
  array[N] vector[2] y;
  array[3] int counts;
}
parameters {
  vector<offset=1, multiplier=2>[2] mu;
  vector<lower=0>[2] sigma;
  cholesky_factor_corr[2] L;
  simplex[3] theta;
  ordered[2] cuts;
  real<lower=-1, upper=theta[1]> below;
  real free;
}
transformed parameters {
  real rate = exp(free);
  jacobian += free;
}
model {
  mu ~ student_t(4, 0, 3);
  sigma ~ lognormal(0, 1);
  L ~ lkj_corr_cholesky(2);
  y ~ multi_normal_cholesky(mu, diag_pre_multiply(sigma, L));
  counts ~ multinomial(theta);
  cuts ~ normal([-1, 2]', 0.5);
  below ~ normal(-0.4, 0.2);
  rate ~ gamma(6, 2);
}
