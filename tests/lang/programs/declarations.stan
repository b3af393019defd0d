// Every type, constraint and form of declaration.
data {
  int<lower=0> N, K;
  ;
  array[N, K] int<upper=K, lower=-K + 1> counts;
  array[N] real floors;
  array[N] real<lower=floors> above;
  vector<lower=0, upper=(N > K ? 1 : 2)>[N] v;
  row_vector<lower=v'>[N] w;
  matrix<upper=1e3>[N, K] X;
  complex z;
  complex_vector[N] zv;
  complex_row_vector[N] zw;
  array[2] complex_matrix[N, K] zm;
  tuple(int<lower=1>, array[N] tuple(real<lower=0>, simplex[K])) nested;
  array[K] tuple(real,) singles;
}
transformed data {
  int M = N %/% 2, twice = 2 * M;
  real T = 1_000.5e-2, sum = .5, beta = normal_rng(0, 1);
  int largest = 2_147_483_647;
}
parameters {
  real<offset=T, multiplier=sum> a;
  real<multiplier=2> b;
  real<lower=a, upper=a + exp(b)> c;
  vector<multiplier=v, offset=a>[N] d;
  simplex[K] p;
  unit_vector[K] u;
  sum_to_zero_vector[K] s;
  array[nested.1] ordered[K] o;
  positive_ordered[size(floors)] po;
  cholesky_factor_corr[K] L_corr;
  cholesky_factor_cov[K] L_square;
  cholesky_factor_cov[N, K] L_tall;
  corr_matrix[K] R;
  cov_matrix[K] S;
  sum_to_zero_matrix[N, K] Z;
  column_stochastic_matrix[N, K] by_column;
  row_stochastic_matrix[N, K] by_row;
  tuple(real<lower=0>, vector[2]) pair;
}
transformed parameters {
  real<lower=0> scale = exp(a);
  jacobian += a;
  {
    int local = a > 0;
    vector[local] varying;
  }
}
model {
  real reused = sum(v) + sum;
  a ~ beta(beta, 1);
}
generated quantities {
  int<lower=0, upper=1> reused = bernoulli_rng(inv_logit(a));
  array[2] real quartiles = quantile(d, {0.25, 0.75});
}
