// The checks of the ODE solvers' arguments and of integrate_1d's. See src/compiler/lower/solver.c.

void check_ode_problem(any state, real start, array[] real times) {
  check_finite("an element of the initial state", state);
  check_finite("the initial time", start);
  check_finite("a time", times);
  check_not_empty("the initial state", state);
  check_not_empty("the array of times", times);
  for (k in 2:size(times)) {
    if (times[k] < times[k - 1]) {
      reject("the times must not decrease, but ", times[k], " follows ", times[k - 1]);
    }
  }
  check_less("the initial time", start, times[1]);
}

void check_ode_argument(real x) {
  check_finite("an argument for the function", x);
}

void check_ode_controls(real relative_tolerance, real absolute_tolerance, real max_steps) {
  check_positive_finite("the relative tolerance", relative_tolerance);
  check_positive_finite("the absolute tolerance", absolute_tolerance);
  check_lower_bound("max_num_steps", max_steps, 1);
}

// ode_adjoint_tol_ctl takes forward sensitivities too, under the tightest of its tolerances. This
// gives its leap_ode_method, its two tolerances and its most steps.
any adjoint_controls(vector state, real relative_forward, vector absolute_forward,
                     real relative_backward, vector absolute_backward, real relative_quadrature,
                     real absolute_quadrature, int max_steps, int steps_between_checkpoints,
                     int interpolation, int solver_forward, int solver_backward) {
  check_same_size("the number of forward tolerances", rows(absolute_forward), "the state's size",
                  rows(state));
  check_same_size("the number of backward tolerances", rows(absolute_backward), "the state's size",
                  rows(state));
  vector[3] relative = [relative_forward, relative_backward, relative_quadrature]';
  vector[2 * rows(state) + 1] absolute = append_row(append_row(absolute_forward, absolute_backward),
                                                    absolute_quadrature);
  check_positive_finite("a relative tolerance", relative);
  check_positive_finite("an absolute tolerance", absolute);
  check_positive("num_steps_between_checkpoints", steps_between_checkpoints);
  check_lower_upper_bound("interpolation_polynomial", interpolation, 1, 2);
  check_lower_upper_bound("solver_forward", solver_forward, 1, 2);
  check_lower_upper_bound("solver_backward", solver_backward, 1, 2);
  return (solver_forward + 1, min(relative), min(absolute), max_steps);
}

void check_integral(real a, real b, real relative_tolerance) {
  check_upper_bound("the lower limit", a, b);
  if (a == b && !is_finite(a)) reject("both limits are ", a);
  check_nonnegative("the relative tolerance", relative_tolerance);
}
