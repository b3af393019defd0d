/* Adaptation, its failures, and the chain as plain state. */
#include "tests/sampler/densities.h"

/* As tall data give: tiny and unequal scales, far from the start. */
static const double scales[] = {1e-6, 1e-4, 1e-2, 1.0};

static void distant_normal(int64_t n, const double *x, double *result)
{
    result[0] = 0.0;
    for (int64_t i = 0; i < n; i++) {
        const double z = (x[i] - 3.0) / scales[i];
        result[0] -= 0.5 * z * z;
        result[1 + i] = -z / scales[i];
    }
}

static void flat(int64_t n, const double *x, double *result)
{
    (void)x;
    leap_team_fill(result, 0.0, n + 1);
}

static void single_point(int64_t n, const double *x, double *result)
{
    flat(n, x, result);
    result[0] = x[0] == 0.0 ? 0.0 : -INFINITY;
}

static void test_metric_matches_the_variances(void)
{
    test_chain c = begin_chain(usual_settings(4, 1000), distant_normal, 0.0);
    int64_t n_steps = 0;
    for (const double *x = next_draw(&c); x; x = next_draw(&c)) {
        CHECK(fabs(x[0] - 3.0) < 6.0 * scales[0]);
        n_steps += c.state.last.n_steps;
    }
    const leap_chain chain = view(&c);
    for (int i = 0; i < 4; i++) {
        CHECK_CLOSE(leap_chain_vector(&chain, LEAP_VECTOR_SCALE)[i] / scales[i], 1.0, 1e-6);
    }
    CHECK(n_steps < 8 * c.settings.n_draws && c.state.n_divergent == 0);
    free(c.vectors);
}

static double mean_acceptance(int64_t n_warmup, double target_accept)
{
    leap_sampler_settings settings = usual_settings(50, 500);
    settings.n_warmup = n_warmup;
    test_chain c = begin_aiming(leap_windowed_adapt, settings, standard_normal, 1.0, target_accept);
    CHECK(next_draw(&c));
    const double step_size = c.state.last.step_size;
    double sum = c.state.last.acceptance_rate;
    while (next_draw(&c)) {
        CHECK(c.state.last.step_size == step_size);
        sum += c.state.last.acceptance_rate;
    }
    free(c.vectors);
    return sum / 500;
}

static void test_acceptance_meets_the_target(void)
{
    CHECK_CLOSE(mean_acceptance(1000, 0.6), 0.6, 0.08);
    CHECK_CLOSE(mean_acceptance(1000, 0.8), 0.8, 0.05);
    CHECK_CLOSE(mean_acceptance(1000, 0.97), 0.97, 0.015);
    const int64_t short_warmups[] = {0, 1, 2, 5, 19, 20, 21, 50, 149, 150};
    for (size_t i = 0; i < sizeof short_warmups / sizeof *short_warmups; i++)
        CHECK_CLOSE(mean_acceptance(short_warmups[i], 0.8), 0.75, 0.25);
}

static void check_failure(density *target, leap_phase expected)
{
    test_chain c = begin_chain(usual_settings(1, 10), target, 0.0);
    CHECK(!next_draw(&c) && c.state.phase == expected);
    free(c.vectors);
}

/* Moving the bytes elsewhere before every step, and thinning, change no draw. */
static void test_state_is_plain(void)
{
    leap_sampler_settings settings = usual_settings(3, 60);
    settings.n_warmup = 200;
    test_chain whole = begin_chain(settings, narrowing_normal, 1.0);
    settings.n_draws = 20;
    settings.thin = 3;
    test_chain moved = begin_chain(settings, narrowing_normal, 1.0);
    const size_t n_bytes = (size_t)leap_chain_length(&settings) * sizeof(double);
    for (int n_draws = 0; n_draws < 20;) {
        double *vectors = malloc(n_bytes);
        CHECK(vectors);
        memcpy(vectors, moved.vectors, n_bytes);
        free(moved.vectors);
        moved.vectors = vectors;
        if (!step_chain(&moved))
            continue;
        n_draws++;
        const double *expected = NULL;
        for (int i = 0; i < 3; i++)
            expected = next_draw(&whole);
        const leap_chain chain = view(&moved);
        CHECK(expected && leap_chain_vector(&chain, LEAP_VECTOR_SAMPLE)[2] == expected[2]);
    }
    CHECK(moved.state.phase == LEAP_PHASE_FINISHED);
    CHECK(moved.state.n_gradients == whole.state.n_gradients);
    free(moved.vectors);
    free(whole.vectors);
}

int main(void)
{
    test_metric_matches_the_variances();
    test_acceptance_meets_the_target();
    check_failure(flat, LEAP_PHASE_IMPROPER);
    check_failure(single_point, LEAP_PHASE_STUCK);
    test_state_is_plain();
    return 0;
}
