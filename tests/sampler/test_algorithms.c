/* What HMC, XHMC and the random walk choose, against what theory says of normal posteriors. */
#include "tests/sampler/densities.h"

static void far_normal(int64_t n, const double *x, double *result)
{
    double offset[MAX_PARAMETERS];
    for (int64_t i = 0; i < n; i++)
        offset[i] = x[i] - 1e4;
    standard_normal(n, offset, result);
}

typedef struct {
    double n_steps, duration, acceptance;
} means;

/* Runs the chain to its end. */
static means measure(test_chain c)
{
    means found = {0};
    const double share = 1.0 / (double)c.settings.n_draws;
    while (next_draw(&c)) {
        found.n_steps += share * (double)c.state.last.n_steps;
        found.duration += share * (double)c.state.last.n_steps * c.state.last.step_size;
        found.acceptance += share * c.state.last.acceptance_rate;
    }
    CHECK(c.state.phase == LEAP_PHASE_FINISHED && c.state.n_at_max_depth == 0);
    free(c.vectors);
    return found;
}

/* With a duration that is uniform below T, ChEES is 1/2 - sin(2 T / s) / (4 T / s) for the widest
 * standard deviation s, and is greatest at T = 2.25 s. The mean duration is half of that. */
static void test_hmc_finds_the_best_length(void)
{
    leap_sampler_settings settings = usual_settings(100, 1000);
    settings.n_warmup = 3000;
    settings.max_rank = 0;
    const means round =
        measure(begin_aiming(leap_chees_adapt, settings, standard_normal, 0.5, 0.9));
    CHECK_CLOSE(round.duration, 1.12, 0.2);
    CHECK_CLOSE(round.acceptance, 0.9, 0.03);

    /* A diagonal metric leaves a long axis. Its two scales are nearly equal. */
    settings.n_parameters = 2;
    settings.n_warmup = 30000;
    test_chain c = begin_aiming(leap_chees_adapt, settings, correlated_normal, 0.5, 0.9);
    CHECK(next_draw(&c));
    const leap_chain chain = view(&c);
    const double *scale = leap_chain_vector(&chain, LEAP_VECTOR_SCALE);
    const double widest = sqrt(1.95 / (scale[0] * scale[1]));
    CHECK_CLOSE(measure(c).duration / widest, 1.12, 0.2);

    /* Rounding up adds half a step. */
    settings = fixed_settings(2, 1000, 0.1);
    settings.trajectory_length = 5.0;
    CHECK_CLOSE(
        measure(begin_aiming(leap_chees_adapt, settings, standard_normal, 0.5, 0.8)).duration, 2.55,
        0.01);
}

/* The textbook's virial would never be exhausted here: the mean is far from 0, and steps are long.
 */
static void test_xhmc_ends_by_its_threshold(void)
{
    leap_sampler_settings settings = usual_settings(100, 500);
    settings.n_warmup = 200;
    const double near =
        measure(begin_aiming(leap_xhmc_adapt, settings, standard_normal, 0.5, 0.8)).n_steps;
    CHECK_CLOSE(
        measure(begin_aiming(leap_xhmc_adapt, settings, far_normal, 1e4 + 0.5, 0.8)).n_steps / near,
        1.0, 0.2);
    settings.exhaustion = 0.025;
    CHECK(measure(begin_aiming(leap_xhmc_adapt, settings, standard_normal, 0.5, 0.8)).n_steps >
          2.0 * near);
}

static void test_a_random_walk_learns_the_covariance(void)
{
    leap_sampler_settings settings = usual_settings(2, 20000);
    settings.n_warmup = 20000;
    test_chain c = begin_aiming(leap_metropolis_adapt, settings, correlated_normal, 300.0, 0.0);
    CHECK(next_draw(&c));
    const leap_chain chain = view(&c);
    /* Whitened, the posterior's two axes both have length 1. */
    const double origin[MAX_PARAMETERS] = {0},
                 axes[2][MAX_PARAMETERS] = {{sqrt(0.975), sqrt(0.975)},
                                            {sqrt(0.025), -sqrt(0.025)}};
    for (int k = 0; k < 2; k++) {
        double white[MAX_PARAMETERS] = {0};
        leap_metric_locate(&chain, axes[k], origin, white);
        CHECK_CLOSE(hypot(white[0], white[1]), 1.0, 0.15);
    }
    CHECK_CLOSE(measure(c).acceptance, 0.35, 0.05);
}

int main(void)
{
    test_hmc_finds_the_best_length();
    test_xhmc_ends_by_its_threshold();
    test_a_random_walk_learns_the_covariance();
    return 0;
}
