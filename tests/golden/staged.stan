// Work on data alone leaves the density, and a branch is differentiated in place.
data {
  int N;
  vector[N] x;
}
parameters {
  real a;
}
model {
  real total = 0;
  for (n in 1:N) {
    total += x[n] * x[n];
  }
  if (a > 0) {
    target += -a * total;
  } else {
    target += a;
  }
}
