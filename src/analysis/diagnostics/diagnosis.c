#include "analysis/diagnostics/diagnosis.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/minmax.h"
#include "io/trace/adaptation.h"

enum { BLOCK_DRAWS = 16384 };
/* A chain with fewer may have stood still by chance. */
enum { MIN_STUCK_DRAWS = 20 };

enum { LP, LOG_Q, ACCEPTANCE, STEP_SIZE, DEPTH, N_STEPS, DIVERGING, ENERGY, N_STATISTICS };

typedef struct {
    double count, mean, squares; /* the last is of the deviations */
} moments;

static void add_moment(moments *m, double value)
{
    const double deviation = value - m->mean;
    m->mean += deviation / ++m->count;
    m->squares += deviation * (value - m->mean);
}

/* The draws pass through it in order, one chain after another. */
typedef struct {
    leap_diagnosis *diagnosis;
    int64_t max_depth;
    moments log_ratios;
    /* Of the present chain. */
    moments energy;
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
    leap_chain_facts *facts = &d->chains[number / d->n_draws];
    const int64_t draw = number % d->n_draws;
    if (draw == 0) {
        facts->is_stuck = d->n_draws >= MIN_STUCK_DRAWS;
        s->energy = (moments){0};
        s->squared_changes = 0;
    } else {
        facts->is_stuck &= values[LP] == s->last[LP];
        s->squared_changes += pow(values[ENERGY] - s->last[ENERGY], 2);
    }
    memcpy(s->last, values, sizeof s->last);
    add_moment(&s->energy, values[ENERGY]);
    facts->step_size += values[STEP_SIZE] / (double)d->n_draws;
    facts->acceptance += values[ACCEPTANCE] / (double)d->n_draws;
    facts->n_steps += values[N_STEPS] / (double)d->n_draws;
    facts->n_divergent += values[DIVERGING] > 0;
    facts->n_at_max_depth += s->max_depth > 0 && values[DEPTH] >= (double)s->max_depth;
    if (isfinite(values[LP] - values[LOG_Q]))
        add_moment(&s->log_ratios, values[LP] - values[LOG_Q]);
    if (draw + 1 < d->n_draws)
        return;
    facts->bfmi = leap_diagnosis_has_energy(d) ? s->squared_changes / s->energy.squares : NAN;
    /* A flat density also keeps lp constant, but a chain on it accepts its proposals. */
    facts->is_stuck &= facts->acceptance < 0.1 && facts->n_steps > 0;
    d->n_divergent_draws += facts->n_divergent;
    d->n_at_max_depth += facts->n_at_max_depth;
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

static leap_status survey_draws(leap_diagnosis *d, leap_error *err)
{
    draw_scan s = {.diagnosis = d, .max_depth = leap_trace_reader_integer(d->reader, "max_depth")};
    d->n_iterations = d->n_chains * d->n_draws;
    d->chains = calloc((size_t)d->n_chains, sizeof *d->chains);
    double(*block)[BLOCK_DRAWS] = calloc(N_STATISTICS, sizeof *block);
    leap_status st = d->chains && block ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    for (int64_t first = 0; st == LEAP_OK && d->chains && block && first < d->n_iterations;
         first += BLOCK_DRAWS)
        st = add_block(&s, (leap_share){first, leap_min(BLOCK_DRAWS, d->n_iterations - first)},
                       block, err);
    free(block);
    d->n_divergent = d->n_divergent_draws;
    if (s.log_ratios.count > 0)
        d->n_outside = d->n_iterations - (int64_t)s.log_ratios.count;
    if (s.log_ratios.count > 1)
        d->log_ratio_sd = sqrt(s.log_ratios.squares / (s.log_ratios.count - 1));
    return st;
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

leap_status leap_diagnosis_read(leap_trace_reader *reader, leap_traits_finder *find_traits,
                                leap_diagnosis *d, leap_error *err)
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
    leap_tuned tuned = {0};
    leap_status st = leap_tuned_read_scalars(leap_trace_reader_path(reader), &tuned, err);
    if (st == LEAP_OK && tuned.n_chains > 0 && !d->sampler.has_particles)
        d->n_warmup = (int64_t)*leap_tuned_at(&tuned, LEAP_TUNED_ITERATIONS, 0);
    for (int64_t chain = 0; st == LEAP_OK && chain < tuned.n_chains; chain++)
        d->n_moved += *leap_tuned_at(&tuned, LEAP_TUNED_RESTARTS, chain) > 0;
    free(tuned.values);
    if (st == LEAP_OK)
        st = survey_draws(d, err);
    read_counts(d);
    return st;
}

void leap_diagnosis_clear(leap_diagnosis *diagnosis)
{
    free(diagnosis->algorithm);
    free(diagnosis->rejection);
    free(diagnosis->chains);
}
