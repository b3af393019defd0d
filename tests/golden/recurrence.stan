// A recurrence: the loop is run backwards from a tape.
data {
  int steps;
}
parameters {
  real rate;
}
model {
  real state = 0.5;
  for (t in 1:steps) {
    state = rate * state * (1 - state);
  }
  target += state;
}
