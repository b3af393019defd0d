/* What the files of the C emitter share. */
#ifndef LEAP_COMPILER_EMIT_C_EMIT_C_IMPL_H
#define LEAP_COMPILER_EMIT_C_EMIT_C_IMPL_H

#include "compiler/emit/outline.h"
#include "compiler/schedule/cuda_draws.h"

/* rows.c: struct partial, which holds one thread's sums, and the bodies of the functions that clear
 * it, add a row loop to it, and add it to the chains' sums. */
void leap_emit_partial(leap_emitter *e, const leap_outline *code);
void leap_emit_open_rows(leap_emitter *e, const leap_outline *code);
void leap_emit_row_loop(leap_emitter *e, const leap_outline *code, leap_node *loop);
void leap_emit_close_rows(leap_emitter *e, const leap_outline *code);

/* device.c: the leap_device_code named `device`, in a program for a GPU. */
void leap_emit_device_code(leap_emitter *e, const leap_outline *code);

/* draws.c: the leap_draw_code named `draws`. */
void leap_emit_draw_code(const leap_emitter *program, const leap_outline *code,
                         const leap_offloading *offloading);

#endif
