/* Evaluates the density at points that no chain is at (reparam/prober.h), on the engine of a
 * group that has chains. With local parameters all its shards ask together. Otherwise the first
 * alone has the points, and the group's other ranks serve it meanwhile. No chain may be running. */
#ifndef LEAP_JOB_PROBES_H
#define LEAP_JOB_PROBES_H

#include "job/job.h"
#include "reparam/structure.h"

/* Local. Whether this rank is one that asks. */
bool leap_probes_may_ask(const leap_job *job);

/* Local, for those ranks between the two calls below. It overwrites the job's positions and
 * results.
 */
leap_oracle leap_probes_oracle(const leap_job *job);

/* Every rank calls the first before anything is asked, and the second afterwards. On a rank that
 * serves, the first returns only once the first shard has called the second. The job's positions
 * and results are then undefined. */
void leap_probes_serve(const leap_job *job);
void leap_probes_end(const leap_job *job);

/* Local. The program's parameters, in the arena. */
leap_parameters leap_probes_list_parameters(const leap_program *program,
                                            const leap_model_info *info, leap_arena *arena);

/* Collective, and agreed. The first group's ranks that ask get the structure, and the gradients
 * that it took. The structure lives in the arena, which the other ranks need not have. */
leap_status leap_probes_find_structure(const leap_job *job, leap_arena *arena,
                                       leap_structure *structure, int64_t *n_gradients,
                                       leap_error *err);

#endif
