/* The sampler against posteriors whose moments are known. */
#include "tests/sampler/densities.h"

enum { N_BATCHES = 100 };

typedef double statistic(const double *x);

/* How many standard errors, which come from batch means, the mean of f is from the expected one.
 * Requires that error to be small enough for the test to mean something. A bias is planted in the
 * sampler itself: it makes every trajectory's start look that much higher in energy. */
static double score_mean(leap_adapter *adapt, leap_sampler_settings settings, density *target,
                         statistic *f, double expected, double max_error, double bias)
{
    test_chain c =
        begin_aiming(adapt, settings, target, 0.5, adapt == leap_metropolis_adapt ? 0.0 : 0.8);
    const int64_t n_each = settings.n_draws / N_BATCHES;
    double sum = 0.0, squares = 0.0;
    for (int batch = 0; batch < N_BATCHES; batch++) {
        double deviation = 0.0;
        for (int64_t i = 0; i < n_each; i++) {
            const double *x = next_draw(&c);
            CHECK(x);
            deviation += (f(x) - expected) / (double)n_each;
            c.state.initial_energy += bias;
        }
        sum += deviation;
        squares += deviation * deviation;
    }
    CHECK(!next_draw(&c) && c.state.phase == LEAP_PHASE_FINISHED);
    const double error = sqrt((squares - sum * sum / N_BATCHES) / (N_BATCHES - 1) / N_BATCHES);
    CHECK_CLOSE(error, 0.0, max_error);
    free(c.vectors);
    return sum / N_BATCHES / error;
}

static void check_mean(leap_adapter *adapt, leap_sampler_settings settings, density *target,
                       statistic *f, double expected, double max_error)
{
    CHECK_CLOSE(score_mean(adapt, settings, target, f, expected, max_error, 0.0), 0.0, 4.0);
}

static double first(const double *x)
{
    return x[0];
}

static double first_squared(const double *x)
{
    return x[0] * x[0];
}

static double third_squared(const double *x)
{
    return x[2] * x[2];
}

static double product(const double *x)
{
    return x[0] * x[1];
}

static double is_beyond_two(const double *x)
{
    return fabs(x[0]) > 2.0;
}

/* The logarithm of a unit exponential, which is skewed. */
static void log_exponential(int64_t n, const double *x, double *result)
{
    CHECK(n == 1);
    result[0] = x[0] - exp(x[0]);
    result[1] = 1.0 - exp(x[0]);
}

/* Rejects as a program would, with nothing useful in the gradient. */
static void half_normal(int64_t n, const double *x, double *result)
{
    standard_normal(n, x, result);
    if (x[0] < 0.0) {
        result[0] = -INFINITY;
        result[1] = NAN;
    }
}

static const double euler = 0.5772156649015329;

static void check_algorithm(leap_adapter *adapt)
{
    check_mean(adapt, usual_settings(2, 200000), correlated_normal, product, 0.95,
               adapt == leap_metropolis_adapt ? 0.015 : 0.01);
    check_mean(adapt, usual_settings(1, 200000), log_exponential, first, -euler, 0.01);
    check_mean(adapt, usual_settings(1, 200000), half_normal, first, sqrt(2.0 / M_PI), 0.01);
    const leap_sampler_settings rough = fixed_settings(1, 400000, 1.8);
    check_mean(adapt, rough, standard_normal, first_squared, 1.0, 0.01);
    CHECK(fabs(score_mean(adapt, rough, standard_normal, first_squared, 1.0, 0.01, 0.2)) > 4.0);
}

int main(void)
{
    check_algorithm(leap_windowed_adapt);
    check_algorithm(leap_chees_adapt);
    check_algorithm(leap_xhmc_adapt);
    check_algorithm(leap_metropolis_adapt);
    check_mean(leap_windowed_adapt, usual_settings(1, 200000), standard_normal, first_squared, 1.0,
               0.01);
    check_mean(leap_windowed_adapt, usual_settings(1, 200000), standard_normal, is_beyond_two,
               erfc(sqrt(2.0)), 0.002);
    check_mean(leap_windowed_adapt, usual_settings(100, 20000), standard_normal, first_squared, 1.0,
               0.03);

    /* Near the limit of stability the points' weights differ greatly, so any fault in choosing
     * among them shows. */
    check_mean(leap_windowed_adapt, fixed_settings(3, 400000, 0.6), narrowing_normal, third_squared,
               1.0 / 9, 0.001);
    check_mean(leap_windowed_adapt, fixed_settings(2, 400000, 0.4), correlated_normal, product,
               0.95, 0.01);
    check_mean(leap_xhmc_adapt, fixed_settings(2, 200000, 0.4), correlated_normal, product, 0.95,
               0.01);
    leap_sampler_settings shallow = fixed_settings(2, 400000, 0.3);
    shallow.max_depth = 2;
    check_mean(leap_windowed_adapt, shallow, correlated_normal, product, 0.95, 0.02);
    return 0;
}
