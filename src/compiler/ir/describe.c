#include "compiler/ir/describe.h"

#include <string.h>

const char *leap_describe_line(const leap_ir *ir, leap_span span)
{
    if (span.file == 0)
        return leap_arena_format(ir->arena, "line %d", span.line);
    /* Without its folder, since the text may go into cached code that other folders share. */
    const char *path = ir->ast->files[span.file].path, *slash = strrchr(path, '/');
    return leap_arena_format(ir->arena, "line %d of %s", span.line, slash ? slash + 1 : path);
}

const char *leap_describe_memory(const leap_ir *ir, const leap_node *memory, const leap_node *user)
{
    if (memory->declaration)
        return memory->declaration->name;
    /* Stan has no bool variables: such a memory is how the lowering leaves a loop or a function. */
    if (memory->type == LEAP_IR_BOOL)
        return "a flag for leaving early";
    if (memory->span.file == user->span.file && memory->span.line == user->span.line)
        return "an intermediate result";
    return leap_arena_format(ir->arena, "an intermediate result of %s",
                             leap_describe_line(ir, memory->span));
}
