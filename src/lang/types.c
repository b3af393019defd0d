#include "lang/types.h"

#include <stdio.h>
#include <string.h>

#include "lang/lang.h"

enum { LONGEST_TYPE_NAME = 300 };

static const struct {
    const char *name;
    int rank;
    leap_type_kind scalar;
    leap_type_kind promoted; /* the next wider kind, or void */
} kinds[] = {
    [LEAP_TYPE_VOID] = {"void", 0, LEAP_TYPE_VOID, LEAP_TYPE_VOID},
    [LEAP_TYPE_INT] = {"int", 0, LEAP_TYPE_INT, LEAP_TYPE_REAL},
    [LEAP_TYPE_REAL] = {"real", 0, LEAP_TYPE_REAL, LEAP_TYPE_COMPLEX},
    [LEAP_TYPE_VECTOR] = {"vector", 1, LEAP_TYPE_REAL, LEAP_TYPE_COMPLEX_VECTOR},
    [LEAP_TYPE_ROW_VECTOR] = {"row_vector", 1, LEAP_TYPE_REAL, LEAP_TYPE_COMPLEX_ROW_VECTOR},
    [LEAP_TYPE_MATRIX] = {"matrix", 2, LEAP_TYPE_REAL, LEAP_TYPE_COMPLEX_MATRIX},
    [LEAP_TYPE_COMPLEX] = {"complex", 0, LEAP_TYPE_COMPLEX, LEAP_TYPE_VOID},
    [LEAP_TYPE_COMPLEX_VECTOR] = {"complex_vector", 1, LEAP_TYPE_COMPLEX, LEAP_TYPE_VOID},
    [LEAP_TYPE_COMPLEX_ROW_VECTOR] = {"complex_row_vector", 1, LEAP_TYPE_COMPLEX, LEAP_TYPE_VOID},
    [LEAP_TYPE_COMPLEX_MATRIX] = {"complex_matrix", 2, LEAP_TYPE_COMPLEX, LEAP_TYPE_VOID},
    [LEAP_TYPE_TUPLE] = {"tuple", 0, LEAP_TYPE_TUPLE, LEAP_TYPE_VOID},
    [LEAP_TYPE_FUNCTION] = {"function", 0, LEAP_TYPE_FUNCTION, LEAP_TYPE_VOID},
    [LEAP_TYPE_STRING] = {"string", 0, LEAP_TYPE_STRING, LEAP_TYPE_VOID},
    [LEAP_TYPE_ANY] = {"any", 0, LEAP_TYPE_ANY, LEAP_TYPE_VOID},
};

const char *leap_type_kind_name(leap_type_kind kind)
{
    return kinds[kind].name;
}

int leap_type_kind_rank(leap_type_kind kind)
{
    return kinds[kind].rank;
}

leap_type_kind leap_type_kind_scalar(leap_type_kind kind)
{
    return kinds[kind].scalar;
}

leap_type_kind leap_type_kind_complex(leap_type_kind kind)
{
    return kinds[kind].scalar == LEAP_TYPE_REAL ? kinds[kind].promoted : kind;
}

int leap_type_rank(leap_type type)
{
    return type.array_rank + kinds[type.kind].rank;
}

bool leap_type_is(leap_type type, leap_type_kind kind)
{
    return type.kind == kind && type.array_rank == 0;
}

bool leap_type_equal(leap_type a, leap_type b)
{
    return leap_type_promotion_cost(a, b) == 0;
}

bool leap_type_holds(leap_type type, leap_type_kind scalar)
{
    for (int i = 0; i < type.n_members; i++)
        if (leap_type_holds(type.members[i], scalar))
            return true;
    return kinds[type.kind].scalar == scalar;
}

bool leap_type_is_discrete(leap_type type)
{
    return !leap_type_holds(type, LEAP_TYPE_REAL) && !leap_type_holds(type, LEAP_TYPE_COMPLEX);
}

int leap_count_leaves(leap_type type)
{
    int count = type.kind != LEAP_TYPE_TUPLE;
    for (int i = 0; i < type.n_members; i++)
        count += leap_count_leaves(type.members[i]);
    return count;
}

leap_type leap_leaf_type(leap_type type, int leaf)
{
    while (type.kind == LEAP_TYPE_TUPLE) {
        const leap_type *member = type.members;
        while (leaf >= leap_count_leaves(*member))
            leaf -= leap_count_leaves(*member++);
        int outer_rank = type.array_rank;
        type = *member;
        type.array_rank += outer_rank;
    }
    return type;
}

