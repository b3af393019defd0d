#include "record/checkpoint_vectors.h"

#include <assert.h>

#include "base/minmax.h"
#include "kernels/sampler/sampler.h"
#include "reparam/words.h"

#define SAMPLE "sample"
#define PROGRAM_SAMPLE "reparam.sample"
#define STRETCHES "metric.stretches"
#define HISTORY "history"
#define WARMUP_LP "warmup.lp"

static const char *const vector_names[] = {
    [LEAP_VECTOR_POSITION] = "position",
    [LEAP_VECTOR_MOMENTUM] = "momentum",
    [LEAP_VECTOR_FAR_POSITION] = "far_position",
    [LEAP_VECTOR_FAR_FORCE] = "far_force",
    [LEAP_VECTOR_FAR_MOMENTUM] = "far_momentum",
    [LEAP_VECTOR_SAMPLE] = SAMPLE,
    [LEAP_VECTOR_SAMPLE_GRADIENT] = "sample_gradient",
    [LEAP_VECTOR_CANDIDATE] = "candidate",
    [LEAP_VECTOR_CANDIDATE_GRADIENT] = "candidate_gradient",
    [LEAP_VECTOR_SCALE] = "metric.scale",
    [LEAP_VECTOR_CENTRE] = "centre",
};
static_assert(LEAP_COUNT(vector_names) == LEAP_N_VECTORS, "a new vector needs a name above");

static bool is_version_1(const leap_row *row)
{
    return row->file && !leap_columns_has(row->file, row->table, WARMUP_LP);
}

static void move_directions(leap_row *row, const leap_chain *chain)
{
    const int64_t n_blocks = (chain->state->rank + LEAP_RANK_BLOCK - 1) / LEAP_RANK_BLOCK;
    const int64_t rank = leap_min(n_blocks * LEAP_RANK_BLOCK, chain->settings->max_rank);
    leap_row_move_shared(row, leap_chain_directions(chain), rank * row->layout->n_shared);
}

static void move_stretches(leap_row *row, const leap_chain *chain)
{
    leap_row_move_shared(row, leap_chain_stretches(chain), chain->settings->max_rank);
}

static int64_t count_records(const leap_chain *chain)
{
    const leap_sampler_settings *settings = chain->settings;
    return settings->n_particles > 0
               ? settings->n_history
               : leap_min(chain->state->adaptation.n_records, settings->n_history);
}

/* After warm-up only the trace's group `adaptation` and the run's findings read the history, and
 * they need little of it. Version 1 has all of it even then. */
static bool has_whole_history(const leap_row *row, const leap_chain *chain)
{
    return chain->settings->n_particles > 0 ||
           chain->state->iteration <= chain->settings->n_warmup || is_version_1(row);
}

static void move_history(leap_row *row, const leap_chain *chain)
{
    const int64_t n_records = has_whole_history(row, chain) ? count_records(chain) : 0;
    for (int64_t r = 0; r < n_records; r++) {
        double *record = leap_history_record(chain, r);
        leap_row_move_shared(row, record, 1);
        leap_row_move_parameters(row, record + 1);
        leap_row_move_parameters(row, record + 1 + chain->settings->n_parameters);
    }
}

static void move_warmup_lp(leap_row *row, const leap_chain *chain)
{
    const int64_t n_records = has_whole_history(row, chain) ? 0 : count_records(chain);
    for (int64_t r = 0; r < n_records; r++)
        leap_row_move_shared(row, leap_history_record(chain, r), 1);
}

static void move_warmup_positions(leap_row *row, const leap_chain *chain)
{
    const int64_t n_records = has_whole_history(row, chain) ? 0 : count_records(chain);
    const int64_t count = leap_reparam_is_on(chain) ? n_records : leap_min(n_records, 1);
    const int64_t end = chain->state->adaptation.n_records;
    for (int64_t r = end - count; r < end; r++)
        leap_row_move_parameters(row, leap_history_record(chain, r) + 1);
}

static void move_modes(leap_row *row, const leap_chain *chain)
{
    leap_row_move_shared(row, leap_chain_modes(chain), leap_chain_modes_length(chain->settings));
}

