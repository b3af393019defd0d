/* print, reject and fatal_error. runtime/message.h describes their formats. */
#include "compiler/lower/lower.h"

/* The values that a failure's message must have, and the containers that share any others. */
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

/* A failure carries a fixed number of values, so it shows at most room elements. */
static void append_container(leap_lowering *l, leap_format *text, const leap_value *value, int room)
{
    leap_builder *b = &l->b;
    leap_node *count = leap_product(l, value->rank, value->dims);
    if (count->op == LEAP_OP_CONSTANT && count->integer < room)
        room = (int)count->integer + (count->integer == 0);
    leap_text_append(l, text, LEAP_FORMAT(l, "%%[%d,%d]", value->rank, room), NULL);
    for (int d = 0; d < value->rank; d++)
        leap_text_append(l, text, "", value->dims[d]);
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
        leap_text_append(l, text, "",
                         leap_value_element(l, shown, (leap_node *[]){leap_ir_int(l->ir, k)}));
}

/* An array of tuples is shown as a tuple of arrays. */
static void append_value(leap_lowering *l, leap_format *text, const leap_value *value, int room)
{
    if (value->type.kind == LEAP_TYPE_STRING) {
        leap_text_append(l, text, value->text.format, NULL);
        for (int i = 0; i < value->text.n_values; i++)
            leap_text_append(l, text, "", value->text.values[i]);
    } else if (leap_is_tuple(value)) {
        for (int i = 0; i < value->type.n_members; i++) {
            leap_text_append(l, text, i == 0 ? "(" : ",", NULL);
            append_value(l, text, leap_value_settle(l, leap_value_member(l, value, i)), room);
        }
        leap_text_append(l, text, ")", NULL);
    } else if (value->rank == 0) {
        leap_text_append(l, text, "%v", leap_value_scalar(l, value));
    } else {
        append_container(l, text, value, room);
    }
}

/* Each format starts with the prefix, which says where the text goes. */
static void print_text(leap_lowering *l, const char *prefix, leap_format text)
{
    text.format = LEAP_FORMAT(l, "%s%s", prefix, text.format);
    leap_ir_add(&l->b, LEAP_OP_PRINT, LEAP_IR_VOID, text.n_values, text.values)->name = text.format;
}

static void print_value(leap_lowering *l, const char *prefix, const leap_value *value)
{
    if (value->rank == 0 && leap_is_tuple(value)) {
        for (int i = 0; i < value->type.n_members; i++) {
            print_text(l, prefix, (leap_format){.format = i == 0 ? "(" : ","});
            print_value(l, prefix, leap_value_settle(l, leap_value_member(l, value, i)));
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
    print_value(l, prefix, leap_value_settle(l, leap_value_at(l, value, 1, &loop)));
    leap_ir_close(&l->b, loop);
    print_text(l, prefix, (leap_format){.format = "]"});
}

/* One with a name stores a line that starts with it: see compiler/provenance/reductions.h. */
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
    /* The library ends a run only over sizes, which the code after it relies on. */
    leap_failure_kind fatal = l->library_call ? LEAP_FAILURE_GUARD : LEAP_FAILURE_FATAL;
    leap_add_check(l, leap_ir_bool(l->ir, false),
                   stmt->kind == LEAP_STMT_REJECT ? LEAP_FAILURE_REJECT : fatal, message);
}
