/* Files as editors save them, includes, and the limits on a program. */
#include <errno.h>
#include <sys/stat.h>

#include "tests/lang/fixture.h"

static void test_saved_forms_agree(leap_arena *arena)
{
    static const char *const forms[] = {
        "// é\nmodel {\n  print(y);\n}\n",
        "\xEF\xBB\xBF// é\r\nmodel {\r\n  print(y);\r\n}",
        "// \xE9 in Latin-1\rmodel {\r  print(y);\r}\r// no final newline",
    };
    for (size_t i = 0; i < LEAP_COUNT(forms); i++)
        CHECK_TEXT(refused(arena, forms[i]),
                   PROGRAM ":3:9: unknown variable 'y'\n    print(y);\n          ^");
    CHECK(accepted(arena, "")->blocks[LEAP_BLOCK_MODEL]->n_statements == 0);
}

static void test_unreadable_files(leap_arena *arena)
{
    static const char utf16[] = "\xFF\xFEm\0o\0";
    FILE *stream = fopen(PROGRAM, "wb");
    CHECK(stream && fwrite(utf16, sizeof utf16, 1, stream) == 1 && fclose(stream) == 0);
    CHECK_CONTAINS(refused_file(arena, PROGRAM), "UTF-16 or not text; save it as UTF-8");
    CHECK_TEXT(refused_file(arena, "absent.stan"),
               "cannot read the program absent.stan: No such file or directory");
    CHECK_TEXT(refused_file(arena, "."), "cannot read the program .: Is a directory");
}

static const char *repeat(leap_arena *arena, const char *text, int count)
{
    char *all = LEAP_NEW(arena, char, strlen(text) * (size_t)count + 1);
    for (char *end = all; count > 0; count--)
        end = stpcpy(end, text);
    return all;
}

static void test_carets(leap_arena *arena)
{
    CHECK_TEXT(refused(arena, "model {\n\t/* σ 漢 */\ty = 1;\n}"),
               PROGRAM ":2:12: unknown variable 'y'\n  \t/* σ 漢 */\ty = 1;\n  \t          \t^");
    CHECK_TEXT(refused(arena, "model { /* \xB5\x1B */ y = 1; }"),
               PROGRAM ":1:18: unknown variable 'y'\n  model { /* ?? */ y = 1; }\n"
                       "                   ^");
    CHECK_TEXT(refused(arena, "data {\n  int N // count\n  real y;\n}"),
               PROGRAM ":2:8: expected ';', found 'real'\n    int N // count\n         ^");

    const char *padding = repeat(arena, " ", 5000);
    const char *message =
        refused(arena, leap_arena_format(arena, "model {%sy = 1;%s}", padding, padding));
    CHECK_CONTAINS(message, ":1:5008: unknown variable 'y'\n  ...");
    const char *line = strchr(message, '\n'), *caret_line = strrchr(message, '\n');
    CHECK(strchr(line, 'y') - line == strchr(caret_line, '^') - caret_line);

    leap_error err = {"no rows"};
    const leap_ast *ast = accepted(arena, "data {\n  int N;\n}");
    leap_lang_locate(ast, ast->blocks[LEAP_BLOCK_DATA]->statements[0]->span, err.message, &err);
    CHECK_TEXT(err.message, PROGRAM ":2:7: no rows\n    int N;\n        ^");
}

static void test_includes(leap_arena *arena)
{
    CHECK(mkdir("parts", 0777) == 0 || errno == EEXIST);
    write_file("parts/outer.stan",
               "#include inner.stan // beside\n#include <parts/two words.stan>");
    write_file("parts/inner.stan", "\xEF\xBB\xBFint a;\r\n// no final newline");
    write_file("parts/two words.stan", "int b;");
    write_file("parts/one.stan", "1");
    const leap_ast *ast = accepted(arena, "data {\r\n  #include \"parts/outer.stan\"\r\n int c; }"
                                          "model { print(a + b + c +\n#include /parts/one.stan\n+\n"
                                          "#include parts/one.stan\n); }");
    const leap_stmt *first = ast->blocks[LEAP_BLOCK_DATA]->statements[0];
    CHECK(ast->n_files == 6);
    CHECK_TEXT(ast->files[first->span.file].path, "parts/inner.stan");

    CHECK_TEXT(refused(arena, "data { int a;\n#include parts/outer.stan\n}"),
               "parts/inner.stan:1:5: 'a' is already declared, on line 1 of " PROGRAM
               "\n  int a;\n      ^");
    CHECK_CONTAINS(refused(arena, "\n #include absent.stan"),
                   PROGRAM ":2:2: cannot include absent.stan: No such file or directory");
    CHECK_CONTAINS(refused(arena, "#include \"open"), "expected a file's name after #include");
    write_file("parts/back.stan", "#include ../" PROGRAM);
    CHECK_CONTAINS(refused(arena, "#include parts/back.stan"),
                   "parts/back.stan:1:1: parts/../" PROGRAM " includes itself");
}

