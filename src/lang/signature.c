#include "lang/signature.h"

#include <assert.h>
#include <string.h>

#include "lang/types.h"

/* As in Stan, functions that work on any array stop at this many dimensions. */
enum { HIGHEST_RANK = 8 };

typedef struct {
    leap_arena *arena;
    const char *at;
    leap_type_kind kind; /* T */
    int rank;            /* # */
} reader;

static leap_type_kind kind_of(char letter)
{
    static const char letters[] = "irvwmzVWM"; /* in the order of leap_type_kind */
    assert(letter && strchr(letters, letter));
    return (leap_type_kind)(LEAP_TYPE_INT + (strchr(letters, letter) - letters));
}

static const char *class_of(char letter)
{
    switch (letter) {
    case 'S': /* scalars */
        return "i|r";
    case 'I': /* the manual's "ints" */
        return "i|i1";
    case 'R': /* "reals" */
        return "r|v|w|r1";
    case 'N': /* numbers: either */
        return "I|R";
    case 'A': /* "vectors" */
        return "v|w|v1|w1";
    default:
        return NULL;
    }
}

static bool accept(reader *r, const char *text)
{
    r->at += strspn(r->at, " ");
    bool is_there = strncmp(r->at, text, strlen(text)) == 0;
    r->at += is_there ? strlen(text) : 0;
    return is_there;
}

static leap_type read_type(reader *r)
{
    leap_type type = {.kind = LEAP_TYPE_TUPLE};
    if (accept(r, "(")) {
        leap_type *members = NULL;
        while (!accept(r, ")")) {
            accept(r, ",");
            LEAP_APPEND(r->arena, members, type.n_members, read_type(r));
        }
        type.members = members;
        return type;
    }
    if (accept(r, "T"))
        type.kind = r->kind;
    else
        type.kind = accept(r, "Z") ? leap_type_kind_complex(r->kind) : kind_of(*r->at++);
    if (accept(r, "#"))
        type.array_rank = r->rank;
    if (*r->at >= '1' && *r->at <= '9')
        type.array_rank += *r->at++ - '0';
    return type;
}

static void read_alternatives(reader *r, leap_parameter *parameter)
{
    do {
        reader members = {.arena = r->arena, .at = class_of(*r->at)};
        if (members.at) {
            r->at++;
            read_alternatives(&members, parameter);
        } else {
            LEAP_APPEND(r->arena, parameter->types, parameter->n_types, read_type(r));
        }
    } while (accept(r, "|"));
}

static leap_signature read_signature(reader *r)
{
    leap_signature signature = {0};
    while (!accept(r, ">")) {
        leap_parameter parameter = {.is_data = accept(r, "!")};
        if (accept(r, "{")) {
            leap_signature *callback = LEAP_NEW(r->arena, leap_signature, 1);
            *callback = read_signature(r);
            parameter.callback = callback;
            accept(r, "}");
        } else if (!accept(r, "&")) {
            read_alternatives(r, &parameter);
        }
        LEAP_APPEND(r->arena, signature.parameters, signature.n_parameters, parameter);
        signature.is_variadic = accept(r, "...");
    }
    signature.result = read_type(r);
    return signature;
}

void leap_signatures_read(leap_arena *arena, const char *text, leap_overloads *overloads)
{
    /* The lowest ranks come first, as those are the types that a message should name. */
    for (int rank = 0; rank <= HIGHEST_RANK; rank++) {
        reader r = {.arena = arena, .at = text, .rank = rank};
        do {
            const char *kinds = "r:";
            if (accept(&r, "T=")) {
                kinds = r.at;
                r.at = strchr(kinds, ':') + 1;
            }
            const char *start = r.at, *end = strchrnul(start, ';');
            bool is_new = rank == 0 || memchr(start, '#', (size_t)(end - start));
            for (; is_new && *kinds != ':'; kinds++) {
                r.at = start;
                r.kind = kind_of(*kinds);
                LEAP_APPEND(arena, overloads->signatures, overloads->n_signatures,
                            read_signature(&r));
                assert(r.at == end);
            }
            r.at = end;
        } while (accept(&r, ";"));
    }
}

leap_signature leap_signature_of(leap_arena *arena, const leap_function *function)
{
    leap_parameter *parameters = LEAP_NEW(arena, leap_parameter, (size_t)function->n_arguments);
    for (int i = 0; i < function->n_arguments; i++)
        parameters[i] = (leap_parameter){.n_types = 1,
                                         .types = &function->arguments[i].type,
                                         .is_data = function->arguments[i].is_data};
    return (leap_signature){.n_parameters = function->n_arguments,
                            .parameters = parameters,
                            .result = function->result,
                            .function = function};
}
