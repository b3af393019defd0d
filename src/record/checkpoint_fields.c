#include "record/checkpoint_fields.h"

#include <assert.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset, size;
    bool is_real;
} leap_fields_member;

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
    STATE("solver_work", solver_work),
    STATE("split_limit", split_limit),
    STATE("tuning.tree_step_size", adaptation.tree_step_size),
    STATE("tuning.tree_target_accept", adaptation.tree_target_accept),
};
/* A checkpoint has the draw and the candidate in their own places, so it lacks is_swapped. */
static_assert(sizeof(leap_chain_state) == 472, "a new field needs a name above");
static_assert(LEAP_PHASE_SEARCH == 0 && LEAP_PHASE_TRAJECTORY == 1 && LEAP_PHASE_CONSTANT == 2 &&
                  LEAP_PHASE_FINISHED == 3 && LEAP_PHASE_WAITING == 4 && LEAP_PHASE_WEIGHING == 5,
              "checkpoints hold these numbers");
static_assert(LEAP_TRAJECTORY_NO_U_TURN == 0 && LEAP_TRAJECTORY_STATIC == 1 &&
                  LEAP_TRAJECTORY_EXHAUSTIVE == 2 && LEAP_TRAJECTORY_RANDOM_WALK == 3 &&
                  LEAP_TRAJECTORY_QUARTER_TURN == 4,
              "checkpoints hold these numbers");

static const leap_fields_member draw_members[] = {
    MEMBER(leap_ahead_draw, "chain", chain),
    MEMBER(leap_ahead_draw, "draw", draw),
    MEMBER(leap_ahead_draw, "iteration", iteration),
    TRANSITION(leap_ahead_draw, "", transition),
};

static int describe(const leap_fields_member *members, int n_members, leap_checkpoint_field *fields)
{
    for (int i = 0; i < n_members; i++)
        fields[i] = (leap_checkpoint_field){members[i].name,
                                            members[i].is_real ? LEAP_STORED_REAL : LEAP_STORED_INT,
                                            LEAP_CHECKPOINT_SCALAR};
    return n_members;
}

static_assert(LEAP_COUNT(chain_members) <= LEAP_FIELDS_MAX_SCALARS, "the fields need more room");

int leap_fields_describe_state(leap_checkpoint_field *fields)
{
    return describe(chain_members, LEAP_COUNT(chain_members), fields);
}

int leap_fields_describe_draw(leap_checkpoint_field *fields)
{
    return describe(draw_members, LEAP_COUNT(draw_members), fields);
}

static void move_member(const leap_row *row, const leap_fields_member *member, void *scalars)
{
    if (!leap_columns_select(row->file, row->table, member->name).exists)
        return;
    void *value = (char *)scalars + member->offset;
    if (member->size == sizeof(int64_t)) {
        leap_columns_move(row->file, row->index, 0, 1, value);
        return;
    }
    int64_t word = member->size == sizeof(bool) ? *(const bool *)value : *(const int *)value;
    leap_columns_move(row->file, row->index, 0, 1, &word);
    if (member->size == sizeof(bool))
        *(bool *)value = word != 0;
    else
        *(int *)value = (int)word;
}

void leap_fields_move_state(const leap_row *row, leap_chain_state *state)
{
    for (size_t i = 0; row->moves_shared && i < LEAP_COUNT(chain_members); i++)
        move_member(row, &chain_members[i], state);
}

void leap_fields_move_draw(const leap_row *row, leap_ahead_draw *draw)
{
    for (size_t i = 0; row->moves_shared && i < LEAP_COUNT(draw_members); i++)
        move_member(row, &draw_members[i], draw);
}
