/* Adds nodes to the IR, and moves, copies and removes them. */
#ifndef LEAP_COMPILER_IR_BUILDER_H
#define LEAP_COMPILER_IR_BUILDER_H

#include "compiler/ir/node_map.h"

/* New nodes go into block, ahead of before, or at the end if that is NULL. */
typedef struct {
    leap_ir *ir;
    leap_block *block;
    leap_node *before;
    leap_span span;
} leap_builder;

leap_builder leap_builder_before(leap_ir *ir, leap_node *node);
leap_builder leap_builder_after(leap_ir *ir, leap_node *node);
/* At the start, and at the end, of a block that belongs to a node. */
leap_builder leap_builder_at_start(leap_ir *ir, leap_block *block);
leap_builder leap_builder_inside(leap_ir *ir, leap_block *block);
/* At the end of that block of a copy which matches this block of its original. */
leap_builder leap_builder_in_copy(leap_ir *ir, const leap_node *copy, const leap_block *original);

/* Equal constants are one node. */
leap_node *leap_ir_bool(leap_ir *ir, bool value);
leap_node *leap_ir_int(leap_ir *ir, int64_t value);
leap_node *leap_ir_real(leap_ir *ir, double value);
leap_node *leap_ir_zero(leap_ir *ir, leap_ir_type type);

/* Adds a node as it is. Control nodes get empty blocks. */
leap_node *leap_ir_add(leap_builder *b, leap_op op, leap_ir_type type, int n_args,
                       leap_node *const *args);
/* Adds a node like the given one, with these arguments and empty blocks. */
leap_node *leap_ir_add_like(leap_builder *b, const leap_node *node, leap_node *const *args);

/* Pure operations, which fold where they can. */
leap_node *leap_ir_unary(leap_builder *b, leap_op op, leap_node *x);
leap_node *leap_ir_binary(leap_builder *b, leap_op op, leap_node *x, leap_node *y);
leap_node *leap_ir_select(leap_builder *b, leap_node *condition, leap_node *x, leap_node *y);
leap_node *leap_ir_offset(leap_builder *b, leap_node *x, int64_t by); /* x + by */
leap_node *leap_ir_not_negative(leap_builder *b, leap_node *x);       /* max(x, 0) */
leap_node *leap_ir_lesser(leap_builder *b, leap_node *x, leap_node *y);
leap_node *leap_lies_in(leap_builder *b, leap_node *index, leap_ir_range range);
/* A simpler value equal to op(args), or NULL. It may add nodes. */
leap_node *leap_ir_fold(leap_builder *b, leap_op op, leap_node *const *args);

leap_node *leap_ir_memory(leap_builder *b, leap_ir_type type, const char *name, int rank,
                          leap_node *const *dims);
/* A scalar slot that starts with this constant. */
leap_node *leap_ir_slot(leap_builder *b, const char *name, leap_node *fill);
leap_node *leap_ir_load(leap_builder *b, leap_node *memory, leap_node *const *index);
/* op is LEAP_OP_STORE or LEAP_OP_ADD_TO. */
leap_node *leap_ir_write(leap_builder *b, leap_op op, leap_node *memory, leap_node *const *index,
                         leap_node *value);

leap_node *leap_ir_buffer(leap_builder *b, const char *name, leap_node *length);
/* Stores an int or a real in an argument buffer, and loads an int from one. */
leap_node *leap_ir_put(leap_builder *b, leap_node *buffer, leap_node *word, leap_node *value);
leap_node *leap_ir_get_int(leap_builder *b, leap_node *buffer, leap_node *word);
leap_node *leap_ir_call(leap_builder *b, leap_routine_kind routine, const char *name,
                        leap_node *results, leap_node *arguments);

/* Adds an IF, FOR or WHILE and moves the builder into its body; leap_ir_close moves it past. */
leap_node *leap_ir_open(leap_builder *b, leap_op op, leap_node *argument);
void leap_ir_close(leap_builder *b, leap_node *region);

/* A removed node keeps its links, so a walk that stands on it can go on. */
void leap_ir_remove(leap_node *node);
void leap_ir_move(leap_builder *b, leap_node *node);
/* Moves all of a block's nodes. */
void leap_ir_splice(leap_builder *b, leap_block *block);
/* Removes node. Its users turn to value at their next leap_ir_resolve. */
void leap_ir_replace(leap_node *node, leap_node *value);
/* Makes everything in the region that uses `from` use `to`. */
void leap_ir_redirect(leap_node *region, const leap_node *from, leap_node *to);
void leap_ir_insert_arg(leap_ir *ir, leap_node *node, int position, leap_node *arg);
void leap_ir_drop_arg(leap_node *node, int position);
/* Copy one node, with empty blocks, or all of a block. `copies` receives each node's copy, which
 * then stands for that node as an argument. */
leap_node *leap_ir_copy(leap_builder *b, const leap_node *node, leap_node_map *copies);
void leap_ir_copy_block(leap_builder *b, leap_block *block, leap_node_map *copies);
/* The node's copy or, if it has none, the node itself. */
leap_node *leap_copy_of(const leap_node_map *copies, leap_node *node);
/* Point the arguments of one node, or of all, past the nodes that were replaced. */
void leap_ir_resolve(leap_node *user);
void leap_ir_resolve_all(leap_ir *ir);

#endif