int leap_type_promotion_cost(leap_type from, leap_type to)
{
    if (from.array_rank != to.array_rank || from.n_members != to.n_members)
        return -1;
    int cost = 0;
    for (leap_type_kind kind = from.kind; kind != to.kind; cost++) {
        kind = kinds[kind].promoted;
        if (kind == LEAP_TYPE_VOID)
            return -1;
    }
    for (int i = 0; i < from.n_members; i++) {
        int member_cost = leap_type_promotion_cost(from.members[i], to.members[i]);
        if (member_cost < 0)
            return -1;
        cost += member_cost;
    }
    return cost;
}

leap_type leap_type_common(leap_arena *arena, leap_type a, leap_type b)
{
    if (leap_type_promotion_cost(b, a) >= 0)
        return a;
    if (leap_type_promotion_cost(a, b) >= 0)
        return b;
    if (a.n_members == 0 || a.n_members != b.n_members || a.array_rank != b.array_rank)
        return (leap_type){0};
    leap_type *members = LEAP_NEW(arena, leap_type, (size_t)a.n_members);
    for (int i = 0; i < a.n_members; i++) {
        members[i] = leap_type_common(arena, a.members[i], b.members[i]);
        if (members[i].kind == LEAP_TYPE_VOID)
            return members[i];
    }
    a.members = members;
    return a;
}

/* name has room for LONGEST_TYPE_NAME characters, and what does not fit is dropped. */
static void append(char *name, const char *text)
{
    strncat(name, text, LONGEST_TYPE_NAME - strlen(name));
}

static void append_type(char *name, leap_type type)
{
    for (int i = 0; i < type.array_rank; i++)
        append(name, i == 0 ? "array[" : ",");
    append(name, type.array_rank ? "] " : "");
    append(name, kinds[type.kind].name);
    for (int i = 0; i < type.n_members && strlen(name) < LONGEST_TYPE_NAME; i++) {
        append(name, i == 0 ? "(" : ", ");
        append_type(name, type.members[i]);
    }
    append(name, type.n_members == 1 ? "," : "");
    append(name, type.n_members ? ")" : "");
}

const char *leap_type_name(leap_arena *arena, leap_type type)
{
    char name[LONGEST_TYPE_NAME + 1] = "";
    append_type(name, type);
    return leap_arena_format(arena, "%s%s", name, strlen(name) == LONGEST_TYPE_NAME ? "..." : "");
}

const char *leap_operator_symbol(leap_operator op)
{
    static const char *const symbols[] = {
        [LEAP_OPERATOR_NONE] = "",
        [LEAP_OPERATOR_OR] = "||",
        [LEAP_OPERATOR_AND] = "&&",
        [LEAP_OPERATOR_EQUAL] = "==",
        [LEAP_OPERATOR_NOT_EQUAL] = "!=",
        [LEAP_OPERATOR_LESS] = "<",
        [LEAP_OPERATOR_LESS_EQUAL] = "<=",
        [LEAP_OPERATOR_GREATER] = ">",
        [LEAP_OPERATOR_GREATER_EQUAL] = ">=",
        [LEAP_OPERATOR_ADD] = "+",
        [LEAP_OPERATOR_SUBTRACT] = "-",
        [LEAP_OPERATOR_MULTIPLY] = "*",
        [LEAP_OPERATOR_DIVIDE] = "/",
        [LEAP_OPERATOR_INT_DIVIDE] = "%/%",
        [LEAP_OPERATOR_MODULO] = "%",
        [LEAP_OPERATOR_LEFT_DIVIDE] = "\\",
        [LEAP_OPERATOR_ELEMENT_MULTIPLY] = ".*",
        [LEAP_OPERATOR_ELEMENT_DIVIDE] = "./",
        [LEAP_OPERATOR_POWER] = "^",
        [LEAP_OPERATOR_ELEMENT_POWER] = ".^",
        [LEAP_OPERATOR_NOT] = "!",
        [LEAP_OPERATOR_NEGATE] = "-",
        [LEAP_OPERATOR_PLUS] = "+",
        [LEAP_OPERATOR_TRANSPOSE] = "'",
    };
    return symbols[op];
}

const char *leap_block_name(leap_block_kind block)
{
    static const char *const names[] = {"data",       "transformed data",
                                        "parameters", "transformed parameters",
                                        "model",      "generated quantities"};
    return names[block];
}
