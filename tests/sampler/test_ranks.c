/* On 6 ranks: a sync point of NUTS on histories of a normal, whose metric is known, however the
 * ranks divide the chains and the local parameters. */
#include <mpi.h>

#include "adapt/warmup/windowed.h"
#include "kernels/sampler/history.h"
#include "mpi/grid.h"
#include "tests/support/world.h"

/* The first two parameters are correlated. The local ones come after the shared. */
enum { N_SHARED = 4, N_LOCAL = 9, N_ALL = N_SHARED + N_LOCAL, N_CHAINS = 7, N_RECORDS = 90 };
/* One chain is in a mode of no weight, and one is still on its way. */
enum { STUCK = 2, RISING = 5, MAX_LENGTH = 4096 };
static const double correlation = 0.95;

static int64_t n_reductions;

int MPI_Allreduce(const void *sent, void *received, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    n_reductions++;
    return PMPI_Allreduce(sent, received, count, type, op, comm);
}

static double deviation_of(int64_t i)
{
    return i < N_SHARED ? 1.0 : 0.1 * (double)i;
}

/* With any modes, no chain is stuck or rising, and chain c is at the level of mode c % n_modes. */
static void write_record(const leap_chain *chain, int64_t k, uint64_t n_modes)
{
    const uint64_t id = chain->state->id + (n_modes > 0 ? N_CHAINS : 0);
    const double rest = sqrt(1.0 - correlation * correlation);
    double z[N_ALL], x[N_ALL], g[N_ALL], *record = leap_history_record(chain, k);
    record[0] = -1000.0 * (double)(n_modes > 0 ? chain->state->id % n_modes : id == STUCK);
    for (int64_t i = 0; i < N_ALL; i++) {
        const double u = leap_random_uniform(1, id, (uint64_t)k, LEAP_RANDOM_MODE_SEARCH, i);
        z[i] = sqrt(12.0) * (u - 0.5) + (id == RISING ? 100.0 * (double)(N_RECORDS - k) : 0.0);
        x[i] = z[i] * deviation_of(i) + (id == STUCK ? 50.0 : 0.0);
        g[i] = -z[i] / deviation_of(i);
        record[0] -= 0.5 * z[i] * z[i];
    }
    x[1] += correlation * z[0] + (rest - 1.0) * z[1];
    g[0] += correlation / rest * z[1];
    g[1] /= rest;
    const int64_t n = chain->settings->n_parameters;
    for (int64_t i = 0; i < n; i++) {
        record[1 + i] = x[leap_program_index(&chain->settings->layout, i)];
        record[1 + n + i] = g[leap_program_index(&chain->settings->layout, i)];
    }
}

typedef struct {
    uint64_t n_modes;
    leap_sampler_settings settings;
    leap_chain_state states[N_CHAINS];
    double vectors[N_CHAINS][MAX_LENGTH];
    leap_chain chains[N_CHAINS];
} part;

static void adapt(part *p, leap_share locals, leap_share chains, leap_comm *shards,
                  leap_comm *groups)
{
    p->settings = (leap_sampler_settings){
        .n_parameters = N_SHARED + locals.count,
        .n_warmup = 1000,
        .max_depth = 10,
        .max_rank = 4,
        .n_history = N_RECORDS,
        .layout = {N_ALL, N_SHARED, 1, {{N_SHARED, 1, N_LOCAL, locals.first, locals.count}}},
    };
    CHECK(leap_chain_resting_length(&p->settings) <= MAX_LENGTH);
    for (int64_t c = 0; c < chains.count; c++) {
        p->states[c] = (leap_chain_state){
            .id = (uint64_t)(chains.first + c),
            .iteration = p->n_modes > 0 ? 40 : N_RECORDS, /* too early to be moved */
            .n_gradients = 1000,
            .step_size = 0.5 + 0.1 * (double)(chains.first + c),
            .adaptation = {.n_records = N_RECORDS, .stride = 1, .n_iterations = 20},
        };
        p->chains[c] = (leap_chain){&p->settings, &p->states[c], p->vectors[c]};
        leap_team_fill(p->vectors[c], 1.0, LEAP_N_VECTORS * p->settings.n_parameters);
        for (int64_t k = 0; k < N_RECORDS; k++)
            write_record(&p->chains[c], k, p->n_modes);
    }
    const leap_adapt_options options = {.may_split = true};
    const leap_sync_point sync = {&options, p->chains,        chains.count,
                                  N_CHAINS, .shards = shards, .groups = groups};
    int64_t improper = -1;
    leap_error err;
    CHECK(leap_sync_point_run(leap_windowed_adapt, sync, &improper, &err) == LEAP_OK);
}