/* The program is start, then opener and closer `count` times each around middle, then end. */
static const struct {
    const char *start, *opener, *middle, *closer, *end;
    int n_accepted, n_refused;
    const char *message;
} limits[] = {
    {"model { print(", "(", "1", ")", "); }", 190, 201, "nested more than 200 deep"},
    {"model { print(", "exp(", "1", ")", "); }", 190, 100000, "nested more than 200 deep"},
    {"model {", "{", ";", "}", "}", 200, 100000, "nested more than 200 deep"},
    {"model {", "if (1) ", ";", "", "}", 190, 100000, "nested more than 200 deep"},
    {"data {", "tuple(", "int", ",)", "t; }", 190, 100000, "nested more than 200 deep"},
    {"model { print(", "1 + ", "1", "", "); }", 2000, 2049, "more than 2048 levels deep"},
    {"model { print(", "1 ^ ", "1", "", "); }", 2000, 100000, "more than 2048 levels deep"},
    {"model { print(", "-", "1", "", "); }", 2000, 100000, "more than 2048 levels deep"},
    {"model { print(", "1 ? 1 : ", "1", "", "); }", 2000, 100000, "more than 2048 levels deep"},
    {"model { print(", "", "[1]", "[:]", "); }", 2000, 100000, "more than 2048 levels deep"},
    {"model {", "if (1) ; else ", ";", "", "}", 2000, 100000, "more than 2048 levels deep"},
    {"model { print(", "(1 + ", "1", " + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1)", "); }", 150,
     190, "more than 2048 levels deep"},
    {"data { array[", "1, ", "1", "", "] int a; }", 31, 32, "at most 32 dimensions"},
    {"data { tuple(", "int, ", "int", "", ") t; }", 255, 256, "at most 256 members"},
    {"data { int ", "a", "", "", "; }", 255, 256, "at most 255 characters"},
    {"", "#include parts/empty.stan\n", "", "", "", 999, 1000, "at most 1000 files"},
    {"", " ", "", "", "", 4 << 20, (4 << 20) + 1, "at most 4 MiB"},
};

static const char *program_of_size(leap_arena *arena, size_t limit, int count)
{
    return leap_arena_format(arena, "%s%s%s%s%s", limits[limit].start,
                             repeat(arena, limits[limit].opener, count), limits[limit].middle,
                             repeat(arena, limits[limit].closer, count), limits[limit].end);
}

static void test_limits(leap_arena *arena)
{
    write_file("parts/empty.stan", "");
    for (size_t i = 0; i < LEAP_COUNT(limits); i++) {
        accepted(arena, program_of_size(arena, i, limits[i].n_accepted));
        CHECK_CONTAINS(refused(arena, program_of_size(arena, i, limits[i].n_refused)),
                       limits[i].message);
    }
    const char *overloads = "";
    for (int i = 0; i <= 256; i++)
        overloads =
            leap_arena_format(arena, "%svoid f(array[%s] int a, array[%s] int b) { }\n", overloads,
                              repeat(arena, ",", i / 16), repeat(arena, ",", i % 16));
    CHECK_CONTAINS(refused(arena, leap_arena_format(arena, "functions { %s }", overloads)),
                   ":257:6: a function may have at most 256 overloads");
}

static void tests(void *arena)
{
    test_saved_forms_agree(arena);
    test_unreadable_files(arena);
    test_carets(arena);
    test_includes(arena);
    test_limits(arena);
}

int main(void)
{
    return run_tests(tests);
}
