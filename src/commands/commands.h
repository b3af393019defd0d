/* One driver for each command. Results and messages go to the streams of base/console.h, both
 * from rank 0 alone. A failure is returned, not printed. */
#ifndef LEAP_COMMANDS_COMMANDS_H
#define LEAP_COMMANDS_COMMANDS_H

#include "job/options.h"

/* Collective. Every rank returns the same status and message. */
leap_status leap_run_sample(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_optimize(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_laplace(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_generate(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_loo(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_logp(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_bench(leap_comm *world, const leap_run_options *options, leap_error *err);
leap_status leap_run_check_gradient(leap_comm *world, const leap_run_options *options,
                                    leap_error *err);
leap_status leap_run_devices(leap_comm *world, const leap_run_options *options, leap_error *err);

/* Local. */
leap_status leap_run_summary(const leap_run_options *options, leap_error *err);
leap_status leap_run_report(const leap_run_options *options, leap_error *err);
leap_status leap_run_export(const leap_run_options *options, leap_error *err);
leap_status leap_run_compile(const leap_run_options *options, leap_error *err);
leap_status leap_run_convert(const leap_run_options *options, leap_error *err);
leap_status leap_run_explain(const leap_run_options *options, leap_error *err);

#endif
