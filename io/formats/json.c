#include "io/formats/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/text/json_parse.h"

/* Builds one variable. Its first elements fix the shape, and the others must keep to it. A tuple
 * has a builder for each member, whose leading axes are those of the arrays around the tuple. */
typedef struct builder builder;
struct builder {
    leap_variable *variable;
    int depth; /* in the file, of the variable's own value, less its leading axes */
    bool has_rank;
    bool has_dim[LEAP_MAX_RANK];
    int64_t index[LEAP_MAX_RANK]; /* of the element being read */
    builder *tuple, *first_member, *next_member;
    int64_t n_tuples; /* that this has begun */
    int64_t n_values; /* that its tuple has given it */
};

typedef struct {
    const char *path;
    const leap_data_options *options;
    leap_variables *variables;
    builder top;
    builder *current;
} reader;

/* Says what is wrong with the element being read, which lies within level lists. */
static leap_status reject(builder *b, int level, const char *what, leap_error *err)
{
    return leap_variable_reject(b->variable, err, "%s%s %s", b->variable->name,
                                leap_shape_subscript(level, b->index).text, what);
}

static void next_element(builder *b, int level)
{
    if (level > 0)
        b->index[level - 1]++;
}

static void fix_rank(builder *b, int rank)
{
    if (!b->has_rank)
        b->variable->shape.rank = rank;
    b->has_rank = true;
}

static leap_status add_number(builder *b, int level, double number, leap_error *err)
{
    fix_rank(b, level);
    if (b->n_tuples > 0)
        return reject(b, level, "is a number, but the elements before it are tuples", err);
    if (level != b->variable->shape.rank)
        return reject(b, level, "is a number, but the elements before it are lists", err);
    next_element(b, level);
    return leap_series_append(&b->variable->series, number, err);
}

static leap_status open_list(builder *b, int level, leap_error *err)
{
    if (b->has_rank && level == b->variable->shape.rank)
        return reject(b, level, "is a list, unlike the elements before it", err);
    if (level == LEAP_MAX_RANK) {
        return leap_variable_reject(b->variable, err, "%s has more than %d dimensions",
                                    b->variable->name, LEAP_MAX_RANK);
    }
    b->index[level] = 0;
    return LEAP_OK;
}

static leap_status close_list(builder *b, int level, leap_error *err)
{
    static const int64_t origin[LEAP_MAX_RANK];
    leap_variable *variable = b->variable;
    fix_rank(b, level + 1);
    if (!b->has_dim[level])
        variable->shape.dims[level] = b->index[level];
    b->has_dim[level] = true;
    if (b->index[level] != variable->shape.dims[level]) {
        return leap_variable_reject(
            variable, err, "%s is ragged: %s%s has size %" PRId64 ", but %s%s has size %" PRId64,
            variable->name, variable->name, leap_shape_subscript(level, b->index).text,
            b->index[level], variable->name, leap_shape_subscript(level, origin).text,
            variable->shape.dims[level]);
    }
    next_element(b, level);
    return LEAP_OK;
}

static leap_status reject_string(builder *b, int level, const char *text, leap_error *err)
{
    if (strcmp(text, "NA") == 0)
        return reject(b, level, "is \"NA\", and Stan has no missing values", err);
    leap_error what;
    leap_error_set(&what, "is the text %s, not a number", leap_text_excerpt(text).text);
    return reject(b, level, what.message, err);
}

static const char *const IS_OBJECT = "is an object, not a number or a list";

static leap_status open_tuple(builder *b, int level, leap_error *err)
{
    fix_rank(b, level);
    if (level != b->variable->shape.rank || b->variable->series.count > 0)
        return reject(b, level, "is an object, unlike the elements before it", err);
    b->n_tuples++;
    return LEAP_OK;
}

static leap_status close_tuple(builder *b, int level, leap_error *err)
{
    for (const builder *member = b->first_member; member; member = member->next_member) {
        if (member->n_values != b->n_tuples)
            return reject(b, level, "lacks a member that the tuples before it have", err);
    }
    next_element(b, level);
    return LEAP_OK;
}

static builder *add_member(reader *r, builder *tuple, const char *key)
{
    char *name = NULL;
    if (asprintf(&name, "%s.%s", tuple->variable->name, key) < 0)
        return NULL;
    leap_variable *variable = leap_variables_add(r->variables, name, r->path);
    free(name);
    builder *member = variable ? malloc(sizeof *member) : NULL;
    if (member) {
        *member = (builder){.variable = variable,
                            .depth = tuple->depth + 1,
                            .tuple = tuple,
                            .next_member = tuple->first_member};
        tuple->first_member = member;
    }
    return member;
}

