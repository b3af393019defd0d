/* Checks and their messages, and the statements print, reject and fatal_error. runtime/message.h
 * describes the formats. */
#include "compiler/lower/lower_impl.h"

void leap_format_append(leap_lowering *l, leap_format *text, const char *format, leap_node *value)
{
    text->format = LEAP_FORMAT(l, "%s%s", text->format ? text->format : "", format);
    if (!value)
        return;
    if (text->n_values + 1 >= LEAP_MAX_MESSAGE_VALUES)
        LEAP_REFUSE(l, "a message can show at most %d values", LEAP_MAX_MESSAGE_VALUES - 1);
    LEAP_APPEND(l->ir->arena, text->values, text->n_values, value);
}

void leap_add_check(leap_lowering *l, leap_node *condition, leap_failure_kind kind,
                    leap_format message)
{
    if (leap_ir_is_constant(condition, 1))
        return;
    leap_node *args[LEAP_MAX_MESSAGE_VALUES + 1] = {condition};
    int n_args = 1;
    for (int i = 0; i < message.n_values; i++)
        args[n_args++] = message.values[i];
    if (l->loop_label.format)
        args[n_args++] = l->loop_label.values[0];
    leap_node *check = leap_ir_add(&l->b, LEAP_OP_CHECK, LEAP_IR_VOID, n_args, args);
    check->kind = kind;
    check->place = l->loop_label.format;
    check->name = l->library_call && *l->library_call
                      ? LEAP_FORMAT(l, "%s: %s", l->library_call, message.format)
                      : message.format;
}

void leap_guard(leap_lowering *l, leap_node *condition, const char *format, leap_node *first,
                leap_node *second)
{
    leap_node *values[] = {first, second};
    leap_add_check(l, condition, LEAP_FAILURE_GUARD, (leap_format){format, second ? 2 : 1, values});
}

void leap_require_equal(leap_lowering *l, leap_node *first, leap_node *second, const char *format)
{
    leap_guard(l, leap_ir_binary(&l->b, LEAP_OP_EQUAL, first, second), format, first, second);
}

leap_node *leap_checked_size(leap_lowering *l, const leap_value *size, const char *name)
{
    leap_node *n =
        leap_value_scalar(l, leap_value_promote(l, size, leap_plain_type(LEAP_TYPE_INT)));
    leap_guard(l, leap_ir_binary(&l->b, LEAP_OP_LESS_EQUAL, leap_ir_int(l->ir, 0), n),
               LEAP_FORMAT(l, "a size of %s is %%v, but must be at least 0", name), n, NULL);
    return n;
}

/* What a failure's message needs: the number of scalars and sizes that it must show, and the number
 * of containers, whose elements share whatever room is left. */
typedef struct {
    int n_values, n_containers;
} message_size;

static void measure(const leap_value *value, message_size *size)
{
    for (int i = 0; i < leap_count_leaves(value->type); i++) {
        const leap_value *leaf = leap_value_leaf(value, i);
        int n_own = leaf->rank > 0 ? leaf->rank : 1;
        size->n_values += leaf->type.kind == LEAP_TYPE_STRING ? leaf->text.n_values : n_own;
        size->n_containers += leaf->rank > 0;
    }
}

/* Appends a container's sizes and its first elements. A failure can carry only a fixed number of
 * values, so at most `room` elements are shown. */
static void append_container(leap_lowering *l, leap_format *text, const leap_value *value, int room)
{
    leap_builder *b = &l->b;
    leap_node *count = leap_multiply_all(l, value->rank, value->dims);
    if (count->op == LEAP_OP_CONSTANT && count->integer < room)
        room = (int)count->integer + (count->integer == 0);
    leap_format_append(l, text, LEAP_FORMAT(l, "%%[%d,%d]", value->rank, room), NULL);
    for (int d = 0; d < value->rank; d++)
        leap_format_append(l, text, "", value->dims[d]);
    leap_type list = {.kind = LEAP_TYPE_REAL, .array_rank = value->rank};
    const leap_value *by_rows = leap_value_retype(l, value, list);
    list.array_rank = 1;
    const leap_value *elements = leap_value_flatten(l, by_rows, list);
    leap_node *limit = leap_ir_int(l->ir, room);
    const leap_value *shown = leap_value_allocate(l, list, &limit, "shown", false);
    leap_node *i = leap_ir_open(b, LEAP_OP_FOR, limit);
    leap_ir_open(b, LEAP_OP_IF, leap_ir_binary(b, LEAP_OP_LESS, i, count));
    leap_value_store(l, shown, &i, leap_value_element(l, elements, &i));
    leap_ir_close(b, i);
    for (int k = 0; k < room; k++)
        leap_format_append(l, text, "",
                           leap_value_element(l, shown, (leap_node *[]){leap_ir_int(l->ir, k)}));
}

