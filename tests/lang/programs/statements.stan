// Every statement.
data {
  array[3] int k;
  matrix[3, 3] X;
}
parameters {
  real mu;
  vector[3] v;
}
model {
  matrix[3, 3] A = X;
  array[2, 3] vector[3] grid;
  tuple(real, array[3] int) pair = (1, k);
  real x;
  complex z = 1i;
  int n = 0;
  A += X;
  A -= 1;
  A *= X;
  A /= 2;
  A .*= X;
  A ./= X;
  z ./= 2;
  A[1] = [mu, 2, 3];
  A[ : , 2] = v;
  A[k, 2 : ] = X[ , : 2];
  grid[1][2][3] = n;
  grid[1][k, 1] = grid[2, : , 2];
  pair.2[1] = 4;
  (x, (n, A[1, 1])) = (pair.1, (pair.2[2], 3));
  (pair.1, pair.2) = (x, k);
  for (i in 1 : 3) {
    if (i == 1) continue;
    else if (i == 2) break;
    else ;
  }
  for (i in k) n += i;
  for (element in A) x += element;
  for (vectors in grid) for (one in vectors) target += one;
  while (n > 0 && !(n % 2) || x < -1) n -= 1;
  if (n) real alone = 1;
  profile("prior") {
    real alone = target();
    mu ~ std_normal();
  }
  {}
  {{}}
  {mu, /* ; */ x} ~ normal(0, 1);
  {{mu}, {x}}[1] ~ normal(0, 1);
  log(v) + 1 ~ student_t(3, mu, 1);
  mu ~ normal(0, 1) T[-1, 1.5];
  v ~ normal(0, 1) T[0, ];
  k[1] ~ poisson(3) T[ , 10];
  target += normal_lupdf(v | mu, 1) - normal_lccdf(0 | mu, 1) + std_normal_lpdf(mu);
  target += std_normal_lcdf(mu | );
  print("state: ", mu, " ", pair, 2i);
  if (mu > 1e9) reject("large: ", mu);
  if (is_nan(mu)) fatal_error("not a number");
}
