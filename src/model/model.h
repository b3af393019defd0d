/* A log density joined to one shard of its data. The density is a compiled Stan program's, or a
 * callback of the library's caller. evaluator.h computes its gradients on the CPU, and
 * draw_writer.h the values of its draws. Everything is local unless it says otherwise. */
#ifndef LEAP_MODEL_MODEL_H
#define LEAP_MODEL_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "io/data/data.h"
#include "jit/program.h"
#include "kernels/model/abi.h"
#include "mpi/grid.h"
#include "runtime/setup.h"

/* The code of a model, without its data. */
typedef struct leap_module leap_module;
typedef struct leap_model leap_model;
struct leap_callback;

/* Loads the program's code, as leap_code_load does. With a callback, which is otherwise NULL, the
 * program is that of leap_callback_declare and nothing is compiled. Both must outlive the module.
 */
leap_status leap_module_create(const leap_program *program, const struct leap_callback *callback,
                               const leap_data *data, const leap_build_options *options,
                               leap_module **out, leap_error *err);
void leap_module_destroy(leap_module *module);

typedef struct {
    bool was_cached;
    int n_row_loops;   /* with none, shards and row threads have nothing to divide */
    bool draws_on_gpu; /* some loop of a draw has a kernel */
    int batch_width;   /* chains that one call of a kernel evaluates */
    const char *simd;  /* "avx512", "avx2", "sse2" or "neon": of the code that runs on the host */
} leap_module_info;

leap_module_info leap_module_describe(const leap_module *module);
/* True if a loop over long data is not divided among shards; why then names it. */
bool leap_module_repeats_work(const leap_module *module, leap_error *why);

typedef struct {
    leap_comm *group; /* the shards, in their order; it must outlive the model */
    int shard, n_shards;
    uint64_t seed;
    const int64_t *data_seed; /* NULL, or another for the random numbers of transformed data */
    bool prints; /* whether this rank shows what the program prints while it prepares its data */
    int n_row_threads; /* that will divide the rows; 0 counts as 1 */
    /* NULL, or receives whether the data failed one of the density's checks that were moved to
     * the setup block (leap_site.is_early). See keeps_data_checks. */
    bool *failed_early;
} leap_model_options;

/* Collective over the group, and agreed there. Reads and checks this shard's data, runs transformed
 * data and lays out the rows. The module must outlive the model; the data need not. */
leap_status leap_model_create(const leap_module *module, leap_data *data,
                              const leap_model_options *options, leap_model **out, leap_error *err);
void leap_model_destroy(leap_model *model);
const leap_model_info *leap_model_describe(const leap_model *model);

/* Replaces the entries of position[n_parameters] whose parameters initial gives, which it takes. */
leap_status leap_model_unconstrain(const leap_model *model, leap_data *initial, double *position,
                                   leap_error *err);

#endif
