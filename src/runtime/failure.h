/* A failed check of a program, and its message. */
#ifndef LEAP_RUNTIME_FAILURE_H
#define LEAP_RUNTIME_FAILURE_H

#include "base/status.h"
#include "kernels/model/abi.h"
#include "lang/ast.h"

/* The first check that one chain failed. */
typedef struct {
    const leap_site *site; /* NULL if none did */
    leap_order order;
    int serial; /* the check's own, which ends its order */
    double values[LEAP_MAX_MESSAGE_VALUES];
} leap_failure;

/* Local. The failure's message, with its place in the program. */
void leap_failure_describe(const leap_failure *failure, const leap_ast *ast, leap_error *err);
/* Local. LEAP_OK for a rejection. Any other failure ends the run, and err then says why. failure
 * may be NULL. */
leap_status leap_failure_status(const leap_failure *failure, const leap_ast *ast, leap_error *err);

#endif