static leap_status enter_member(reader *r, const char *key, leap_error *err)
{
    builder *tuple = r->current, *member = tuple->first_member;
    const int level = tuple->variable->shape.rank;
    const size_t n_digits = strspn(key, "0123456789"), prefix = strlen(tuple->variable->name) + 1;
    if (n_digits == 0 || n_digits > 3 || key[n_digits])
        return reject(tuple, level, IS_OBJECT, err);
    while (member && strcmp(member->variable->name + prefix, key) != 0)
        member = member->next_member;
    if (!member && tuple->n_tuples > 1)
        return reject(tuple, level, "has a member that the tuples before it lack", err);
    member = member ? member : add_member(r, tuple, key);
    if (!member)
        return LEAP_OUT_OF_MEMORY(err);
    if (++member->n_values > tuple->n_tuples)
        return reject(tuple, level, "has a member twice", err);
    memcpy(member->index, tuple->index, (size_t)level * sizeof *member->index);
    r->current = member;
    return LEAP_OK;
}

static leap_status take_token(reader *r, const leap_json_token *token, leap_error *err)
{
    builder *b = r->current;
    const int level = token->depth - b->depth;
    switch (token->kind) {
    case LEAP_JSON_NUMBER:
        return add_number(b, level, token->number, err);
    case LEAP_JSON_LIST:
        return open_list(b, level, err);
    case LEAP_JSON_LIST_END:
        return close_list(b, level, err);
    case LEAP_JSON_STRING:
        return reject_string(b, level, token->text, err);
    case LEAP_JSON_NULL:
        return reject(b, level, "is null, and Stan has no missing values", err);
    case LEAP_JSON_OBJECT:
        return open_tuple(b, level, err);
    case LEAP_JSON_OBJECT_END:
        return close_tuple(b, level, err);
    default:
        return enter_member(r, token->text, err);
    }
}

static leap_status visit_value(void *context, const leap_json_token *token, leap_error *err)
{
    reader *r = context;
    builder *b = r->current;
    const leap_status status = b->variable->problem ? LEAP_OK : take_token(r, token, err);
    const bool opens = token->kind == LEAP_JSON_LIST || token->kind == LEAP_JSON_OBJECT;
    if (b->tuple && !opens && token->depth == b->depth + b->tuple->variable->shape.rank)
        r->current = b->tuple; /* the member's value is complete */
    return status;
}

/* Completes the variable and its members, and frees their builders, whatever status is. */
static leap_status finish(builder *b, leap_status status, leap_error *err)
{
    leap_variable *variable = b->variable;
    if (!variable)
        return status;
    if (status == LEAP_OK)
        status = leap_series_flush(&variable->series, err);
    while (b->first_member) {
        builder *member = b->first_member;
        memcpy(member->variable->shape.dims, variable->shape.dims,
               (size_t)variable->shape.rank * sizeof *variable->shape.dims);
        if (status == LEAP_OK && variable->problem)
            status = leap_variable_reject(member->variable, err, "%s", variable->problem);
        status = finish(member, status, err);
        b->first_member = member->next_member;
        free(member);
    }
    if (status == LEAP_OK && b->n_tuples > 0) {
        variable->is_tuple = !variable->problem;
        status = leap_variable_reject(variable, err, "%s %s", variable->name, IS_OBJECT);
    }
    return status;
}

static leap_status visit_object(void *context, const leap_json_token *token, leap_error *err)
{
    reader *r = context;
    if (token->depth > 1 || (token->depth == 1 && token->kind != LEAP_JSON_KEY))
        return visit_value(r, token, err);
    const leap_status status = finish(&r->top, LEAP_OK, err);
    r->top = (builder){.depth = 1};
    r->current = &r->top;
    if (status != LEAP_OK || token->kind == LEAP_JSON_OBJECT || token->kind == LEAP_JSON_OBJECT_END)
        return status;
    if (token->depth == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "expected an object of variables, such as {\"N\": 2, \"y\": [0.5, 1]}");
    return leap_variables_begin(r->variables, r->options, token->text, r->path, false,
                                &r->top.variable, err);
}

bool leap_json_recognise(const leap_text *text)
{
    return leap_text_first(text) == '{';
}

leap_status leap_json_read_members(leap_text *text, const leap_data_options *options,
                                   leap_variables *variables, leap_error *err)
{
    reader r = {.path = text->path, .options = options, .variables = variables};
    leap_status status = leap_json_parse(text, visit_object, &r, err);
    if (status != LEAP_OK && r.top.variable)
        leap_error_set(err, "%s (the last variable begun is %s)", err->message,
                       r.top.variable->name);
    return finish(&r.top, status, err);
}

leap_status leap_json_read_whole(leap_text *text, const char *name, leap_variables *variables,
                                 leap_error *err)
{
    reader r = {.path = text->path, .variables = variables};
    r.top.variable = leap_variables_add(variables, name, text->path);
    r.current = &r.top;
    if (!r.top.variable)
        return LEAP_OUT_OF_MEMORY(err);
    return finish(&r.top, leap_json_parse(text, visit_value, &r, err), err);
}