/* Of the first two parameters, under the chain's metric. */
static double find_covariance(const leap_chain *chain)
{
    const double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
    double sum = 0.0;
    for (int64_t k = 0; k < chain->state->rank; k++) {
        const double *u = leap_chain_directions(chain) + k * N_SHARED;
        sum += (pow(1.0 + leap_chain_stretches(chain)[k], 2.0) - 1.0) * u[0] * u[1];
    }
    return scale[0] * scale[1] * sum;
}

static void check_chain(const leap_chain *chain, const leap_chain *whole, bool has_shards)
{
    const leap_chain_state *state = chain->state;
    const double *scale = leap_chain_vector(chain, LEAP_VECTOR_SCALE);
    for (int64_t i = 0; i < chain->settings->n_parameters; i++) {
        const int64_t place = leap_program_index(&chain->settings->layout, i);
        if (i >= N_SHARED)
            CHECK_CLOSE(scale[i], deviation_of(place), 1e-12);
        CHECK_CLOSE(scale[i], leap_chain_vector(whole, LEAP_VECTOR_SCALE)[place],
                    has_shards ? 1e-12 : 0.0);
    }
    CHECK_CLOSE(find_covariance(chain), find_covariance(whole), has_shards ? 1e-9 : 0.0);
    CHECK(state->adaptation.n_restarts == (state->id == STUCK));
    CHECK(state->adaptation.wants_search == (state->id == RISING));
    if (state->id == RISING)
        return;
    CHECK_CLOSE(find_covariance(chain), correlation, 1e-4);
    CHECK_CLOSE(state->step_size, pow(0.5 * 0.6 * 0.8 * 0.9 * 1.1, 0.2), 1e-14);
    CHECK_CLOSE(leap_history_record(chain, 0)[3], 0.0, sqrt(3.0));
}

/* Each cluster gets its own step size and the metric. Returns the reductions that this took. */
static int64_t adapt_in_modes(leap_comm *world, part *own, uint64_t n_modes)
{
    leap_grid grid = leap_grid_create(world, 1, N_CHAINS);
    memset(own, 0, sizeof *own);
    own->n_modes = n_modes;
    n_reductions = 0;
    adapt(own, (leap_share){0, N_LOCAL}, grid.chains, grid.group, grid.peers);
    const int64_t count = n_reductions;
    for (int64_t c = 0; c < grid.chains.count; c++) {
        double product = 1.0, n_members = 0.0;
        for (uint64_t id = own->states[c].id % n_modes; id < N_CHAINS; id += n_modes) {
            product *= 0.5 + 0.1 * (double)id;
            n_members++;
        }
        CHECK_CLOSE(own->states[c].step_size, pow(product, 1.0 / n_members), 1e-14);
        CHECK_CLOSE(find_covariance(&own->chains[c]), correlation, 1e-4);
    }
    leap_grid_destroy(&grid);
    return count;
}

int main(void)
{
    leap_comm *world = begin_world();
    part *whole = calloc(2, sizeof *whole), *own = whole + 1;
    CHECK(whole && leap_comm_size(world) == 6);
    adapt(whole, (leap_share){0, N_LOCAL}, (leap_share){0, N_CHAINS}, NULL, NULL);
    for (int n_shards = 1; n_shards <= 3; n_shards++) {
        leap_grid grid = leap_grid_create(world, n_shards, N_CHAINS);
        const leap_share parts[][3] = {{{0, 9}}, {{0, 2}, {2, 7}}, {{0, 0}, {0, 5}, {5, 4}}};
        memset(own, 0, sizeof *own);
        adapt(own, parts[n_shards - 1][grid.shard], grid.chains, grid.group, grid.peers);
        for (int64_t c = 0; c < grid.chains.count; c++) {
            check_chain(&own->chains[c], &whole->chains[grid.chains.first + c], n_shards > 1);
            double shared[] = {find_covariance(&own->chains[c]), own->states[c].step_size};
            leap_comm_broadcast(grid.group, shared, sizeof shared, 0);
            CHECK(shared[0] == find_covariance(&own->chains[c]));
            CHECK(shared[1] == own->states[c].step_size);
        }
        leap_grid_destroy(&grid);
    }
    const int64_t for_one_cluster = adapt_in_modes(world, own, 1);
    CHECK(for_one_cluster > 0 && adapt_in_modes(world, own, 3) == for_one_cluster);
    CHECK(adapt_in_modes(world, own, 5) == for_one_cluster);
    free(whole);
    end_world(world);
    return 0;
}
