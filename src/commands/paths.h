/* The files that a command writes, and the rule that none of them is one that it reads. Local. */
#ifndef LEAP_COMMANDS_PATHS_H
#define LEAP_COMMANDS_PATHS_H

#include <limits.h>

#include "commands/options.h"

/* What a command makes of --output. */
typedef enum {
    LEAP_WRITES_NOTHING,
    LEAP_WRITES_FILE,     /* if the option is given */
    LEAP_WRITES_TRACE,    /* and its checkpoints */
    LEAP_WRITES_REPORT,   /* of the trace that is its operand */
    LEAP_WRITES_STAN_CSV, /* likewise; the path is their stem */
} leap_writes;

typedef struct {
    char text[2 * PATH_MAX];
} leap_path_text;

/* The output of a report or of Stan CSV: --output, unless that is a folder or absent. Then it is
 * the trace's name with a new ending, in that folder or its own. */
leap_path_text leap_paths_name_output(const leap_run_options *options, leap_writes writes);

/* Refuses a command that would replace or remove one of its inputs, under whatever name. */
leap_status leap_paths_check(const leap_run_options *options, leap_writes writes, leap_error *err);

#endif
