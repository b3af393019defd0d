/* Prints the type checker's built-in signatures, one JSON list on each line: the name, the result,
 * and for each parameter its alternative types, or the signature of the function that it is. */
#include <stdio.h>
#include <string.h>

#include "lang/builtins.h"
#include "lang/lang.h"
#include "lang/signature.h"

static void print_signature(leap_arena *arena, const char *name, const leap_signature *signature)
{
    printf("[\"%s\", \"%s\"", name, leap_type_name(arena, signature->result));
    for (int i = 0; i < signature->n_parameters; i++) {
        const leap_parameter *parameter = &signature->parameters[i];
        if (parameter->callback) {
            fputs(", {\"function\": ", stdout);
            print_signature(arena, "", parameter->callback);
            fputs("}", stdout);
            continue;
        }
        fputs(", [", stdout);
        for (int k = 0; k < parameter->n_types; k++)
            printf("%s\"%s%s\"", k ? ", " : "", parameter->is_data ? "data " : "",
                   leap_type_name(arena, parameter->types[k]));
        fputs("]", stdout);
    }
    fputs("]", stdout);
}

static const char *next_word(const char *words)
{
    const char *space = strchr(words, ' ');
    return space ? space + 1 : NULL;
}

static void print_families(void *arena)
{
    for (const leap_builtin_family *family = leap_builtin_families(); family->stems; family++) {
        leap_overloads overloads = {0};
        leap_signatures_read(arena, family->signatures, &overloads);
        for (const char *stem = family->stems; stem; stem = next_word(stem)) {
            for (const char *suffix = family->suffixes; suffix; suffix = next_word(suffix)) {
                const char *name = leap_arena_format(arena, "%.*s%.*s", (int)strcspn(stem, " "),
                                                     stem, (int)strcspn(suffix, " "), suffix);
                for (int i = 0; i < overloads.n_signatures; i++) {
                    print_signature(arena, name, &overloads.signatures[i]);
                    fputs("\n", stdout);
                }
            }
        }
    }
}

int main(void)
{
    leap_error err;
    leap_arena *arena = leap_arena_create();
    leap_status st = arena ? leap_arena_run(arena, print_families, arena, &err) : LEAP_FAILED;
    leap_arena_destroy(arena);
    return st != LEAP_OK;
}
