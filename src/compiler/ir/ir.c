/* Lists of nodes, notes and refusals. */
#include "compiler/ir/ir.h"

#include "lang/lang.h"

void leap_list_append(leap_ir *ir, leap_node_list *list, leap_node *node)
{
    LEAP_APPEND(ir->arena, list->nodes, list->count, node);
}

void leap_list_include(leap_ir *ir, leap_node_list *list, leap_node *node)
{
    if (!leap_list_has(list, node))
        leap_list_append(ir, list, node);
}

int leap_list_find(const leap_node_list *list, const leap_node *node)
{
    int place = list->count - 1;
    while (place >= 0 && list->nodes[place] != node)
        place--;
    return place;
}

void leap_add_note(leap_ir *ir, leap_span span, const char *text)
{
    LEAP_APPEND(ir->arena, ir->notes, ir->n_notes, ((leap_note){span, text}));
}

void leap_ir_refuse(const leap_ir *ir, leap_span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = leap_arena_vformat(ir->arena, format, arguments);
    va_end(arguments);
    leap_error err;
    leap_lang_locate(ir->ast, span, message, &err);
    leap_arena_abandon(ir->arena, LEAP_BAD_INPUT, "%s", err.message);
}

leap_callee *leap_ir_callees(const leap_ir *ir)
{
    return ir->callees ? *ir->callees : NULL;
}
