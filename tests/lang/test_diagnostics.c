/* Each case of diagnostics.txt gives exactly its message, with the caret in its place. */
#include "tests/lang/fixture.h"

/* The next line that is neither empty nor a heading, or NULL. */
static char *next_line(leap_arena *arena, FILE *stream)
{
    char line[LEAP_ERROR_BYTES];
    while (fgets(line, sizeof line, stream))
        if (line[0] != '\n' && strncmp(line, "--", 2) != 0)
            return leap_arena_format(arena, "%.*s", (int)strcspn(line, "\n"), line);
    return NULL;
}

static void tests(void *arena)
{
    FILE *stream = fopen(SUITE_FOLDER "/diagnostics.txt", "r");
    CHECK(stream);
    int n_cases = 0;
    for (const char *marked; (marked = next_line(arena, stream)); n_cases++) {
        const char *message = next_line(arena, stream);
        int n_before = (int)strcspn(marked, "@");
        CHECK(message && marked[n_before]);
        const char *program =
            leap_arena_format(arena, "%.*s%s", n_before, marked, marked + n_before + 1);
        CHECK_TEXT(refused(arena, program),
                   leap_arena_format(arena, PROGRAM ":1:%d: %s\n  %s\n  %*s^", n_before + 1,
                                     message, program, n_before, ""));
    }
    CHECK(fclose(stream) == 0 && n_cases > 100);
}

int main(void)
{
    return run_tests(tests);
}
