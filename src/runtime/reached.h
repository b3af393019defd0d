/* The set of an array's rows that a shard reaches, while the setup block plans a border. Local. */
#ifndef LEAP_RUNTIME_REACHED_H
#define LEAP_RUNTIME_REACHED_H

#include "mpi/grid.h"

/* Starts zeroed. */
typedef struct {
    leap_share own;
    uint8_t *own_bits; /* one for each row of the shard's block; NULL until the set has begun */
    int64_t *foreign;  /* the other rows: a hash table until they are sorted */
    int64_t n_foreign;
    int n_bits; /* of a slot's number */
} leap_reached;

/* Both return false if memory ran out. */
bool leap_reached_begin(leap_reached *set, leap_share own);
bool leap_reached_add(leap_reached *set, int64_t row);
/* Makes `foreign` a rising list. No row may be added afterwards. */
void leap_reached_sort(leap_reached *set);
/* For a row that is counted from the first of the shard's block. */
bool leap_reached_has_own(const leap_reached *set, int64_t place);
/* Leaves it zeroed. */
void leap_reached_free(leap_reached *set);

#endif
