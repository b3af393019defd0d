// A row loop: a column of data, a gather of parameters and no tape.
data {
  int N;
  vector[N] y;
  array[N] int group;
}
parameters {
  vector[2] level;
}
model {
  for (n in 1:N) {
    real error = y[n] - level[group[n]];
    target += -error * error;
  }
}
