/* The passes that divide a program's rows among the shards.
 *
 * A *sharded* array gives each shard one block of indices along one axis. A *divided* loop gives it
 * the same block of its iterations, so an access at that loop's index is to the shard's *own* rows.
 * Row loops are the density's last divided loops. Every other value is the same on all shards. */
#ifndef LEAP_COMPILER_SHARD_SHARD_H
#define LEAP_COMPILER_SHARD_SHARD_H

#include "compiler/analysis/effects.h"
#include "compiler/shard/partition.h"

/* row_loops.c: marks the row loops, and puts them last in the density. */
void leap_find_row_loops(leap_ir *ir);
/* Tells `explain` of the density's loops over data that are not divided in any way. */
void leap_note_whole_loops(leap_ir *ir);

/* density.c: marks the density's own arrays that are sharded, and its other divided loops. */
void leap_divide_density(leap_ir *ir);

/* position.c: whether the node is the view of one parameter variable. */
bool leap_is_view(const leap_node *node);
/* Declares as local the parameters whose views the density shards, and shards them in a draw. */
void leap_mark_local_parameters(leap_ir *ir);
/* A whole array that is declared after a sharded view, and that the divided loop after it fills. */
leap_node *leap_copy_view(leap_ir *ir, leap_node *view);
/* Gives a draw a whole copy of each local parameter whose view it could not keep sharded. */
void leap_gather_local_parameters(leap_ir *ir);
/* Replaces the views by this shard's position. */
void leap_lay_out_position(leap_ir *ir);

/* choose.c: marks the other arrays that can be sharded, and the loops to divide for that. */
void leap_choose_shards(leap_ir *ir);
/* The divided loop at whose index the access is along its array's sharded axis, or NULL. */
leap_node *leap_find_owner(const leap_node *access);

/* localize.c: confines what is marked to this shard's block. Loads of rows that may be another
 * shard's become remote, and keep their index into the whole array. */
void leap_localize(leap_ir *ir);

/* columns.c: lays out, in the order that each row loop reads them, the data that it reads from
 * elsewhere than its own block, and the costly functions of its data. */
void leap_make_columns(leap_ir *ir);
/* The setup block cannot see data that the density computes for itself, so such data must not
 * become columns. While they are hidden, they count as varying by chain. */
void leap_hide_density_data(leap_ir *ir, bool is_hidden);

/* regroup.c: moves together the rows that take one side of a costly branch on data. */
void leap_regroup_rows(leap_ir *ir);

/* halo.c: turns remote loads into loads from a *halo*: a copy of the least range of rows that
 * holds all that this shard's loads of one loop ask for. */
void leap_make_halos(leap_ir *ir);
/* Lists the *slice* of the load's index along an axis: what the setup block must compute to know it
 * before the load's statement runs. Returns false if it cannot. */
bool leap_slice_index(leap_ir *ir, leap_node *load, int axis, leap_node_list *slice);
/* Whether the load goes through its array in step with a loop of the setup block that every shard
 * runs whole. That loop can run in *chunks* of iterations, with a short halo for each. */
bool leap_can_stream(leap_ir *ir, leap_node *load, int axis);

/* storage.c: keeps the data's ints, and its sharded reals, as narrow as the plan allows; builds an
 * array in the place of the one that it comes from, where nothing needs that afterwards. */
void leap_narrow_storage(leap_ir *ir);
void leap_reuse_storage(leap_ir *ir);

#endif
