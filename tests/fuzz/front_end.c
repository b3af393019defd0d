/* libFuzzer's entry to the lexer, parser and type checker. It writes to its working folder. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lang/lang.h"

/* A program may include only what is in the working folder. */
static bool includes_a_path(const char *text)
{
    for (const char *at = text; (at = strstr(at, "#include"));) {
        at += strlen("#include");
        at += strspn(at, " \t\r\n");
        if (at[strcspn(at, "/\r\n")] == '/')
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    char *text = strndup((const char *)bytes, n_bytes);
    bool is_skipped = !text || includes_a_path(text);
    free(text);
    if (is_skipped)
        return 0;
    FILE *stream = fopen("program.stan", "wb");
    if (!stream || fwrite(bytes, 1, n_bytes, stream) != n_bytes || fclose(stream) != 0)
        abort();
    leap_arena *arena = leap_arena_create();
    leap_ast *ast = NULL;
    leap_error err;
    leap_status status = leap_lang_load(arena, "program.stan", NULL, &ast, &err);
    /* Whatever is wrong with a program, the message names a file. */
    if (status != LEAP_OK && (status != LEAP_BAD_INPUT || !strstr(err.message, ".stan")))
        abort();
    leap_arena_destroy(arena);
    return 0;
}
