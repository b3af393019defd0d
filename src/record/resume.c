#include "record/resume.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/console.h"
#include "record/checkpoint.h"

/* What rank 0 finds of a run that is to go on. */
typedef struct {
    int64_t n_committed;
    bool has_checkpoint;
} findings;

static leap_status claim(leap_record *record, leap_error *err)
{
    leap_status st = leap_output_claim_acquire(&record->claim, record->output->path, true, err);
    if (st == LEAP_OK && !record->output->overwrite && !record->resumes &&
        access(record->output->path, F_OK) == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s already exists; give --overwrite to replace it%s",
                         record->output->path,
                         record->algorithm ? ", or --resume to continue its run" : "");
    return st;
}

/* Collective, and agreed. A run writes a checkpoint just after it creates its trace, so one without
 * draws may lack it. */
static leap_status find_checkpoint(leap_record *record, leap_comm *world, findings found,
                                   leap_error *err)
{
    leap_past *past = &record->past, saved = {.continues = true};
    const char *path = record->output->path, *checkpoint_path = record->claim.checkpoint_path;
    const leap_status st = found.has_checkpoint
                               ? leap_record_checkpoint_inspect(world, &record->claim, &saved, err)
                               : LEAP_OK;
    if (st != LEAP_OK)
        return st;
    if (saved.run_id != past->run_id) {
        if (found.n_committed == 0)
            return LEAP_OK;
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "cannot resume %s: %s %s", path, checkpoint_path,
                         found.has_checkpoint ? "belongs to another run" : "is missing");
    }
    if (saved.n_kept > found.n_committed)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "cannot resume %s: it holds %" PRId64 " draws, but held %" PRId64
                         " when %s was written",
                         path, found.n_committed, saved.n_kept, checkpoint_path);
    saved.had_reached_ess = past->had_reached_ess;
    *past = saved;
    return LEAP_OK;
}

static leap_status look_for_checkpoint(const leap_record *record, findings *found, leap_error *err)
{
    const leap_output_claim *claim = &record->claim;
    found->has_checkpoint = access(claim->checkpoint_path, F_OK) == 0;
    if (found->has_checkpoint || access(claim->previous_path, F_OK) != 0)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "cannot resume %s: %s is missing. To go on from the one before it, move %s "
                     "into its place",
                     record->output->path, claim->checkpoint_path, claim->previous_path);
}

static leap_status read_past(leap_record *record, const leap_trace_reader *trace, int64_t *seed,
                             findings *found, leap_error *err)
{
    const char *path = record->output->path;
    leap_past *past = &record->past;
    *past = (leap_past){.continues = true,
                        .run_id = leap_trace_reader_integer(trace, LEAP_RECORD_RUN_ID)};
    if (past->run_id == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "cannot resume %s: it is not the trace of a run that kept checkpoints",
                         path);
    if (*seed == LEAP_AUTO)
        *seed = leap_trace_reader_integer(trace, "seed");
    leap_status st = leap_identity_add_seed(&record->identity, *seed, err);
    if (st == LEAP_OK)
        st = leap_identity_check(&record->identity, trace, path, err);
    if (st != LEAP_OK)
        return st;
    const int64_t n_planned = leap_trace_reader_integer(trace, LEAP_RECORD_DRAWS);
    const int64_t n_committed = leap_trace_reader_contents(trace)->n_draws;
    if (record->n_draws < n_planned)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "cannot resume %s: --draws was %" PRId64 ", and may rise but not fall to "
                         "%" PRId64,
                         path, n_planned, record->n_draws);
    past->had_reached_ess =
        n_committed < n_planned && record->until_ess > 0 &&
        record->until_ess <= leap_trace_reader_integer(trace, LEAP_RECORD_UNTIL_ESS);
    past->is_finished = (n_committed == record->n_draws || past->had_reached_ess) &&
                        leap_trace_reader_integer(trace, LEAP_RECORD_FINISHED);
    found->n_committed = n_committed;
    return past->is_finished ? LEAP_OK : look_for_checkpoint(record, found, err);
}

static leap_status begin_anew(leap_record *record, int64_t seed, leap_error *err)
{
    if (record->resumes && access(record->claim.checkpoint_path, F_OK) == 0)
        fprintf(leap_messages(),
                "warning: there is no %s, so the run starts again and replaces %s\n",
                record->output->path, record->claim.checkpoint_path);
    uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0)
        return LEAP_FAIL(err, LEAP_FAILED, "the system gave no random number to name the run");
    record->past.run_id = (int64_t)(bits >> 1 | 1);
    return leap_identity_add_seed(&record->identity, seed, err);
}

static leap_status inspect(leap_record *record, int64_t *seed, findings *found, leap_error *err)
{
    leap_status st = claim(record, err);
    if (st != LEAP_OK)
        return st;
    if (!record->resumes || access(record->output->path, F_OK) != 0)
        return begin_anew(record, *seed, err);
    leap_trace_reader *trace = NULL;
    st = leap_trace_reader_open(record->output->path, &trace, err);
    if (st == LEAP_OK)
        st = read_past(record, trace, seed, found, err);
    leap_trace_reader_destroy(trace);
    return st;
}

leap_status leap_resume_begin(leap_record *record, leap_comm *world, int64_t *seed, leap_error *err)
{
    const bool is_root = leap_comm_rank(world) == 0;
    findings found = {0};
    const leap_status st =
        leap_comm_agree(world, is_root ? inspect(record, seed, &found, err) : LEAP_OK, err);
    leap_comm_broadcast(world, &found, sizeof found, 0);
    leap_comm_broadcast(world, seed, sizeof *seed, 0);
    leap_comm_broadcast(world, &record->past, sizeof record->past, 0);
    leap_comm_broadcast(world, &record->claim, sizeof record->claim, 0);
    record->claim.is_held &= is_root;
    const bool goes_on = st == LEAP_OK && record->past.continues && !record->past.is_finished;
    return goes_on ? find_checkpoint(record, world, found, err) : st;
}

static leap_status check_job(leap_record *record, const leap_job *job, leap_error *err)
{
    leap_status st = leap_identity_add_job(&record->identity, job, record->output->summarise, err);
    if (st != LEAP_OK || !record->past.continues)
        return st;
    leap_trace_reader *trace = NULL;
    st = leap_trace_reader_open(record->output->path, &trace, err);
    if (st == LEAP_OK)
        st = leap_identity_check(&record->identity, trace, record->output->path, err);
    leap_trace_reader_destroy(trace);
    return st;
}

leap_status leap_resume_check_job(leap_record *record, const leap_job *job, leap_error *err)
{
    return leap_comm_agree(job->grid.world,
                           leap_job_is_root(job) ? check_job(record, job, err) : LEAP_OK, err);
}
