/* The sampler keeps to the rules of kernels/sampler/team.h: three threads draw what one does. */
#include <omp.h>
#include <pthread.h>

enum { MAX_MEMBERS = 3, N = 7, N_DRAWS = 3 };

static pthread_barrier_t barrier;
static double parts[MAX_MEMBERS];

#define LEAP_TEAM_IS_SUPPLIED

static int leap_team_member(void)
{
    return omp_get_thread_num();
}

static int leap_team_size(void)
{
    return omp_get_num_threads();
}

/* OpenMP's own barrier spins, which is slow with more threads than cores. */
static void leap_team_barrier(void)
{
    if (leap_team_size() > 1)
        pthread_barrier_wait(&barrier);
}

static double leap_team_sum(double value)
{
    parts[leap_team_member()] = value;
    leap_team_barrier();
    double sum = 0.0;
    for (int i = 0; i < leap_team_size(); i++)
        sum += parts[i];
    leap_team_barrier();
    return sum;
}

#include "tests/sampler/densities.h"

/* Gives the last draw, and then what HMC has summed. */
static void run_team(leap_trajectory_kind kind, int n_members, double *last_draw)
{
    leap_sampler_settings settings = usual_settings(N, N_DRAWS);
    settings.n_warmup = 20;
    double *vectors = calloc((size_t)leap_chain_length(&settings), sizeof *vectors);
    CHECK(vectors);
    const leap_chain whole = {&settings, NULL, vectors};
    for (int i = 0; i < N; i++)
        leap_chain_directions(&whole)[i] = 1.0 / sqrt(N);
    leap_chain_stretches(&whole)[0] = 0.5;
#pragma omp parallel num_threads(n_members)
    {
        CHECK(leap_team_size() == n_members);
        leap_chain_state state;
        const leap_chain chain = {&settings, &state, vectors};
        double start[N] = {0.5}, result[N + 1];
        narrowing_normal(N, start, result);
        leap_sampler_begin(&chain, 0, start, result);
        /* As if from a sync point. */
        state.adaptation.next_sync = INT64_MAX;
        state.adaptation.target_accept = 0.8;
        state.adaptation.stride = 1;
        state.rank = 1;
        state.trajectory_kind = kind;
        state.trajectory_length = 1.0;
        state.split_limit = kind == LEAP_TRAJECTORY_QUARTER_TURN ? 0.3 : 0.0;
        leap_sampler_resume(&chain);
        while (leap_sampler_is_running(&chain)) {
            leap_team_barrier();
            narrowing_normal(N, leap_chain_vector(&chain, LEAP_VECTOR_POSITION), result);
            leap_team_barrier();
            leap_sampler_advance(&chain, result);
        }
        leap_team_copy(last_draw, leap_chain_vector(&chain, LEAP_VECTOR_SAMPLE), N);
        if (leap_team_member() == 0)
            last_draw[N] = 1.0 + state.adaptation.sum_chees_slope;
    }
    free(vectors);
}

int main(void)
{
    CHECK(pthread_barrier_init(&barrier, NULL, MAX_MEMBERS) == 0);
    for (leap_trajectory_kind a = LEAP_TRAJECTORY_NO_U_TURN; a <= LEAP_TRAJECTORY_QUARTER_TURN;
         a++) {
        double alone[N + 1], together[N + 1];
        run_team(a, 1, alone);
        run_team(a, MAX_MEMBERS, together);
        for (int i = 0; i <= N; i++) {
            CHECK(alone[i] != 0.0);
            CHECK_CLOSE(together[i], alone[i], 1e-6);
        }
    }
    return 0;
}
