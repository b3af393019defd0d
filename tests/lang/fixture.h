/* Loads programs from text, through a file in the test's working folder. */
#ifndef LEAP_TESTS_LANG_FIXTURE_H
#define LEAP_TESTS_LANG_FIXTURE_H

#include "lang/lang.h"
#include "tests/support/check.h"

#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, actual, expected)

static inline void check_text(const char *file, int line, const char *actual, const char *expected)
{
    if (strcmp(actual, expected) == 0)
        return;
    fprintf(stderr, "got:\n%s\nexpected:\n%s\n", actual, expected);
    check_fail(file, line, "the texts are equal");
}

static inline void write_file(const char *path, const char *text)
{
    FILE *stream = fopen(path, "wb");
    CHECK(stream && fputs(text, stream) >= 0 && fclose(stream) == 0);
}

static inline leap_ast *accepted_file(leap_arena *arena, const char *path)
{
    leap_ast *ast = NULL;
    leap_error err;
    if (leap_lang_load(arena, path, NULL, &ast, &err) != LEAP_OK)
        check_fail(__FILE__, __LINE__, err.message);
    return ast;
}

/* Returns the message. */
static inline const char *refused_file(leap_arena *arena, const char *path)
{
    leap_ast *ast = NULL;
    leap_error *err = LEAP_NEW(arena, leap_error, 1);
    CHECK(leap_lang_load(arena, path, NULL, &ast, err) == LEAP_BAD_INPUT && !ast);
    return err->message;
}

static inline leap_ast *accepted(leap_arena *arena, const char *text)
{
    write_file(PROGRAM, text);
    return accepted_file(arena, PROGRAM);
}

static inline const char *refused(leap_arena *arena, const char *text)
{
    write_file(PROGRAM, text);
    return refused_file(arena, PROGRAM);
}

/* Calls tests(arena) where the arena can be allocated from. */
static inline int run_tests(void (*tests)(void *arena))
{
    leap_arena *arena = leap_arena_create();
    leap_error err;
    CHECK(arena && leap_arena_run(arena, tests, arena, &err) == LEAP_OK);
    leap_arena_destroy(arena);
    return 0;
}

#endif
