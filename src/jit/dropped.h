/* Turns --keep and --drop into the variables that a draw leaves out. */
#ifndef LEAP_JIT_DROPPED_H
#define LEAP_JIT_DROPPED_H

#include "compiler/tree/plan.h"
#include "jit/program.h"

/* Call inside leap_arena_run: a name that is no variable of a draw abandons the arena. */
void leap_plan_choose_dropped(leap_plan *plan, leap_arena *arena, const leap_ast *ast,
                              const leap_build_options *options);

/* Whether --keep or --drop leaves this variable out. */
bool leap_build_drops(const leap_build_options *options, const char *name);

/* Whether the name is that of a draw's variable, dropped or not, or of a member of such a tuple. */
bool leap_program_has_variable(const leap_program *program, const char *name);

#endif
