#include "analysis/diagnostics/diagnosis.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/moments.h"
#include "base/minmax.h"
#include "io/trace/adaptation.h"

enum { BLOCK_DRAWS = 16384 };
/* A chain with fewer may have stood still by chance. */
enum { MIN_STUCK_DRAWS = 20 };

enum { LP, LOG_Q, ACCEPTANCE, STEP_SIZE, DEPTH, N_STEPS, DIVERGING, ENERGY, N_STATISTICS };

/* Over some of the chains. */
typedef struct {
    int64_t n_moved, n_stuck, n_low_bfmi, n_divergent, n_at_max_depth;
    leap_moments log_ratios;
} tally;

/* The draws pass through it in order, one chain after another. */
typedef struct {
    leap_diagnosis *diagnosis;
    int64_t max_depth;
    leap_share chains;
    tally totals;
    /* Of the present chain. */
    leap_moments energy;
    double squared_changes, last[N_STATISTICS];
} draw_scan;

bool leap_diagnosis_has_energy(const leap_diagnosis *diagnosis)
{
    return !diagnosis->sampler.lacks_momentum && !diagnosis->sampler.has_particles;
}

/* A statistic that the trace lacks is NaN. */
static void add_draw(draw_scan *s, int64_t number, const double *values)
{
    leap_diagnosis *d = s->diagnosis;
    leap_chain_facts *facts = &d->chains[number / d->n_draws - s->chains.first];
    const int64_t draw = number % d->n_draws;
    if (draw == 0) {
        facts->is_stuck = d->n_draws >= MIN_STUCK_DRAWS;
        s->energy = (leap_moments){0};
        s->squared_changes = 0;
    } else {
        facts->is_stuck &= values[LP] == s->last[LP];
        s->squared_changes += pow(values[ENERGY] - s->last[ENERGY], 2);
    }
    memcpy(s->last, values, sizeof s->last);
    leap_moments_add(&s->energy, values[ENERGY], 1);
    facts->step_size += values[STEP_SIZE] / (double)d->n_draws;
    facts->acceptance += values[ACCEPTANCE] / (double)d->n_draws;
    facts->n_steps += values[N_STEPS] / (double)d->n_draws;
    facts->n_divergent += values[DIVERGING] > 0;
    facts->n_at_max_depth += s->max_depth > 0 && values[DEPTH] >= (double)s->max_depth;
    if (isfinite(values[LP] - values[LOG_Q]))
        leap_moments_add(&s->totals.log_ratios, values[LP] - values[LOG_Q], 1);
    if (draw + 1 < d->n_draws)
        return;
    facts->bfmi = leap_diagnosis_has_energy(d) ? s->squared_changes / s->energy.squares : NAN;
    /* A flat density also keeps lp constant, but a chain on it accepts its proposals. */
    facts->is_stuck &= facts->acceptance < 0.1 && facts->n_steps > 0;
    s->totals.n_stuck += facts->is_stuck;
    s->totals.n_low_bfmi += facts->bfmi < LEAP_MIN_BFMI;
    s->totals.n_divergent += facts->n_divergent;
    s->totals.n_at_max_depth += facts->n_at_max_depth;
}

static leap_status add_block(draw_scan *s, leap_share draws, double (*block)[BLOCK_DRAWS],
                             leap_error *err)
{
    static const char *const names[N_STATISTICS] = {"lp",        "log_q",      "acceptance_rate",
                                                    "step_size", "tree_depth", "n_steps",
                                                    "diverging", "energy"};
    leap_trace_reader *reader = s->diagnosis->reader;
    const leap_trace_entry *entries[N_STATISTICS];
    for (int i = 0; i < N_STATISTICS; i++) {
        entries[i] = leap_trace_reader_find(reader, LEAP_TRACE_SAMPLE_STATS, names[i]);
        int64_t width = 0;
        const leap_status st = entries[i]
                                   ? leap_trace_reader_read_draws(reader, entries[i], draws, 0, 1,
                                                                  block[i], &width, err)
                                   : LEAP_OK;
        if (st != LEAP_OK)
            return st;
    }
    for (int64_t k = 0; k < draws.count; k++) {
        double values[N_STATISTICS];
        for (int i = 0; i < N_STATISTICS; i++)
            values[i] = entries[i] ? block[i][k] : NAN;
        add_draw(s, draws.first + k, values);
    }
    return LEAP_OK;
}

static leap_status survey_draws(draw_scan *s, leap_error *err)
{
    leap_diagnosis *d = s->diagnosis;
    const int64_t end = (s->chains.first + s->chains.count) * d->n_draws;
    d->chains = calloc((size_t)s->chains.count, sizeof *d->chains);
    double(*block)[BLOCK_DRAWS] = calloc(N_STATISTICS, sizeof *block);
    leap_status st = d->chains && block ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int64_t first = s->chains.first * d->n_draws;
         st == LEAP_OK && d->chains && block && first < end; first += BLOCK_DRAWS)
        st = add_block(s, (leap_share){first, leap_min(BLOCK_DRAWS, end - first)}, block, err);
    free(block);
    return st;
}

