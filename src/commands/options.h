/* What the user asked of a command. Only the parser writes it (api/command.c has the table), and
 * each driver passes on only the parts that its callees read. */
#ifndef LEAP_COMMANDS_OPTIONS_H
#define LEAP_COMMANDS_OPTIONS_H

#include "analysis/diagnostics/summary.h"
#include "jit/program.h"
#include "job/options.h"
#include "record/options.h"
#include "sample/options.h"

/* Which code is made for the program. `compile` and `explain` take these for a later run. */
typedef struct {
    bool no_collapse, no_jacobian, for_generate;
} leap_code_options;

typedef struct {
    int64_t max_iterations; /* laplace has this option too */
    bool with_jacobian;
} leap_optimize_options;

typedef struct {
    int64_t n_draws;
    bool skips_lp;
} leap_laplace_options;

typedef struct {
    const char *from; /* a trace, or NULL. compile has this option too */
    int64_t n_draws;  /* or LEAP_AUTO */
} leap_generate_options;

typedef struct {
    leap_words models;    /* none, or one for each trace */
    const char *variable; /* or NULL */
    double r_eff;         /* 0 if not given */
    int64_t n_block_rows; /* or LEAP_AUTO */
} leap_loo_options;

typedef struct {
    leap_words simd, gpu;
} leap_compile_options;

typedef enum { LEAP_EXPORT_STAN_CSV } leap_export_format;

typedef struct {
    leap_input_options input;
    leap_paths traces; /* the operands of a command that reads traces instead of a program */
    leap_layout_options layout;
    leap_output_options output;
    leap_code_options code;
    leap_sampler_options sampler;

    leap_optimize_options optimize;
    leap_laplace_options laplace;
    leap_generate_options generate;
    leap_loo_options loo;
    leap_compile_options compile;
    struct {
        const char *points;
    } logp;
    struct {
        leap_words show;
    } report;
    leap_explain_options explain;
    struct {
        leap_summary_format format; /* loo has this option too */
    } summary;
    struct {
        leap_export_format format;
    } export;
} leap_run_options;

#endif