/* The head says how many words are in use. */
static void move_transform_words(leap_row *row, const leap_chain *chain)
{
    if (!leap_reparam_is_possible(chain))
        return;
    double *words = leap_reparam_words(chain);
    const int64_t room = chain->settings->transform_length;
    const int64_t n_head = leap_min(LEAP_WORDS_OF(leap_transform_head), room);
    leap_row_move_shared(row, words, n_head);
    const int64_t n_used = leap_min(leap_words_used(words), room);
    leap_row_move_shared(row, words + n_head, leap_max(n_used - n_head, 0));
}

static void move_transform_vectors(leap_row *row, const leap_chain *chain)
{
    const leap_sampler_settings *settings = chain->settings;
    const int64_t n_used =
        leap_reparam_is_on(chain) ? leap_words_count_vectors(leap_reparam_words(chain)) : 0;
    for (int64_t k = 0; k < leap_min(n_used, settings->n_transform_vectors); k++)
        leap_row_move_locals(row, leap_reparam_vectors(chain) + k * leap_count_local(settings),
                             sizeof(double));
}

static double *find_point(const leap_chain *chain, leap_point which)
{
    return leap_reparam_point(chain, leap_proposal_point(chain, which));
}

static void move_program_sample(leap_row *row, const leap_chain *chain)
{
    if (leap_reparam_is_possible(chain))
        leap_row_move_parameters(row, leap_reparam_is_on(chain)
                                          ? find_point(chain, LEAP_POINT_DRAW)
                                          : leap_proposal_vector(chain, LEAP_VECTOR_SAMPLE));
}

static void move_transform_work(leap_row *row, const leap_chain *chain)
{
    if (!leap_reparam_is_on(chain))
        return;
    const int64_t n = chain->settings->n_parameters;
    double *candidate = find_point(chain, LEAP_POINT_CANDIDATE);
    leap_row_move_shared(row, find_point(chain, LEAP_POINT_DRAW) + n, 1);
    leap_row_move_parameters(row, candidate);
    leap_row_move_shared(row, candidate + n, 1);
}

static bool is_in_tree(const leap_chain *chain, leap_trajectory_kind kind)
{
    return chain->state->phase == LEAP_PHASE_TRAJECTORY && chain->state->trajectory_kind == kind;
}

/* Those up to the highest that can be live. */
static int count_spans(const leap_chain *chain)
{
    return (int)leap_min(1 + chain->state->trajectory.depth, chain->settings->max_depth);
}

static void move_floats(leap_row *row, float *vector)
{
    leap_row_move_vector(row, vector, sizeof *vector);
}

/* Version 1 has a stack of the live spans, each as three vectors of doubles: span 0, and then the
 * subtrees from the highest. For XHMC the first vector has each parameter's part of the rates. */
static void read_stack_of_spans(leap_row *row, const leap_chain *chain)
{
    const int64_t n = row->layout->n_shared;
    double *scratch = leap_chain_force(chain);
    for (int k = 0; k < count_spans(chain); k++) {
        const int index = k == 0 ? 0 : count_spans(chain) - k;
        if (!leap_span_is_live(&chain->state->trajectory, index))
            continue;
        const leap_span_momenta span = leap_span_at(chain, index, 0);
        float *const vectors[] = {span.sum, span.first, span.last};
        leap_chain_rates(chain)[index] = 0.0;
        for (int v = 0; v < LEAP_SPAN_VECTORS; v++) {
            const bool is_far = index == 0 && v == 1;
            leap_row_move_shared(
                row, is_far ? leap_chain_vector(chain, LEAP_VECTOR_FAR_MOMENTUM) : scratch, n);
            for (int64_t i = 0; !is_far && i < n; i++) {
                vectors[v][i] = (float)scratch[i];
                leap_chain_rates(chain)[index] += v == 0 ? scratch[i] : 0.0;
            }
        }
    }
}

