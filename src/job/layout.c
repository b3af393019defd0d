#include "job/layout.h"

#include <math.h>

#include "base/console.h"
#include "job/options.h"
#include "kernels/model/abi.h"

/* Orders of magnitude, in nanoseconds. Only their ratios matter. */
static const double chain_ns = 1000.0;      /* a chain's work outside the rows */
static const double number_ns = 1.0;        /* a chain's work on one number of the data */
static const double memory_ns = 0.5;        /* reading a number, once for all chains */
static const double all_reduce_ns = 3000.0; /* for each level of its tree */
static const double barrier_ns = 2000.0;    /* likewise, among threads */
enum { CACHED_NUMBERS = 1 << 20 };          /* data that need not be read from memory again */
static const double gpu_number_ns = 0.004;  /* reading a number, once for each batch of chains */
static const double gpu_all_reduce_ns = 5000.0;
static const double gpu_step_ns = 20000.0; /* launching a step's kernels */
static const double parameter_ns = 10.0;   /* a chain's work on one parameter */
static const double gpu_parameter_ns = 0.1;
static const double sent_ns = 0.8;      /* a number's time on a link of 10 GB/s */
static const double gpu_sent_ns = 0.32; /* and on one of 25 GB/s */

/* The memory of a process with its libraries and buffers. */
enum { PROCESS_BYTES = 64 << 20 };
/* The most shards that a message suggests. */
enum { MAX_SHARDS = 1000000 };
/* The part of a GPU's memory that a layout may count on. The rest is for NCCL, and for working
 * memory that only a pass can measure. */
static const double gpu_share = 0.875;

static int divide_up(int n, int n_parts)
{
    return (n + n_parts - 1) / n_parts;
}

/* The time for n_parts to synchronise through a tree. */
static double tree_ns(int n_parts, double level_ns)
{
    return n_parts > 1 ? level_ns * (2 + ilogb(n_parts - 1)) : 0.0;
}

/* One step of n_chains chains, when n_parts divide the data and then synchronise. */
static double step_ns(int n_chains, double n_data, int n_parts, double level_ns)
{
    const double n_own = n_data / n_parts;
    return n_chains * (chain_ns + n_own * number_ns) +
           (n_data > CACHED_NUMBERS ? n_own * memory_ns : 0.0) + tree_ns(n_parts, level_ns);
}

static int count_chains(const leap_layout_request *request, int n_shards)
{
    return divide_up(request->n_chains, request->n_ranks / n_shards);
}

leap_step_cost leap_layout_cost(const leap_layout_request *request, int n_shards)
{
    const int n_chains = count_chains(request, n_shards);
    const bool is_gpu = request->gpu_bytes > 0;
    const double n_data = (double)request->n_data;
    const double n_local = request->footprint.n_local_parameters;
    const double n_sent = n_chains * (request->footprint.n_parameters - n_local + 1);
    const double n_moved = n_sent + n_chains * n_local / n_shards;
    leap_step_cost cost = {
        .computing = n_moved * (is_gpu ? gpu_parameter_ns : parameter_ns),
        .reducing = tree_ns(n_shards, is_gpu ? gpu_all_reduce_ns : all_reduce_ns) +
                    2.0 * (n_shards - 1) / n_shards * n_sent * (is_gpu ? gpu_sent_ns : sent_ns),
    };
    if (is_gpu)
        cost.computing += gpu_step_ns + divide_up(n_chains, LEAP_MAX_BATCH_WIDTH) * n_data /
                                            n_shards * gpu_number_ns;
    else
        cost.computing += step_ns(n_chains, n_data, n_shards, 0.0);
    return cost;
}

static double chain_bytes(const leap_layout_request *request, int n_shards)
{
    return count_chains(request, n_shards) *
           (leap_bytes_of_shard(request->footprint.chain_parts, n_shards) +
            leap_bytes_of_shard(request->sampler.state, n_shards));
}

static double shard_bytes(leap_bytes bytes, double halos, int n_shards)
{
    return leap_bytes_of_shard(bytes, n_shards) + (n_shards > 1 ? halos / n_shards : 0.0);
}

double leap_layout_host_bytes(const leap_layout_request *request, int n_shards)
{
    const leap_footprint *f = &request->footprint;
    /* The host has a copy of a GPU's chains at sync points and checkpoints. */
    const double chains = request->gpu_bytes > 0
                              ? count_chains(request, n_shards) *
                                    leap_bytes_of_shard(request->sampler.state, n_shards)
                              : chain_bytes(request, n_shards);
    const double borders = n_shards > 1 ? fmin(f->reached / n_shards, f->reachable) : 0.0;
    const double sampling =
        shard_bytes(f->kept, f->kept_halos, n_shards) + leap_bytes_of_shard(f->draw, n_shards) +
        borders + chains +
        count_chains(request, n_shards) * leap_bytes_of_shard(request->sampler.host, n_shards) +
        leap_bytes_of_shard(request->sampler.warmup, n_shards);
    return PROCESS_BYTES + fmax(shard_bytes(f->loading, f->halos, n_shards), sampling);
}

