/* Where all text for the user goes: two streams that end in a callback of the library's caller.
 * Only src/cli names the standard streams. There is one console in a process, as there is one
 * HDF5. While it is closed, what is written is discarded. Local. */
#ifndef LEAP_BASE_CONSOLE_H
#define LEAP_BASE_CONSOLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* What a command was asked for. The command puts it on standard output. */
FILE *leap_results(void);
/* Progress, notes and warnings, passed on at the end of each line. Any thread may write. */
FILE *leap_messages(void);

/* The suffix of an English plural. */
static inline const char *leap_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Whether this is the rank that prints the messages which all the ranks have. */
bool leap_console_is_first(void);
/* The width of the terminal that shows the messages, or 0 if they go to a log. */
int leap_console_count_columns(void);

typedef struct {
    /* Is never called by two threads at once. May be NULL. */
    void (*print)(void *context, bool is_result, const char *text, size_t n_bytes);
    void *context;
    int rank, n_columns;
} leap_console;

/* False if memory ran out. */
bool leap_console_open(const leap_console *console);
/* Passes on what is still buffered. */
void leap_console_close(void);

#endif
