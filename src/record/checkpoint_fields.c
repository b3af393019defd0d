#include "record/checkpoint_fields.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

struct leap_fields_member {
    const char *name;
    size_t offset, size;
    bool is_real;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot have them */
#define MEMBER(type, name, member)                              \
    {                                                           \
        name, offsetof(type, member), sizeof((type){0}.member), \
            _Generic((type){0}.member, double                   \
                     : true, default                            \
                     : false)                                   \
    }
#define TRANSITION(type, prefix, member)                                                         \
    MEMBER(type, prefix "lp", member.log_density), MEMBER(type, prefix "energy", member.energy), \
        MEMBER(type, prefix "acceptance_rate", member.acceptance_rate),                          \
        MEMBER(type, prefix "step_size", member.step_size),                                      \
        MEMBER(type, prefix "n_steps", member.n_steps),                                          \
        MEMBER(type, prefix "tree_depth", member.tree_depth),                                    \
        MEMBER(type, prefix "diverging", member.is_divergent)
/* NOLINTEND(bugprone-macro-parentheses) */
#define STATE(name, member) MEMBER(leap_chain_state, name, member)

/* The names, and the numbers of the phases, are the format's: they stay if the sampler changes. */
static const leap_fields_member chain_members[] = {
    STATE("chain", id),
    STATE("phase", phase),
    STATE("algorithm", trajectory_kind),
    STATE("iteration", iteration),
    STATE("n_gradients", n_gradients),
    STATE("n_divergent", n_divergent),
    STATE("n_at_max_depth", n_at_max_depth),
    STATE("step_size", step_size),
    STATE("trajectory_length", trajectory_length),
    STATE("metric.rank", rank),
    STATE("depth_limit", depth_limit),
    STATE("lp", log_density),
    STATE("energy", energy),
    STATE("initial_energy", initial_energy),
    STATE("trajectory.directions", trajectory.directions),
    STATE("trajectory.is_backward", trajectory.is_backward),
    STATE("trajectory.depth", trajectory.depth),
    STATE("trajectory.n_spans", trajectory.n_spans),
    STATE("trajectory.n_leaves", trajectory.n_leaves),
    STATE("trajectory.n_steps", trajectory.n_steps),
    STATE("trajectory.sum_acceptance", trajectory.sum_acceptance),
    STATE("proposal.log_scale", proposal.log_scale),
    STATE("proposal.tree_weight", proposal.tree_weight),
    STATE("proposal.subtree_weight", proposal.subtree_weight),
    STATE("proposal.threshold", proposal.threshold),
    STATE("proposal.candidate_lp", proposal.candidate_log_density),
    STATE("proposal.candidate_energy", proposal.candidate_energy),
    STATE("proposal.n_randoms", proposal.n_randoms),
    STATE("search.direction", adaptation.direction),
    STATE("search.n_trials", adaptation.n_trials),
    STATE("tuning.target_accept", adaptation.target_accept),
    STATE("tuning.n_updates", adaptation.n_updates),
    STATE("meeting.next", adaptation.next_sync),
    STATE("meeting.wants_search", adaptation.wants_search),
    STATE("meeting.is_last", adaptation.is_ending),
    STATE("warmup.n_iterations", adaptation.n_warmup),
    STATE("warmup.n_restarts", adaptation.n_restarts),
    STATE("history.n_records", adaptation.n_records),
    STATE("history.stride", adaptation.stride),
    STATE("epoch.n_iterations", adaptation.n_iterations),
    STATE("epoch.n_divergent", adaptation.n_divergent),
    STATE("epoch.n_at_limit", adaptation.n_at_limit),
    STATE("epoch.sum_acceptance", adaptation.sum_acceptance),
    STATE("epoch.sum_log_step", adaptation.sum_log_step),
    STATE("epoch.sum_chees", adaptation.sum_chees),
    STATE("epoch.sum_chees_slope", adaptation.sum_chees_slope),
    STATE("tempering.is_scouting", tempering.is_pilot),
    STATE("tempering.temperature", tempering.temperature),
    STATE("tempering.log_evidence", tempering.log_evidence),
    STATE("tempering.variance", tempering.variance),
    STATE("tempering.n_failed", tempering.n_failed),
    STATE("tempering.memory", tempering.memory),
    STATE("tempering.squared_jumps", tempering.squared_jumps),
    TRANSITION(leap_chain_state, "last.", last),
    /* Older checkpoints lack the last of these, as leap_fields_vintage says. */
    STATE("solver_work", solver_work),
    STATE("split_limit", split_limit),
    STATE("tuning.tree_step_size", adaptation.tree_step_size),
    STATE("tuning.tree_target_accept", adaptation.tree_target_accept),
};
static_assert(sizeof(leap_chain_state) == 472, "a new field needs a name above");
static_assert(LEAP_PHASE_SEARCH == 0 && LEAP_PHASE_TRAJECTORY == 1 && LEAP_PHASE_CONSTANT == 2 &&
                  LEAP_PHASE_FINISHED == 3 && LEAP_PHASE_WAITING == 4 && LEAP_PHASE_WEIGHING == 5,
              "checkpoints hold these numbers");
static_assert(LEAP_TRAJECTORY_NO_U_TURN == 0 && LEAP_TRAJECTORY_STATIC == 1 &&
                  LEAP_TRAJECTORY_EXHAUSTIVE == 2 && LEAP_TRAJECTORY_RANDOM_WALK == 3 &&
                  LEAP_TRAJECTORY_QUARTER_TURN == 4,
              "checkpoints hold these numbers");

static const char *const vector_names[] = {
    [LEAP_VECTOR_POSITION] = "position",
    [LEAP_VECTOR_FORCE] = "force",
    [LEAP_VECTOR_MOMENTUM] = "momentum",
    [LEAP_VECTOR_FAR_POSITION] = "far_position",
    [LEAP_VECTOR_FAR_FORCE] = "far_force",
    [LEAP_VECTOR_SAMPLE] = LEAP_FIELDS_SAMPLE,
    [LEAP_VECTOR_SAMPLE_GRADIENT] = "sample_gradient",
    [LEAP_VECTOR_CANDIDATE] = "candidate",
    [LEAP_VECTOR_CANDIDATE_GRADIENT] = "candidate_gradient",
    [LEAP_VECTOR_SCALE] = "metric.scale",
    [LEAP_VECTOR_CENTRE] = "centre",
};
static_assert(LEAP_COUNT(vector_names) == LEAP_N_VECTORS, "a new vector needs a name above");

static const leap_fields_member draw_members[] = {
    MEMBER(leap_ahead_draw, "chain", chain),
    MEMBER(leap_ahead_draw, "draw", draw),
    MEMBER(leap_ahead_draw, "iteration", iteration),
    TRANSITION(leap_ahead_draw, "", transition),
};

static void add_field(leap_fields_layout *layout, const char *name, bool is_int, int64_t length)
{
    assert(name && (size_t)layout->table.n_fields < LEAP_COUNT(layout->fields));
    layout->fields[layout->table.n_fields++] = (leap_checkpoint_field){name, is_int, length};
    layout->row_bytes = leap_checkpoint_row_bytes(&layout->table);
}

static void begin_layout(leap_fields_layout *layout, const char *name,
                         const leap_fields_member *members, int n_members)
{
    *layout = (leap_fields_layout){.table = {.name = name, .fields = layout->fields},
                                   .members = members,
                                   .n_members = n_members};
    for (int i = 0; i < n_members; i++)
        add_field(layout, members[i].name, !members[i].is_real, LEAP_CHECKPOINT_SCALAR);
}

void leap_fields_describe_chains(leap_fields_layout *layout, const leap_sampler_settings *settings,
                                 leap_fields_vintage vintage)
{
    const int64_t n = settings->n_parameters;
    begin_layout(layout, LEAP_FIELDS_CHAINS, chain_members,
                 (int)LEAP_COUNT(chain_members) - (int)vintage);
    for (int i = 0; i < LEAP_N_VECTORS; i++)
        add_field(layout, vector_names[i], false, n);
    add_field(layout, "metric.directions", false, settings->max_rank * n);
    add_field(layout, "metric.stretches", false, settings->max_rank);
    add_field(layout, "history", false, settings->n_history * (2 * n + 1));
    if (settings->max_modes > 0)
        add_field(layout, "modes", false, leap_chain_modes_length(settings));
    if (settings->transform_length > 0) {
        add_field(layout, LEAP_FIELDS_PROGRAM_SAMPLE, false, n);
        add_field(layout, "reparam.work", false,
                  leap_chain_reparam_length(settings) - n - settings->transform_length);
        add_field(layout, "reparam.transform", false, settings->transform_length);
    }
    add_field(layout, "spans", false,
              leap_chain_length(settings) - leap_chain_resting_length(settings));
}

void leap_fields_describe_draws(leap_fields_layout *layout, int64_t n_parameters)
{
    begin_layout(layout, "ahead", draw_members, LEAP_COUNT(draw_members));
    add_field(layout, "position", false, n_parameters);
}

void leap_fields_pack(const leap_fields_layout *layout, const void *scalars, void *row)
{
    for (int i = 0; i < layout->n_members; i++) {
        const leap_fields_member *member = &layout->members[i];
        const void *value = (const char *)scalars + member->offset;
        int64_t *word = (int64_t *)row + i;
        if (member->size == sizeof(bool))
            *word = *(const bool *)value;
        else if (member->size == sizeof(int))
            *word = *(const int *)value;
        else
            memcpy(word, value, sizeof *word);
    }
}

void leap_fields_unpack(const leap_fields_layout *layout, const void *row, void *scalars)
{
    for (int i = 0; i < layout->n_members; i++) {
        const leap_fields_member *member = &layout->members[i];
        void *value = (char *)scalars + member->offset;
        const int64_t *word = (const int64_t *)row + i;
        if (member->size == sizeof(bool))
            *(bool *)value = *word != 0;
        else if (member->size == sizeof(int))
            *(int *)value = (int)*word;
        else
            memcpy(value, word, sizeof *word);
    }
}

double *leap_fields_vectors(const leap_fields_layout *layout, void *row)
{
    return (double *)row + layout->n_members;
}
