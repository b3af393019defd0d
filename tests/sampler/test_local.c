/* A chain whose parameters are divided among shards takes the steps of one that has them all. */
#include "kernels/sampler/message.h"
#include "kernels/sampler/sampler.h"
#include "tests/support/check.h"

/* A scale, 2 runs of 13 effects, a mean, and 11 more effects. The last shard holds none. */
enum { N_ALL = 39, MEAN = 27, N_SHARDS = 4, N_ITERATIONS = 30 };
static const int64_t first_starts[N_SHARDS + 1] = {0, 5, 12, 13, 13};
static const int64_t second_starts[N_SHARDS + 1] = {0, 1, 6, 11, 11};

typedef struct {
    leap_sampler_settings settings;
    leap_chain_state state;
    leap_chain chain;
    double result[N_ALL + 1], message[3 + LEAP_MAX_SUMS];
} shard;

/* This shard's terms. Only the first has the priors of the shared parameters. */
static void evaluate(shard *s, bool is_first, const double *x)
{
    const leap_parameter_layout *layout = &s->settings.layout;
    const int64_t mean = leap_has_local_parameters(layout) ? 1 : MEAN;
    double *lp = s->result, *gradient = s->result + 1;
    gradient[0] = is_first ? -9.0 * x[0] : 0.0;
    gradient[mean] = is_first ? -x[mean] : 0.0;
    *lp = 0.5 * (gradient[0] * x[0] + gradient[mean] * x[mean]);
    for (int64_t i = 1; i < s->settings.n_parameters; i++) {
        if (i == mean)
            continue;
        const double width = 1.0 + 0.1 * (double)leap_program_index(layout, i);
        const double slope = exp(-0.2 * x[0]) / width, z = (x[i] - x[mean]) * slope;
        *lp += -0.5 * z * z - 0.2 * x[0];
        gradient[0] += 0.2 * (z * z - 1.0);
        gradient[mean] += z * slope;
        gradient[i] = -z * slope;
    }
}

static void add_messages(shard *shards, int n_shards, int64_t n_sums)
{
    double total[3 + LEAP_MAX_SUMS] = {0};
    for (shard *s = shards; s < shards + n_shards; s++) {
        leap_message_pack(s->message, s->result, 2, leap_chain_sums(&s->chain), n_sums);
        for (int64_t i = 0; i < leap_message_length(2, n_sums); i++)
            total[i] += s->message[i];
    }
    for (shard *s = shards; s < shards + n_shards; s++)
        leap_message_unpack(total, s->result, 2, leap_chain_sums(&s->chain), n_sums);
}

/* Warm-up goes on throughout, without a sync point. */
static void begin(shard *shards, int n_shards, leap_trajectory_kind kind)
{
    double starts[N_SHARDS][N_ALL];
    for (int k = 0; k < n_shards; k++) {
        shard *s = &shards[k];
        const int64_t n_first = first_starts[k + 1] - first_starts[k];
        const int64_t n_second = second_starts[k + 1] - second_starts[k];
        const leap_parameter_layout layout = {
            N_ALL,
            2,
            2,
            {{1, 2, 13, first_starts[k], n_first}, {28, 1, 11, second_starts[k], n_second}}};
        s->settings = (leap_sampler_settings){
            .seed = 7,
            .n_parameters = n_shards > 1 ? 2 + 2 * n_first + n_second : N_ALL,
            .n_warmup = 1000,
            .thin = 1,
            .max_depth = 6,
            .step_size = 1.0,
            .exhaustion = 0.1,
            .layout = n_shards > 1 ? layout : leap_layout_of_shared(N_ALL)};
        s->chain = (leap_chain){&s->settings, &s->state,
                                malloc((size_t)leap_chain_length(&s->settings) * sizeof(double))};
        CHECK(s->chain.vectors);
        leap_team_fill(s->chain.vectors, NAN, leap_chain_length(&s->settings));
        for (int64_t i = 0; i < s->settings.n_parameters; i++)
            starts[k][i] = sin((double)leap_program_index(&s->settings.layout, i));
        evaluate(s, k == 0, starts[k]);
    }
    if (n_shards > 1)
        add_messages(shards, n_shards, 0);
    for (int k = 0; k < n_shards; k++) {
        shard *s = &shards[k];
        leap_sampler_begin(&s->chain, 0, starts[k], s->result);
        for (int64_t i = 0; i < s->settings.n_parameters; i++) {
            const double index = (double)leap_program_index(&s->settings.layout, i);
            leap_chain_vector(&s->chain, LEAP_VECTOR_SCALE)[i] = 0.5 + 0.03 * index;
            leap_chain_vector(&s->chain, LEAP_VECTOR_CENTRE)[i] = 0.01 * index;
        }
        s->state.trajectory_kind = kind;
        s->state.trajectory_length = 3.0;
        s->state.split_limit = kind == LEAP_TRAJECTORY_QUARTER_TURN ? 0.5 : 0.0;
        s->state.adaptation.next_sync = 1000;
        s->state.adaptation.target_accept = 0.8;
        leap_sampler_resume(&s->chain);
    }
}

/* Each pass is made twice, as after one that was abandoned. */
static void step(shard *shards, int n_shards)
{
    for (int k = 0; k < 2 * n_shards; k++) {
        shard *s = &shards[k / 2];
        evaluate(s, s == shards, leap_reparam_asked(&s->chain));
        if (n_shards > 1)
            leap_sampler_sum(&s->chain, s->result);
    }
    if (n_shards > 1)
        add_messages(shards, n_shards, leap_chain_count_sums(&shards->settings));
    for (shard *s = shards; s < shards + n_shards; s++)
        leap_sampler_advance(&s->chain, s->result);
}

static void compare(const shard *part, const shard *whole)
{
    CHECK(part->state.iteration == whole->state.iteration);
    CHECK(part->state.trajectory.n_steps == whole->state.trajectory.n_steps);
    CHECK_CLOSE(part->state.last.energy, whole->state.last.energy, 1e-6);
    CHECK_CLOSE(part->state.adaptation.sum_chees, whole->state.adaptation.sum_chees, 1e-6);
    CHECK_CLOSE(part->state.adaptation.sum_chees_slope, whole->state.adaptation.sum_chees_slope,
                1e-6);
    for (int64_t i = 0; i < part->settings.n_parameters; i++) {
        const int64_t index = leap_program_index(&part->settings.layout, i);
        CHECK_CLOSE(leap_reparam_asked(&part->chain)[i], leap_reparam_asked(&whole->chain)[index],
                    1e-6);
        CHECK_CLOSE(leap_reparam_draw(&part->chain)[i], leap_reparam_draw(&whole->chain)[index],
                    1e-6);
    }
}

int main(void)
{
    const leap_trajectory_kind kinds[] = {LEAP_TRAJECTORY_NO_U_TURN, LEAP_TRAJECTORY_EXHAUSTIVE,
                                          LEAP_TRAJECTORY_STATIC, LEAP_TRAJECTORY_QUARTER_TURN};
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        static shard whole, parts[N_SHARDS];
        begin(&whole, 1, kinds[k]);
        begin(parts, N_SHARDS, kinds[k]);
        while (whole.state.iteration < N_ITERATIONS) {
            step(&whole, 1);
            step(parts, N_SHARDS);
            for (int s = 0; s < N_SHARDS; s++)
                compare(&parts[s], &whole);
        }
        CHECK(whole.state.n_gradients > (int64_t)2 * N_ITERATIONS);
        free(whole.chain.vectors);
        for (int s = 0; s < N_SHARDS; s++)
            free(parts[s].chain.vectors);
    }
    return 0;
}