/* An array of tuples is shown as a tuple of arrays. */
static void append_value(leap_lowering *l, leap_format *text, const leap_value *value, int room)
{
    if (value->type.kind == LEAP_TYPE_STRING) {
        leap_format_append(l, text, value->text.format, NULL);
        for (int i = 0; i < value->text.n_values; i++)
            leap_format_append(l, text, "", value->text.values[i]);
    } else if (leap_is_tuple(value)) {
        for (int i = 0; i < value->type.n_members; i++) {
            leap_format_append(l, text, i == 0 ? "(" : ",", NULL);
            append_value(l, text, leap_value_force(l, leap_value_member(l, value, i)), room);
        }
        leap_format_append(l, text, ")", NULL);
    } else if (value->rank == 0) {
        leap_format_append(l, text, "%v", leap_value_scalar(l, value));
    } else {
        append_container(l, text, value, room);
    }
}

/* Adds a PRINT. The prefix of its format tells the runtime where the text goes. */
static void print_text(leap_lowering *l, const char *prefix, leap_format text)
{
    text.format = LEAP_FORMAT(l, "%s%s", prefix, text.format);
    leap_ir_add(&l->b, LEAP_OP_PRINT, LEAP_IR_VOID, text.n_values, text.values)->name = text.format;
}

/* Prints a container piece by piece in a loop, so that it can have any size. */
static void print_value(leap_lowering *l, const char *prefix, const leap_value *value)
{
    if (value->rank == 0 && leap_is_tuple(value)) {
        for (int i = 0; i < value->type.n_members; i++) {
            print_text(l, prefix, (leap_format){.format = i == 0 ? "(" : ","});
            print_value(l, prefix, leap_value_force(l, leap_value_member(l, value, i)));
        }
        print_text(l, prefix, (leap_format){.format = ")"});
        return;
    }
    if (value->rank == 0) {
        leap_format text = {0};
        append_value(l, &text, value, 0);
        print_text(l, prefix, text);
        return;
    }
    print_text(l, prefix, (leap_format){.format = "["});
    leap_node *loop = leap_ir_open(&l->b, LEAP_OP_FOR, value->dims[0]);
    leap_node *branch = leap_ir_open(
        &l->b, LEAP_OP_IF, leap_ir_binary(&l->b, LEAP_OP_LESS, leap_ir_int(l->ir, 0), loop));
    print_text(l, prefix, (leap_format){.format = ","});
    leap_ir_close(&l->b, branch);
    print_value(l, prefix, leap_value_force(l, leap_value_at(l, value, 1, &loop)));
    leap_ir_close(&l->b, loop);
    print_text(l, prefix, (leap_format){.format = "]"});
}

/* A print statement that has a name was added by the compiler. Its line is stored under that name
 * and not shown: see compiler/provenance/reductions.h. */
void leap_lower_print(leap_lowering *l, const leap_stmt *stmt)
{
    const char *prefix = stmt->name ? "%=" : "";
    if (stmt->name)
        print_text(l, prefix, (leap_format){.format = stmt->name});
    for (int i = 0; i < stmt->n_args; i++)
        print_value(l, prefix, leap_lower_expr(l, stmt->args[i]));
    print_text(l, prefix, (leap_format){.format = "\n"});
}

void leap_lower_failure(leap_lowering *l, const leap_stmt *stmt)
{
    const leap_value **values = LEAP_NEW(l->ir->arena, const leap_value *, (size_t)stmt->n_args);
    message_size size = {0};
    for (int i = 0; i < stmt->n_args; i++) {
        values[i] = leap_lower_expr(l, stmt->args[i]);
        measure(values[i], &size);
    }
    int spare = LEAP_MAX_MESSAGE_VALUES - 1 - size.n_values;
    int room = spare > 0 && size.n_containers > 0 ? spare / size.n_containers : 0;
    leap_format message = {.format = ""};
    for (int i = 0; i < stmt->n_args; i++)
        append_value(l, &message, values[i], room);
    /* The library calls fatal_error only for wrong sizes. Later accesses rely on those sizes, so
     * the check is a guard. */
    leap_failure_kind fatal = l->library_call ? LEAP_FAILURE_GUARD : LEAP_FAILURE_FATAL;
    leap_add_check(l, leap_ir_bool(l->ir, false),
                   stmt->kind == LEAP_STMT_REJECT ? LEAP_FAILURE_REJECT : fatal, message);
}
