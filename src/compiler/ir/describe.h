/* How a message for the user refers to a part of the IR. A memory's `name` is for generated code,
 * and may be the compiler's or the library's, so messages use these functions instead. */
#ifndef LEAP_COMPILER_IR_DESCRIBE_H
#define LEAP_COMPILER_IR_DESCRIBE_H

#include "compiler/ir/ir.h"

/* "line 12", followed by the file's name if that is an included one. A span is never in the
 * library: what is inlined from there has the span of the user's call. */
const char *leap_describe_line(const leap_ir *ir, leap_span span);

/* The user's variable that the memory is or copies. Any other memory is described by the line that
 * gave rise to it, unless that is the line of `user`, the node that the message is about. */
const char *leap_describe_memory(const leap_ir *ir, const leap_node *memory, const leap_node *user);

#endif
