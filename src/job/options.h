/* The options that say what a job reads and how it is laid out. docs/commands.md describes them. */
#ifndef LEAP_JOB_OPTIONS_H
#define LEAP_JOB_OPTIONS_H

#include <stdint.h>

#include "io/data/data.h"

/* The value of an integer option that leaves the choice to the run. */
enum { LEAP_AUTO = -1 };

typedef struct {
    const char **paths;
    int count;
} leap_paths;

/* Parameters that the file, if there is one, does not give are uniform within the radius of 0, on
 * the unconstrained scale. */
typedef struct {
    const char *path;
    double radius;
} leap_initial;

typedef struct {
    leap_paths files;
    leap_data_reading reading;
} leap_data_source;

typedef struct {
    const char *program; /* NULL if none was given */
    leap_data_source data;
    leap_initial initial;
    int64_t seed;
} leap_input_options;

typedef enum { LEAP_DEVICE_AUTO, LEAP_DEVICE_CPU, LEAP_DEVICE_CUDA } leap_device_option;
typedef enum { LEAP_REDUCE_AUTO, LEAP_REDUCE_NCCL, LEAP_REDUCE_MPI } leap_reduce_option;

typedef struct {
    int64_t n_chains, n_shards, n_threads;
    leap_device_option device;
    leap_reduce_option reduce;
} leap_layout_options;

#endif
