/* Random numbers, the fixed exp and log, the status words, and the stores of long vectors. */
#include <float.h>

#include "kernels/math/philox.h"
#include "kernels/sampler/step_status.h"
#include "kernels/sampler/team.h"
#include "tests/support/check.h"

static void test_philox(void)
{
    /* numpy.random.Philox(key=[11, 22], counter=[54, 33, 1, 0]), which first adds 1. */
    const uint64_t expected = 0x9b5581bb73efffe1u;
    CHECK(leap_random_bits(11, 22, 33, LEAP_RANDOM_GENERATED, 55).v[0] == expected);
    CHECK(leap_random_to_unit(0) > 0.0);
    CHECK(leap_random_to_unit(UINT64_MAX) < 1.0);
}

/* Each output of Random123 is the next input of both. */
static void test_philox_of_the_gpu(void)
{
    philox4x64_ctr_t bits = {{UINT64_MAX, 0, UINT64_MAX, 1}};
    for (int i = 0; i < 1000; i++) {
        const philox4x64_key_t key = {{bits.v[3], ~bits.v[0]}};
        const leap_philox_block counter = {{bits.v[0], bits.v[1], bits.v[2], bits.v[3]}};
        const leap_philox_block ours = leap_philox(counter, key.v[0], key.v[1]);
        bits = philox4x64_R(10, bits, key);
        CHECK(memcmp(ours.v, bits.v, sizeof ours.v) == 0);
    }
}

static void test_exp_and_log(void)
{
    for (uint64_t i = 0; i < 200000; i++) {
        const double u = leap_random_uniform(1, 0, 0, LEAP_RANDOM_INITIAL, i);
        const double x = (2.0 * u - 1.0) * (i % 2 ? 708.0 : 1.0);
        CHECK_CLOSE((double)(leap_fixed_exp(x) / expl(x)), 1.0, 2 * DBL_EPSILON);
        const double y = exp(x);
        CHECK_CLOSE((double)(leap_fixed_log(y) / logl(y)), 1.0, 3 * DBL_EPSILON);
    }
    CHECK(leap_fixed_exp(0.0) == 1.0);
    CHECK(leap_fixed_log(1.0) == 0.0);
    CHECK(leap_fixed_exp(-INFINITY) == 0.0);
    CHECK(isfinite(leap_fixed_exp(INFINITY)));
}

static bool digests_agree(uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t digests[] = {a, b, c};
    double sums[LEAP_N_STATUS_WORDS] = {0.0}, words[LEAP_N_STATUS_WORDS];
    for (int shard = 0; shard < 3; shard++) {
        leap_step_status_fill(words, false, false, digests[shard] << 48);
        for (int i = 0; i < LEAP_N_STATUS_WORDS; i++)
            sums[i] += words[i];
    }
    return leap_step_status_agree(sums, 3);
}

static void test_checksums(void)
{
    CHECK(digests_agree(65535, 65535, 65535));
    CHECK(!digests_agree(7, 7, 8));
    CHECK(!digests_agree(6, 7, 8)); /* one of them equals the mean */
    leap_chain_state state = {.initial_energy = 1.0};
    const uint64_t before = leap_step_status_add_chain(0, &state);
    state.initial_energy += DBL_EPSILON;
    CHECK(!digests_agree(before >> 48, before >> 48, leap_step_status_add_chain(0, &state) >> 48));
}

/* From an odd place and of an odd length, between values that must stay. */
static void test_streamed_stores(void)
{
    enum { N = LEAP_STREAMED_LENGTH + 3 };
    static double from[N], copies[N + 2];
    static float floats[N + 2];
    for (int64_t i = 0; i < N; i++)
        from[i] = (double)i + 0.5;
    leap_team_copy(copies + 1, from, N);
    const double *values = from;
    LEAP_TEAM_FOR(N, { LEAP_STREAM_FLOAT(floats + 1, N, LEAP_AT_I(values)); });
    for (int64_t i = 0; i < N + 2; i++) {
        const double expected = i == 0 || i > N ? 0.0 : (double)i - 0.5;
        CHECK(copies[i] == expected && (double)floats[i] == expected);
    }
}

int main(void)
{
    test_philox();
    test_philox_of_the_gpu();
    test_exp_and_log();
    test_checksums();
    test_streamed_stores();
    return 0;
}
