/* Finds which indices, sizes and dimensions of a program share an axis, and whether its order has
 * a meaning. */
#ifndef LEAP_COMPILER_AXES_AXES_H
#define LEAP_COMPILER_AXES_AXES_H

#include "base/arena.h"
#include "base/axes.h"
#include "lang/ast.h"

/* Call inside leap_arena_run. The result lives in the arena, and points into the tree. */
leap_axes leap_axes_find(leap_arena *arena, const leap_ast *ast);

#endif