static double count_gpu_bytes(const leap_layout_request *request, int n_shards)
{
    const leap_footprint *f = &request->footprint;
    return shard_bytes(f->kept, f->kept_halos, n_shards) + leap_bytes_of_shard(f->draw, n_shards) +
           chain_bytes(request, n_shards);
}

bool leap_layout_fits(const leap_layout_request *request, int n_shards)
{
    return (request->host_bytes == 0 ||
            leap_layout_host_bytes(request, n_shards) <= request->host_bytes) &&
           (request->gpu_bytes == 0 ||
            count_gpu_bytes(request, n_shards) <= gpu_share * (double)request->gpu_bytes);
}

/* The fastest number of shards that fits in memory or, if none does, the largest. */
static int choose_shards(const leap_layout_request *request)
{
    if (request->n_shards != LEAP_AUTO)
        return request->n_shards;
    int best = request->has_rows ? request->n_ranks : 1;
    double best_ns = INFINITY;
    for (int n_shards = 1; request->has_rows && n_shards <= request->n_ranks; n_shards++) {
        if (request->n_ranks % n_shards != 0 || !leap_layout_fits(request, n_shards))
            continue;
        const leap_step_cost cost = leap_layout_cost(request, n_shards);
        if (cost.computing + cost.reducing < best_ns) {
            best = n_shards;
            best_ns = cost.computing + cost.reducing;
        }
    }
    return best;
}

static int fastest_row_threads(int n_chains, double n_data, int n_most)
{
    int best = 1;
    for (int n = 2; n <= n_most; n++) {
        if (step_ns(n_chains, n_data, n, barrier_ns) < step_ns(n_chains, n_data, best, barrier_ns))
            best = n;
    }
    return best;
}

leap_layout leap_layout_choose(const leap_layout_request *request)
{
    const int n_shards = choose_shards(request);
    const int n_chains = count_chains(request, n_shards);
    if (request->gpu_bytes > 0)
        return (leap_layout){n_shards, 1, 1, n_chains};
    const double n_data = (double)request->n_data / n_shards;
    const int n_threads = request->n_threads == LEAP_AUTO ? request->n_cores : request->n_threads;
    if (request->is_generate_only)
        return (leap_layout){n_shards, n_shards == 1 ? n_threads : 1, 1, 1};

    /* Sharded chains move in step, through one all-reduce, so threads cannot divide them. */
    const int n_each = n_shards == 1 ? divide_up(n_chains, n_threads) : n_chains;
    const leap_layout by_chains = {n_shards, divide_up(n_chains, n_each), 1, n_each};
    if (!request->has_rows)
        return by_chains;
    const int n_row_threads = request->n_threads == LEAP_AUTO
                                  ? fastest_row_threads(n_chains, n_data, n_threads)
                                  : n_threads;
    const leap_layout by_rows = {n_shards, 1, n_row_threads, n_chains};
    if (by_chains.n_chain_threads == 1 ||
        step_ns(n_chains, n_data, n_row_threads, barrier_ns) < step_ns(n_each, n_data, 1, 0.0))
        return by_rows;
    return by_chains;
}

leap_status leap_layout_check_fits(const leap_layout_request *request, int n_shards,
                                   const char *source, leap_error *err)
{
    if (leap_layout_fits(request, n_shards))
        return LEAP_OK;
    const bool is_host = leap_layout_host_bytes(request, n_shards) > request->host_bytes;
    leap_error_set(err,
                   "too little memory: with %d shard%s, each rank needs about %.0f bytes, and its "
                   "share of %s is %.0f bytes",
                   n_shards, leap_plural(n_shards),
                   (is_host ? leap_layout_host_bytes : count_gpu_bytes)(request, n_shards),
                   is_host ? source : "its GPU's memory",
                   is_host ? request->host_bytes : (double)request->gpu_bytes);
    leap_layout_request larger = *request;
    for (larger.n_ranks = n_shards + 1; larger.n_ranks <= MAX_SHARDS; larger.n_ranks++)
        if (leap_layout_fits(&larger, larger.n_ranks))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "%s. %d ranks with that much each would do, with --shards %d",
                             err->message, larger.n_ranks, larger.n_ranks);
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "%s. No number of such ranks would do, since too much is not sharded; see "
                     "leapshard explain",
                     err->message);
}
