/* Saves a run in its checkpoint, and restores it from there on any layout and device. The
 * collective calls are agreed. */
#ifndef LEAP_RECORD_CHECKPOINT_H
#define LEAP_RECORD_CHECKPOINT_H

#include "record/record.h"

/* What a run has counted outside its chains, over all the groups. */
typedef struct {
    int64_t n_start_gradients, n_rejected;
} leap_record_checkpoint_counts;

/* Collective. Verifies the checkpoint, and fills in what it says of the past. */
leap_status leap_record_checkpoint_inspect(leap_comm *world, const leap_output_claim *claim,
                                           leap_past *past, leap_error *err);

/* Collective. A checkpoint from which the run would start again. */
leap_status leap_record_checkpoint_write_empty(leap_record *record, const leap_job *job,
                                               leap_error *err);

/* Collective, once the engine is idle and all its draws are in the record. Commits the trace
 * and writes a checkpoint. chains receives the totals of all the chains, as they were saved. */
leap_status leap_record_checkpoint_write(leap_record *record, const leap_job *job,
                                         const leap_record_checkpoint_counts *counts,
                                         leap_chain_totals *chains, leap_error *err);

/* May change or refuse a chain before the engine gets it. result is the log density and gradient
 * that the job now finds at the chain's draw, and may be overwritten. */
typedef leap_status leap_chain_reviser(void *context, const leap_chain *chain, double *result,
                                       leap_error *err);

/* Collective. Begins the engine with the checkpoint's chains. Touches no file. */
leap_status leap_record_checkpoint_restore_chains(leap_record *record, leap_job *job,
                                                  leap_chain_reviser *revise, void *context,
                                                  leap_record_checkpoint_counts *counts,
                                                  leap_error *err);

/* Collective, once the trace is open. Restores the running summaries, and adds the draws of the
 * chains that were ahead. */
leap_status leap_record_checkpoint_restore_draws(leap_record *record, const leap_job *job,
                                                 leap_error *err);

#endif
