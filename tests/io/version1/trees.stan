parameters {
  vector[3] x;
}
model {
  target += -0.5 * dot_self(x .* [1, 1.3, 2.1]');
}
