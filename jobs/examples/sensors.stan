// Calibrating a batch of thermometers against a reference. They share a gain, and each has its
// own offset. sensors.py simulated the data, with gain 1.03, bias 0.4, spread 0.5 and noise 0.3.
data {
  int<lower=1> N;
  int<lower=1> S;
  array[N] int<lower=1, upper=S> sensor;
  vector[N] reference;
  vector[N] reading;
}
parameters {
  real gain;
  real bias;
  real<lower=0> spread;
  real<lower=0> noise;
  vector[S] sensor_offset;
}
model {
  gain ~ normal(1, 0.2);
  bias ~ normal(0, 2);
  spread ~ normal(0, 1);
  noise ~ normal(0, 1);
  sensor_offset ~ normal(bias, spread);
  reading ~ normal(sensor_offset[sensor] + gain * reference, noise);
}
