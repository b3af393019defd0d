/* How an operation ended, and the message that explains a failure. */
#ifndef LEAP_BASE_STATUS_H
#define LEAP_BASE_STATUS_H

#define LEAP_PRINTF(format_at, arguments_at) \
    __attribute__((format(printf, format_at, arguments_at)))
#define LEAP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The values are the command's exit statuses. */
typedef enum {
    LEAP_OK = 0,
    LEAP_FAILED = 1,    /* a failure while running */
    LEAP_BAD_INPUT = 2, /* a wrong option, program or data */
    LEAP_STOPPED = 75,  /* stopped early, and resumable */
} leap_status;

enum { LEAP_ERROR_BYTES = 2048 };

/* One or more lines for the user, with no prefix and no final newline. */
typedef struct {
    char message[LEAP_ERROR_BYTES];
} leap_error;

/* Writes the message, cut to fit. The arguments may point into the message that it replaces. */
void leap_error_set(leap_error *err, const char *format, ...) LEAP_PRINTF(2, 3);

/* Sets the message and evaluates to status. */
#define LEAP_FAIL(err, status, ...) (leap_error_set((err), __VA_ARGS__), (status))
#define LEAP_OUT_OF_MEMORY(err) LEAP_FAIL((err), LEAP_FAILED, "out of memory")

#endif
