/* Nodes may have their own copies of a run's files. These checks refuse copies that differ, before
 * the ranks could mix them into one result or exchange messages of unequal lengths. Each is
 * collective, and agreed. */
#ifndef LEAP_JOB_COPIES_H
#define LEAP_JOB_COPIES_H

#include "jit/program.h"
#include "job/request.h"

/* Refuses unless every rank has the same digest. The format completes the message "ranks 0 and 1
 * read different ...". */
leap_status leap_copies_compare(leap_comm *world, uint64_t digest, leap_error *err,
                                const char *format, ...) LEAP_PRINTF(4, 5);

/* Whether the ranks have the very same file at their paths, going by its inode, size and times. */
bool leap_copies_are_one_file(leap_comm *world, const char *path);

/* Compares the program with its includes, the data that it reads, and the request's other files. */
leap_status leap_copies_check_inputs(leap_comm *world, const leap_job_request *request,
                                     const leap_program *program, const leap_data *data,
                                     leap_error *err);

#endif
