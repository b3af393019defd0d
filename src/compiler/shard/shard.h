/* The passes that divide a program's rows among the shards.
 *
 * A *sharded* array gives each shard one block of indices along one axis. A *divided* loop gives it
 * the same block of its iterations, so an access at that loop's index is to the shard's *own* rows.
 * Row loops are the density's last divided loops. Every other value is the same on all shards. */
#ifndef LEAP_COMPILER_SHARD_SHARD_H
#define LEAP_COMPILER_SHARD_SHARD_H

#include "compiler/analysis/loop_deps.h"
#include "compiler/shard/partition.h"

/* Groups are divided by their rows only if they average more. That takes a copy of what a loop
 * reads for each group. */
enum { LEAP_MIN_GROUP_ROWS = 8 };

/* row_loops.c: marks the row loops, and puts them last in the density. */
void leap_find_row_loops(leap_ir *ir);
/* Tells `explain` of the density's loops over data that are not divided in any way. */
void leap_note_whole_loops(leap_ir *ir);

/* density.c: marks the density's own arrays that are sharded, and its other divided loops. */
void leap_divide_density(leap_ir *ir);

/* remote.c: these are for the sharded arrays at the top of an entry point. */
bool leap_can_divide_scan(const leap_node *scan);
/* Only a CPU has collectives there, and only between the entry point's own statements. */
bool leap_can_communicate(const leap_ir *ir, leap_node *statement);
/* Whether the loop only stores to a vector, at rows that the data decide, as it does to each
 * group's slice. */
bool leap_fills_slices(leap_ir *ir, leap_node *loop, const leap_dep *dep);
/* Whether the loop's index and the data decide the access's index along the axis. */
bool leap_follows_loop(leap_ir *ir, const leap_node *access, int axis, leap_node *loop);
/* Whether the loop only adds to an array of reals, at such indices, as to each row's group. */
bool leap_adds_to_rows(leap_ir *ir, leap_node *loop, const leap_dep *dep, int axis);
/* Whether the access loads from the same row throughout its statement, which does not write the
 * array. */
bool leap_reads_one_row(leap_node *access);
bool leap_is_in_long_loop(const leap_node *node);
/* Whether the load follows a divided loop to rows that can be exchanged before its statement. */
bool leap_can_load_border(leap_ir *ir, leap_node *load);
/* Whether the memory is an array of a draw that could have a border. */
bool leap_is_draw_array(const leap_ir *ir, const leap_node *memory);
/* By id: those of them that come from local parameters, and so are worth one. */
const bool *leap_find_local_arrays(leap_ir *ir);
/* Whether such an array can stay sharded, although the access is not to the shard's own rows. */
bool leap_can_serve_in_draw(leap_ir *ir, leap_node *access);

/* colocate.c: marks the loads of the density's sharded arrays that a row loop's rows will move to.
 */
void leap_choose_keys(leap_ir *ir);
/* Whether the access is to the loop's own row or one a constant away, along an axis as long. */
bool leap_is_in_step(const leap_ir *ir, const leap_node *access, int axis, leap_node *loop);
/* Whether the loop both loads an effect of the access's group and adds to that group's sum, each in
 * a sharded array, and the groups are enough to be local. */
bool leap_sums_by_group(const leap_ir *ir, const leap_node *access, leap_node *loop);
/* Whether a divided loop's load of other rows than its own is better served by moving the rows, or
 * by a border, than by keeping the array whole. */
bool leap_is_worth_reaching(const leap_ir *ir, const leap_node *load, leap_node *loop);
/* Forgets the keys whose arrays are not sharded after all, and marks the loops that keep one. */
void leap_confirm_keys(leap_ir *ir);

/* balance.c: marks the density's loops over ragged groups that are to be divided by their work, and
 * later adds the code that cuts those which are still divided. */
void leap_choose_balanced_loops(leap_ir *ir);
void leap_balance_loops(leap_ir *ir);

/* position.c: whether the node is the view of one parameter variable. */
bool leap_is_view(const leap_node *node);
/* Declares as local the parameters whose views the density shards, and shards them in a draw. */
void leap_mark_local_parameters(leap_ir *ir);
/* Gives the uses of a sharded view to a new array of its sizes, which a divided loop fills from it.
 */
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
/* Whether the node loads a row loop's own row of the data. */
bool leap_reads_own_row(const leap_node *loop, const leap_node *node);
/* For a row loop whose rows have changed places. Whatever else uses its index, such as a message,
 * gets the row's old one: the new one, plus the offset and the row's shift. */
void leap_restore_row_index(leap_ir *ir, leap_node *loop, leap_node *shift, leap_node *offset);

/* move.c: moves the rows of each row loop that has colocated loads to the shards that own those. */
void leap_move_rows(leap_ir *ir);

/* borders.c: serves the other remote accesses of the density and of a draw to their own arrays. */
void leap_make_borders(leap_ir *ir);

/* messages.c: declares what the density's collectives send, if it has any. */
void leap_count_messages(leap_ir *ir);

/* trace.c: a *trace* is a copy, in the setup block, of just the loops and indices that lead to some
 * accesses. It ignores branches. The visitor adds the code for an access's row. */
typedef void leap_row_visitor(leap_builder *b, leap_node *row, const leap_node_map *copies,
                              void *context);
/* Extends a *slice* by the node and all in the region that it is computed from. Returns false if
 * the setup block cannot compute that beforehand. */
bool leap_extend_slice(leap_ir *ir, leap_node *region, leap_node *node, leap_node_list *slice);
/* The same for the row of an access to a sharded array. A store's slice has all its loops. */
bool leap_slice_row(leap_ir *ir, leap_node *region, leap_node *access, leap_node_list *slice);
void leap_trace(leap_builder *b, leap_node *region, leap_node_list accesses,
                leap_row_visitor *visit, void *context);
leap_node *leap_has_other_shards(leap_builder *b);
/* A trace of the accesses' entry point that runs only if there are several shards. */
void leap_trace_rows(leap_builder *b, leap_node_list accesses, leap_row_visitor *visit,
                     void *context);
/* Adds a ROUTE or a PLAN_BORDER with these further arguments. Returns the plan that it makes, of
 * which generated code may read n_words. */
leap_node *leap_add_plan(leap_builder *b, leap_op op, int n_words, int n_args,
                         leap_node *const *args);

/* halo.c: turns remote loads into loads from a *halo*: a copy of the least range of rows that
 * holds all that this shard's loads of one loop ask for. */
void leap_make_halos(leap_ir *ir);
/* Lists the slice of the load's index along an axis, and returns whether the setup block can know
 * the index, and has the array's values, before the load's statement runs. */
bool leap_slice_index(leap_ir *ir, leap_node *load, int axis, leap_node_list *slice);
/* Whether the load goes through its array in step with a loop of the setup block that every shard
 * runs whole. That loop can run in *chunks* of iterations, with a short halo for each. */
bool leap_can_stream(leap_ir *ir, leap_node *load, int axis);

/* storage.c: keeps the data's ints, and its sharded reals, as narrow as the plan allows; builds an
 * array in the place of the one that it comes from, where nothing needs that afterwards. */
void leap_narrow_storage(leap_ir *ir);
void leap_reuse_storage(leap_ir *ir);

#endif