static leap_status survey_warmup(draw_scan *s, leap_error *err)
{
    leap_diagnosis *d = s->diagnosis;
    leap_tuned tuned = {0};
    const leap_status st =
        leap_tuned_read_scalars(leap_trace_reader_path(d->reader), s->chains, &tuned, err);
    if (st == LEAP_OK && tuned.n_chains > 0 && !d->sampler.has_particles)
        d->n_warmup = (int64_t)*leap_tuned_at(&tuned, LEAP_TUNED_ITERATIONS, 0);
    for (int64_t chain = 0; st == LEAP_OK && chain < tuned.n_chains; chain++)
        s->totals.n_moved += *leap_tuned_at(&tuned, LEAP_TUNED_RESTARTS, chain) > 0;
    free(tuned.values);
    return st;
}

static void combine_tallies(void *item, const void *next, size_t n_bytes)
{
    (void)n_bytes;
    tally *totals = item;
    const tally *other = next;
    totals->n_moved += other->n_moved;
    totals->n_stuck += other->n_stuck;
    totals->n_low_bfmi += other->n_low_bfmi;
    totals->n_divergent += other->n_divergent;
    totals->n_at_max_depth += other->n_at_max_depth;
    leap_moments_merge(&totals->log_ratios, &other->log_ratios);
}

static void take_totals(leap_diagnosis *d, const tally *totals)
{
    d->n_iterations = d->n_chains * d->n_draws;
    d->n_moved = totals->n_moved;
    d->n_stuck = totals->n_stuck;
    d->n_low_bfmi = totals->n_low_bfmi;
    d->n_divergent = d->n_divergent_draws = totals->n_divergent;
    d->n_at_max_depth = totals->n_at_max_depth;
    if (totals->log_ratios.count > 0)
        d->n_outside = d->n_iterations - (int64_t)totals->log_ratios.count;
    if (totals->log_ratios.count > 1)
        d->log_ratio_sd = sqrt(leap_moments_variance(&totals->log_ratios));
}

/* Until a run has finished, its counts may include draws that the trace lacks. */
static void read_counts(leap_diagnosis *d)
{
    if (leap_trace_reader_state(d->reader) != LEAP_TRACE_WHOLE)
        return;
    d->n_rejected = leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_REJECTED);
    d->rejection = leap_trace_reader_text(d->reader, LEAP_DIAGNOSIS_REJECTION);
    const int64_t thin = leap_trace_reader_integer(d->reader, "thin");
    double n_divergent = 0;
    if (thin <= 1 ||
        !leap_trace_reader_numbers(d->reader, LEAP_DIAGNOSIS_DIVERGENT, &n_divergent, 1))
        return;
    d->n_iterations *= thin;
    d->n_divergent = (int64_t)n_divergent;
    d->n_at_max_depth = leap_trace_reader_integer(d->reader, LEAP_DIAGNOSIS_AT_MAX_DEPTH);
}

leap_status leap_diagnosis_read(leap_trace_reader *reader, leap_comm *comm,
                                leap_traits_finder *find_traits, leap_diagnosis *d, leap_error *err)
{
    const leap_trace_contents *contents = leap_trace_reader_contents(reader);
    *d = (leap_diagnosis){.reader = reader,
                          .algorithm = leap_trace_reader_text(reader, "algorithm"),
                          .n_chains = contents->n_chains,
                          .n_draws = contents->n_draws,
                          .log_ratio_sd = NAN};
    d->is_approximation = leap_trace_reader_find(reader, LEAP_TRACE_SAMPLE_STATS, "log_q") != NULL;
    if (d->algorithm)
        d->sampler = find_traits(d->algorithm);
    if (d->n_draws == 0)
        return LEAP_OK;
    const leap_division division = leap_division_of(reader, comm);
    draw_scan s = {d, leap_trace_reader_integer(reader, "max_depth"), .chains = division.own};
    leap_status st = survey_warmup(&s, err);
    if (st == LEAP_OK)
        st = survey_draws(&s, err);
    leap_division_combine(&division, (leap_items){&s.totals, &(tally){0}, 1, sizeof s.totals},
                          combine_tallies);
    take_totals(d, &s.totals);
    read_counts(d);
    return leap_division_agree(&division, st, err);
}

void leap_diagnosis_clear(leap_diagnosis *diagnosis)
{
    free(diagnosis->algorithm);
    free(diagnosis->rejection);
    free(diagnosis->chains);
}