static void move_spans(leap_row *row, const leap_chain *chain)
{
    const bool has_momenta = is_in_tree(chain, LEAP_TRAJECTORY_NO_U_TURN);
    if (is_version_1(row) && (has_momenta || is_in_tree(chain, LEAP_TRAJECTORY_EXHAUSTIVE))) {
        read_stack_of_spans(row, chain);
        return;
    }
    for (int k = 0; has_momenta && k < count_spans(chain); k++) {
        const leap_span_momenta span = leap_span_at(chain, k, 0);
        if (!leap_span_is_live(&chain->state->trajectory, k))
            continue;
        move_floats(row, span.sum);
        if (k > 1)
            move_floats(row, span.first);
        if (k != 1)
            move_floats(row, span.last);
    }
}

static void move_rates(leap_row *row, const leap_chain *chain)
{
    if (is_in_tree(chain, LEAP_TRAJECTORY_EXHAUSTIVE) && !is_version_1(row))
        leap_row_move_shared(row, leap_chain_rates(chain), count_spans(chain));
}

/* What is live of a field may depend on those before it. */
static const struct {
    const char *name;
    void (*move)(leap_row *row, const leap_chain *chain);
    leap_stored_type type;
} others[] = {
    {"metric.directions", move_directions, LEAP_STORED_REAL},
    {STRETCHES, move_stretches, LEAP_STORED_REAL},
    {"modes", move_modes, LEAP_STORED_REAL},
    {"reparam.transform", move_transform_words, LEAP_STORED_REAL},
    {"reparam.local_vectors", move_transform_vectors, LEAP_STORED_REAL},
    {PROGRAM_SAMPLE, move_program_sample, LEAP_STORED_REAL},
    {"reparam.work", move_transform_work, LEAP_STORED_REAL},
    {HISTORY, move_history, LEAP_STORED_REAL},
    {WARMUP_LP, move_warmup_lp, LEAP_STORED_REAL},
    {"warmup.positions", move_warmup_positions, LEAP_STORED_REAL},
    {"spans", move_spans, LEAP_STORED_FLOAT},
    {"rates", move_rates, LEAP_STORED_REAL},
};
static_assert(LEAP_N_VECTORS + LEAP_COUNT(others) == LEAP_N_VECTOR_FIELDS, "fields are counted");

static const char *name_of(int field)
{
    return field < LEAP_N_VECTORS ? vector_names[field] : others[field - LEAP_N_VECTORS].name;
}

static void move_field(leap_row *row, const leap_chain *chain, int field)
{
    leap_row_begin(row, name_of(field));
    if (field >= LEAP_N_VECTORS)
        others[field - LEAP_N_VECTORS].move(row, chain);
    else if (field != LEAP_VECTOR_FAR_MOMENTUM || !is_version_1(row))
        leap_row_move_parameters(row, leap_proposal_vector(chain, (leap_vector)field));
}

void leap_vectors_measure(leap_row row, const leap_chain *chain, int64_t *lengths)
{
    for (int field = 0; field < LEAP_N_VECTOR_FIELDS; field++) {
        move_field(&row, chain, field);
        lengths[field] = leap_max(lengths[field], row.at);
    }
}

int leap_vectors_describe(const int64_t *lengths, leap_checkpoint_field *fields)
{
    for (int i = 0; i < LEAP_N_VECTOR_FIELDS; i++)
        fields[i] = (leap_checkpoint_field){
            name_of(i), i < LEAP_N_VECTORS ? LEAP_STORED_REAL : others[i - LEAP_N_VECTORS].type,
            lengths[i]};
    return LEAP_N_VECTOR_FIELDS;
}

void leap_vectors_move(leap_row row, const leap_chain *chain)
{
    for (int field = 0; field < LEAP_N_VECTOR_FIELDS; field++)
        move_field(&row, chain, field);
}

void leap_vectors_move_draw(leap_row row, const leap_sampler_settings *settings, double *position)
{
    leap_row_begin(&row, settings->transform_length > 0 ? PROGRAM_SAMPLE : SAMPLE);
    leap_row_move_parameters(&row, position);
}

void leap_vectors_find_room(leap_row row, leap_sampler_settings *settings)
{
    settings->max_rank = (int)leap_columns_select(row.file, row.table, STRETCHES).length;
    settings->n_history = (int)(leap_columns_select(row.file, row.table, HISTORY).length /
                                (2 * row.layout->n_all + 1));
}
