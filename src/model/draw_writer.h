/* Turns positions into draws: the constrained parameters, transformed parameters and generated
 * quantities. Several writers of one model may run at once, each on one thread. Local unless it
 * says otherwise. */
#ifndef LEAP_MODEL_DRAW_WRITER_H
#define LEAP_MODEL_DRAW_WRITER_H

#include "model/model.h"

typedef struct leap_draw_writer leap_draw_writer;

leap_status leap_draw_writer_create(const leap_model *model, leap_draw_writer **out,
                                    leap_error *err);
void leap_draw_writer_destroy(leap_draw_writer *writer);

/* The values[n_values] of one draw, on any shard. chain and iteration key its random numbers, with
 * the model's seed. If the program fails, all variables of that block and of later ones are NaN.
 * For a rejection *is_rejected is set and err says why, although the call succeeds. If the model
 * writes together, this is collective over the group and agreed there. */
leap_status leap_draw_writer_write(leap_draw_writer *writer, const double *position, int64_t chain,
                                   int64_t iteration, double *values, bool *is_rejected,
                                   leap_error *err);
/* The same, but always local, and only for a model that writes its rows apart: a sliced one whose
 * outputs are all sharded, and whose rows do not depend on each other. It computes the given rows,
 * counted from this shard's first, and does not make NaN of what it leaves unset. */
leap_status leap_draw_writer_write_rows(leap_draw_writer *writer, const double *position,
                                        int64_t chain, int64_t iteration, leap_share rows,
                                        double *values, bool *is_rejected, leap_error *err);

/* Has the writer call this in place of leap_compiled.write. A GPU's engine does, to run a draw's
 * long loops there. */
typedef void leap_draw_delegate(void *owner, leap_context *context, const double *position,
                                double *values);
void leap_draw_writer_delegate(leap_draw_writer *writer, leap_draw_delegate *write, void *owner);

#endif
