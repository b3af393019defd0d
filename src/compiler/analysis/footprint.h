/* The memory that a compiled program will need, from the sizes in its data and before any array is
 * read. A size that only the arrays' values decide, and that no data have, counts as 0. */
#ifndef LEAP_COMPILER_ANALYSIS_FOOTPRINT_H
#define LEAP_COMPILER_ANALYSIS_FOOTPRINT_H

#include "compiler/ir/ir.h"

/* Each of n shards has whole + sharded / n. */
typedef struct {
    double sharded, whole;
} leap_bytes;

typedef struct {
    leap_bytes loading;       /* at most, while the data are read and transformed */
    leap_bytes kept;          /* afterwards */
    double halos, kept_halos; /* more of each that is sharded, where there are several shards */
    leap_bytes draw;          /* to compute one draw */
    /* Each of n shards, if there are several, has at most the lesser of reached / n and reachable
     * for the borders of a draw. */
    double reached, reachable;
    leap_bytes chain_parts; /* for one chain's gradient */
    double n_parameters;
    /* Every shard holds the shared ones, and its part of the local ones. */
    double n_local_parameters;
} leap_footprint;

/* Unconstrained parameters, over all shards. */
typedef struct {
    double all, local;
} leap_parameter_counts;

leap_parameter_counts leap_count_parameters(const leap_ir *ir, const leap_data_view *view);

double leap_bytes_of_shard(leap_bytes bytes, int n_shards);

/* By id, each int of the setup block, and of a draw outside its loops, as one shard alone would
 * have it; NaN if the data's sizes do not decide it. */
const double *leap_evaluate_setup(const leap_ir *ir, const leap_data_view *view);

leap_footprint leap_find_footprint(leap_ir *ir, const leap_data_view *view);

/* The array of which this is a shard's halo, or has the moved rows; or NULL. */
const leap_node *leap_halo_source(const leap_node *array);
/* Over all shards, by the values of leap_evaluate_setup; NaN if it is not known. */
double leap_array_bytes(const leap_node *array, const double *values);

#endif
