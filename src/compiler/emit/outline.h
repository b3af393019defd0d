/* Divides the IR into the functions of a generated file, and passes values between them. Struct
 * data holds what the setup block leaves for the entry points. The density becomes a prologue, its
 * row loops and an epilogue, and struct chain_context holds what the prologue leaves for the other
 * two. */
#ifndef LEAP_COMPILER_EMIT_OUTLINE_H
#define LEAP_COMPILER_EMIT_OUTLINE_H

#include "compiler/emit/emit.h"

typedef struct {
    leap_node_list own;     /* its top-level nodes */
    leap_node_list imports; /* the nodes of earlier functions that it uses */
} leap_function_outline;

typedef struct {
    leap_ir *ir;
    leap_node_list loops; /* the row loops */
    leap_node_list sums;  /* the memories outside the row loops that these add to */
    leap_function_outline prepare, prologue, *rows, epilogue, write, unconstrain;
    /* These own no nodes. One imports the sums, and the other the row loops' counts. */
    leap_function_outline summing, counting;
    const leap_function_outline **home;     /* by id: the function that owns a top-level node */
    const leap_function_outline **importer; /* by id: the latest function to import the node */
} leap_outline;

leap_outline *leap_outline_program(leap_ir *ir);

/* The fields of a struct for what later functions use of this one. */
void leap_emit_fields(leap_emitter *e, const leap_outline *code, const leap_function_outline *fn);
/* Defines, from such structs, the variables that the function imports. */
void leap_emit_imports(leap_emitter *e, const leap_outline *code, const leap_function_outline *fn);
/* Fills the function's own struct. */
void leap_emit_exports(leap_emitter *e, const leap_outline *code, const leap_function_outline *fn);

#endif
