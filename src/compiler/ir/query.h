/* Walks over the IR, and the small questions about nodes that several passes ask. */
#ifndef LEAP_COMPILER_IR_QUERY_H
#define LEAP_COMPILER_IR_QUERY_H

#include "compiler/ir/node.h"

/* The next node in the program's order, in which a region precedes what it contains. NULL at the
 * end of top, or of the IR if top is NULL. */
leap_node *leap_ir_walk(const leap_node *node, const leap_node *top);
/* NOLINTBEGIN(bugprone-macro-parentheses): n is declared here */
#define LEAP_EACH_NODE(n, ir) for (leap_node *n = (ir)->setup.first; n; (n) = leap_ir_walk(n, NULL))
#define LEAP_EACH_WITHIN(n, top) for (leap_node *n = (top); n; (n) = leap_ir_walk(n, (top)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* The `otherwise` that follows this body, or NULL. */
leap_block *leap_next_block(const leap_block *block);
/* The row loops in their order. Each returns NULL if there is no more. */
leap_node *leap_first_row_loop(const leap_ir *ir);
leap_node *leap_next_row_loop(const leap_node *loop);

bool leap_list_has(const leap_node_list *list, const leap_node *node);
bool leap_ir_is_constant(const leap_node *node, double value);
bool leap_ir_is_math(const leap_node *node, leap_math function);
/* Whether it is a pure operation of about one instruction. */
bool leap_ir_is_cheap(const leap_node *node);
bool leap_ir_is_array(const leap_node *node);
bool leap_ir_is_loop(const leap_node *node);
/* The condition of a loop that is all one branch, on nothing that changes unless it is taken; or
 * NULL. Once that fails, the later iterations have nothing to do. */
leap_node *leap_ir_lasting_condition(const leap_node *loop);
/* Whether it is a CALL that must run for one chain at a time, even if nothing reads its results. */
bool leap_ir_runs_program(const leap_node *node);
bool leap_ir_is_stats_step(const leap_node *node);
/* Whether it is one of the operations for shards, or a step of the sufficient statistics. */
bool leap_ir_is_shard_service(const leap_node *node);
/* Whether the shards communicate in this statement of an entry point. */
bool leap_ir_is_collective(const leap_node *node);
/* The memory that the node reads or writes, or NULL. */
leap_node *leap_ir_read_memory(const leap_node *node);
leap_node *leap_ir_written_memory(const leap_node *node);
/* Whether it is a LOAD, STORE or ADD_TO, whose indices start at args[1]. */
bool leap_ir_is_access(const leap_node *node);
leap_node *leap_ir_last_arg(const leap_node *node);
/* Whether node is region or lies somewhere inside it. */
bool leap_ir_within(const leap_node *node, const leap_node *region);
/* The statement of the setup block, or the entry point, that is or holds the node. */
leap_node *leap_ir_top(leap_node *node);
/* The block's statement that is or holds the node, or NULL. */
leap_node *leap_ir_statement_in(const leap_block *block, leap_node *node);
/* NULL if the node is in no loop. */
leap_node *leap_outermost_loop_around(const leap_node *node);
/* The divided loop that the node lies inside, or NULL. */
leap_node *leap_divided_around(const leap_node *node);
bool leap_has_divided_loop(leap_node *region);
/* x, if the count is max(x, 0); otherwise the count. */
leap_node *leap_bare_count(leap_node *count);
bool leap_same_count(leap_node *first, leap_node *second);
/* Whether the setup block computes all the sizes of a memory of the entry point. */
bool leap_has_setup_sizes(const leap_node *entry, const leap_node *memory);
/* Whether it loads from a memory of the setup block. */
bool leap_is_data_load(const leap_ir *ir, const leap_node *node);
/* Whether the statement reads data inside a loop. */
bool leap_loops_over_data(const leap_ir *ir, leap_node *statement);
int leap_element_bytes(const leap_node *memory);
/* How many arguments of the region's nodes are this one. */
int leap_ir_count_uses(leap_node *region, const leap_node *argument);
bool leap_ir_uses(leap_node *region, const leap_node *argument);
bool leap_ir_writes(leap_node *region, const leap_node *memory);

/* By id, for each array at the top of the setup block: the last node that names it, or else itself.
 */
leap_node **leap_find_last_users(leap_ir *ir);

#endif
