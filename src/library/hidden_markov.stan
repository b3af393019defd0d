// Hidden Markov models, by the forward and backward algorithms. These run on scaled probabilities,
// which is fast, and are repeated on logarithms if underflow may have lost a path that matters.

void check_hmm(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  check_square("the transition matrix", Gamma);
  check_not_empty("the transition matrix", Gamma);
  check_same_size("the transition matrix's size", rows(Gamma), "the number of states", K);
  check_same_size("the number of initial probabilities", rows(rho), "the number of states", K);
  check_simplex("the vector of initial probabilities", rho);
  for (k in 1:K) check_simplex("a row of the transition matrix", Gamma[k]');
}

// log(A exp(x)), for a matrix of probabilities.
vector log_product_exp(matrix A, vector x) {
  real shift = exponent_shift(x);
  vector[rows(x)] weights = exp(x - shift);
  vector[rows(A)] f;
  for (k in 1:rows(A)) {
    real total = A[k] * weights;
    f[k] = total > 1e-250 ? shift + log(total) : log_sum_exp(log(A[k]') + x);
  }
  return f;
}

// Column n holds the log probabilities of the states given the observations up to n and, in a last
// row, the log density of observation n given those before.
matrix hmm_log_filter(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  matrix[K + 1, cols(log_omega)] filtered;
  vector[K] predicted = log(rho);
  for (n in 1:cols(log_omega)) {
    vector[K] joint = predicted + log_omega[:, n];
    real total = log_sum_exp(joint);
    vector[K] state = joint - (total == negative_infinity() ? 0.0 : total);
    filtered[1:K, n] = state;
    filtered[K + 1, n] = total;
    predicted = log_product_exp(Gamma', state);
  }
  return filtered;
}

// The derivative by a probability of 0 can be beyond any number. It stays finite, because whatever
// made the 0 is likely to multiply it by another.
real exp_of_log_slope(real x) {
  return exp(x > 690 ? 690.0 : x);
}

// The log marginal density and its derivatives by the three arguments. Those by log_omega are the
// probabilities of the states given all observations.
tuple(real, matrix, matrix, vector) hmm_log_smooth(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  int N = cols(log_omega);
  matrix[K + 1, N] filtered = hmm_log_filter(log_omega, Gamma, rho);
  real marginal = sum(filtered[K + 1]);
  matrix[K, N] smoothed = rep_matrix(0, K, N);
  matrix[K, K] by_Gamma = rep_matrix(0, K, K);
  vector[K] onward = rep_vector(negative_infinity(), K);
  if (marginal != negative_infinity()) {
    for (back in 1:N) {
      int n = N + 1 - back;
      for (i in 1:K) by_Gamma[i] += exp_of_log_slope(filtered[i, n] + onward');
      vector[K] later = rep_vector(0, K);
      if (back > 1) later = log_product_exp(Gamma, onward);
      smoothed[:, n] = exp(filtered[1:K, n] + later);
      onward = (log_omega[:, n] - filtered[K + 1, n]) + later;
    }
  }
  return (marginal, smoothed, by_Gamma, exp_of_log_slope(onward));
}

// The same, on probabilities where that is safe. At each step underflow takes at most about 1e-308
// from a state, before and after the scaling. `lost` follows in those units what that would have
// grown to, which for an unreachable state also bounds the backward pass.
tuple(real, matrix, matrix, vector) hmm_smooth(matrix log_omega, matrix Gamma, vector rho) {
  check_hmm(log_omega, Gamma, rho);
  int K = rows(log_omega);
  int N = cols(log_omega);
  matrix[K, N] states;
  matrix[K, N] gain;
  vector[K] predicted = rho;
  vector[K] lost = rep_vector(0, K);
  real all_lost = 0;
  real marginal = 0;
  for (n in 1:N) {
    real shift = exponent_shift(log_omega[:, n]);
    vector[K] density = exp(log_omega[:, n] - shift);
    real total = dot_product(predicted, density);
    real r = 1 / total;
    marginal += shift + log(total);
    vector[K] carried;
    for (k in 1:K) {
      gain[k, n] = density[k] * r;
      states[k, n] = predicted[k] * gain[k, n];
      carried[k] = lost[k] * gain[k, n] + r;
      all_lost += carried[k];
    }
    for (j in 1:K) {
      real reached = 0;
      real missed = 0;
      for (i in 1:K) {
        reached += Gamma[i, j] * states[i, n];
        missed += Gamma[i, j] * carried[i];
      }
      predicted[j] = reached;
      lost[j] = missed;
    }
  }
  matrix[K, K] by_Gamma = rep_matrix(0, K, K);
  vector[K] onward = rep_vector(0, K);
  if (all_lost < 1e100) {
    for (back in 1:N) {
      int n = N + 1 - back;
      vector[K] later;
      for (i in 1:K) {
        real total = back == 1;
        for (j in 1:K) {
          total += Gamma[i, j] * onward[j];
          by_Gamma[i, j] += states[i, n] * onward[j];
        }
        later[i] = total;
      }
      for (k in 1:K) {
        states[k, n] *= later[k];
        onward[k] = gain[k, n] * later[k];
      }
    }
  } else {
    (marginal, states, by_Gamma, onward) = hmm_log_smooth(log_omega, Gamma, rho);
  }
  return (marginal, states, by_Gamma, onward);
}

real hmm_marginal(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  tuple(real, matrix[K, cols(log_omega)], matrix[K, K], vector[K]) jet
    = hmm_smooth(log_omega, Gamma, rho);
  return with_partials(jet.1, log_omega, jet.2, Gamma, jet.3, rho, jet.4);
}

// The states have a distribution only if the observations are possible.
void check_hmm_marginal(real marginal) {
  check_finite("the log density of the observations", marginal);
}

matrix hmm_hidden_state_prob(matrix log_omega, matrix Gamma, vector rho) {
  int K = rows(log_omega);
  tuple(real, matrix[K, cols(log_omega)], matrix[K, K], vector[K]) jet
    = hmm_smooth(log_omega, Gamma, rho);
  check_hmm_marginal(jet.1);
  return jet.2;
}

// From the last state back, each given the one after it.
array[] int hmm_latent_rng(matrix log_omega, matrix Gamma, vector rho) {
  check_hmm(log_omega, Gamma, rho);
  int K = rows(log_omega);
  int N = cols(log_omega);
  matrix[K + 1, N] filtered = hmm_log_filter(log_omega, Gamma, rho);
  check_hmm_marginal(sum(filtered[K + 1]));
  matrix[K, K] log_Gamma = log(Gamma);
  array[N] int states;
  for (back in 1:N) {
    int n = N + 1 - back;
    vector[K] joint = filtered[1:K, n];
    if (n < N) joint += log_Gamma[:, states[n + 1]];
    states[n] = categorical_rng(softmax(joint));
  }
  return states;
}
