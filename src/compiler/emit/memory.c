/* Declares slots and arrays in C. A slot is a variable. An array is [element][chain][row], without
 * the axes that it does not vary by, and always has room for one element, so that an index that is
 * not valid can be replaced by 0. */
#include <inttypes.h>

#include "compiler/emit/emit.h"

enum { MAX_STACK_WORDS = 512 };

static int words_per_element(const leap_emitter *e, const leap_node *memory)
{
    return leap_c_lanes(e, memory->varies) * leap_c_copies(e, memory->varies);
}

const char *leap_c_length(const leap_emitter *e, const leap_node *array)
{
    const char *length = leap_c_operand(e, array->args[0], 0, 1);
    if (array->tile > 1)
        length = LEAP_TEXT(e, "%s + %d", length, array->tile);
    for (int d = 1; d < array->n_args; d++)
        length = LEAP_TEXT(e, "leap_size(%s, %s)", length, leap_c_operand(e, array->args[d], 0, 1));
    return LEAP_TEXT(e, "leap_at_least_one(%s)", length);
}

const char *leap_c_dims(const leap_emitter *e, const leap_node *node)
{
    const char *list = "";
    for (int d = 0; d < node->n_args; d++)
        list = LEAP_TEXT(e, "%s%s%s", list, d ? ", " : "", leap_c_operand(e, node->args[d], 0, 1));
    return node->n_args ? LEAP_TEXT(e, "%d, (const int64_t[]){%s}", node->n_args, list) : "0, NULL";
}

void leap_emit_fill(leap_emitter *e, const char *array, const char *count, const char *value)
{
    if (e->shares_arrays)
        leap_writer_line(&e->w, "for (LEAP_STRIDED(i, %s)) %s[i] = %s;", count, array, value);
    else
        leap_writer_line(&e->w, "for (int64_t i = 0, n = %s; i < n; i++) %s[i] = %s;", count, array,
                         value);
}

const char *leap_c_element_type(const leap_emitter *e, const leap_node *memory)
{
    if (memory->type == LEAP_IR_REAL && memory->bytes == sizeof(float))
        return "float";
    return memory->bytes ? LEAP_TEXT(e, "int%d_t", 8 * memory->bytes)
                         : leap_c_type(e, memory->type, 1);
}

void leap_emit_allocation(leap_emitter *e, const char *target, const char *type, const char *call)
{
    leap_writer_line(&e->w, "%s = (%s *)%s;", target, type, call);
    leap_emit_stop(e, LEAP_TEXT(e, "!%s", target));
}

void leap_emit_scratch(leap_emitter *e, const char *target, const char *type, const char *count)
{
    leap_emit_allocation(e, target, type, LEAP_TEXT(e, "leap_scratch(context, %s)", count));
}

/* The size of a small array that can be a C array, or 0. A function's own top-level arrays may have
 * to outlast it. */
static int64_t stack_words(const leap_emitter *e, const leap_node *array)
{
    const leap_node *owner = array->parent->owner;
    if (e->shares_arrays || !owner || (owner->op == LEAP_OP_ENTRY && !e->ir->is_callee))
        return 0;
    int64_t words = words_per_element(e, array);
    for (int d = 0; d < array->n_args && words <= MAX_STACK_WORDS; d++) {
        const leap_node *size = array->args[d];
        if (size->op != LEAP_OP_CONSTANT || size->integer < 1 || size->integer > MAX_STACK_WORDS)
            return 0;
        words *= size->integer;
    }
    return words <= MAX_STACK_WORDS ? words : 0;
}

static bool is_local(const leap_node *memory)
{
    return memory->storage == LEAP_STORAGE_LOCAL || memory->storage == LEAP_STORAGE_BUFFER;
}

bool leap_uses_scratch(const leap_emitter *e, const leap_node *memory)
{
    return memory->op == LEAP_OP_MEMORY && is_local(memory) && memory->n_args > 0 &&
           memory->parent->owner && !stack_words(e, memory);
}

static void declare_local_array(leap_emitter *e, const leap_node *array, const char *type)
{
    const char *name = leap_c_name(e, array);
    const char *words =
        LEAP_TEXT(e, "leap_size(%s, %d)", leap_c_length(e, array), words_per_element(e, array));
    const char *room =
        array->bytes ? LEAP_TEXT(e, "leap_words_of(%s, %d)", words, array->bytes) : words;
    if (stack_words(e, array)) {
        leap_writer_line(&e->w, "LEAP_ALIGNED %s %s[%" PRId64 "];", type, name,
                         stack_words(e, array));
    } else {
        leap_writer_line(&e->w, "%s *%s;", type, name);
        if (array->parent->owner)
            leap_emit_scratch(e, name, type, words);
        else
            leap_emit_allocation(e, name, type,
                                 LEAP_TEXT(e, "context->runtime->allocate(context, %s)", room));
    }
    if (array->fill && leap_keeps_to_given_rows(e->ir, array))
        leap_emit_fill_of_given_rows(e, array);
    else if (array->fill)
        leap_emit_fill(e, name, words, leap_c_operand(e, array->fill, 0, 1));
}

static void declare_file_variable(leap_emitter *e, const leap_node *memory, const char *type)
{
    const char *name = leap_c_name(e, memory);
    const char *pointer = memory->n_args ? name : LEAP_TEXT(e, "%s_read", name);
    leap_writer_line(&e->w, "%s *%s;", type, pointer);
    leap_emit_allocation(
        e, pointer, type,
        LEAP_TEXT(e, "context->runtime->read(context, %s, %s)", leap_c_string(e, memory->name),
                  leap_c_array(e, memory, memory->n_args ? memory->args[0] : NULL)));
    if (memory->n_args == 0)
        leap_writer_line(&e->w, "const %s %s = *%s;", type, name, pointer);
}

void leap_emit_memory(leap_emitter *e, const leap_node *memory)
{
    const char *type = leap_c_element_type(e, memory);
    int lanes = leap_c_lanes(e, memory->varies);
    if (memory->storage == LEAP_STORAGE_TAPE)
        return;
    if (memory->storage == LEAP_STORAGE_FILE) {
        declare_file_variable(e, memory, type);
    } else if (memory->storage == LEAP_STORAGE_HOSTED) {
        leap_writer_line(&e->w, "%s *%s;", type, leap_c_name(e, memory));
    } else if (memory->storage == LEAP_STORAGE_OUTPUT && memory->variable > 0) {
        leap_writer_line(&e->w, "double *const %s = result + context->offsets[%d];",
                         leap_c_name(e, memory), memory->variable - 1);
    } else if (!is_local(memory)) {
        leap_writer_line(&e->w, "double *const %s = %s;", leap_c_name(e, memory),
                         memory->storage == LEAP_STORAGE_OUTPUT ? "result" : "(double *)position");
    } else if (memory->n_args > 0) {
        declare_local_array(e, memory, type);
    } else {
        const leap_node *start = memory->fill ? memory->fill : leap_ir_zero(e->ir, memory->type);
        LEAP_EACH_COPY (copy, e, memory->varies)
            leap_writer_line(&e->w, "%s %s = %s;", leap_c_type(e, memory->type, lanes),
                             leap_c_variable(e, memory, copy), leap_c_operand(e, start, 0, lanes));
    }
}
