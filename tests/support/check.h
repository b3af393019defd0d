/* Checks for C tests. The first one that fails says where, and ends the program with status 1. */
#ifndef LEAP_TESTS_SUPPORT_CHECK_H
#define LEAP_TESTS_SUPPORT_CHECK_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The exit status of a test that cannot run on this machine. */
#define CHECK_SKIPPED 77

#define CHECK(condition) ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, #condition))

/* |actual - expected| <= tolerance * max(1, |expected|). An infinity is close only to itself,
 * and NaN to nothing. */
#define CHECK_CLOSE(actual, expected, tolerance) \
    check_close(__FILE__, __LINE__, #actual, actual, expected, tolerance)

/* The string `text` contains the string `part`. */
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, #text, text, part)

/* _Exit, because what a failed test leaves allocated is no leak worth reporting. */
static inline _Noreturn void check_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
    fflush(NULL);
    _Exit(1);
}

static inline void check_close(const char *file, int line, const char *what, double actual,
                               double expected, double tolerance)
{
    if (actual == expected)
        return;
    if (isfinite(expected) && fabs(actual - expected) <= tolerance * fmax(1.0, fabs(expected)))
        return;
    fprintf(stderr, "got %.17g, expected %.17g within %g\n", actual, expected, tolerance);
    check_fail(file, line, what);
}

static inline void check_contains(const char *file, int line, const char *what, const char *text,
                                  const char *part)
{
    if (text && strstr(text, part))
        return;
    fprintf(stderr, "got \"%s\", expected it to contain \"%s\"\n", text ? text : "(null)", part);
    check_fail(file, line, what);
}

#endif
