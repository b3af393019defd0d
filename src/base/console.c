#include "base/console.h"

#include <pthread.h>

static struct {
    pthread_once_t once;
    pthread_mutex_t lock;
    FILE *results, *messages;
    leap_console console;
} process = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

/* The cookie is the address of the stream's own pointer. */
static ssize_t pass_on(void *cookie, const char *text, size_t n_bytes)
{
    pthread_mutex_lock(&process.lock);
    if (process.console.print)
        process.console.print(process.console.context, cookie == &process.results, text, n_bytes);
    pthread_mutex_unlock(&process.lock);
    return (ssize_t)n_bytes;
}

static void create_streams(void)
{
    const cookie_io_functions_t functions = {.write = pass_on};
    process.results = fopencookie((void *)&process.results, "w", functions);
    process.messages = fopencookie((void *)&process.messages, "w", functions);
    if (process.messages)
        setvbuf(process.messages, NULL, _IOLBF, BUFSIZ);
}

FILE *leap_results(void)
{
    pthread_once(&process.once, create_streams);
    return process.results;
}

FILE *leap_messages(void)
{
    pthread_once(&process.once, create_streams);
    return process.messages;
}

bool leap_console_is_first(void)
{
    return process.console.rank == 0;
}

int leap_console_count_columns(void)
{
    return process.console.n_columns;
}

bool leap_console_open(const leap_console *console)
{
    if (!leap_results() || !leap_messages())
        return false;
    process.console = *console;
    return true;
}

void leap_console_close(void)
{
    fflush(process.results);
    fflush(process.messages);
    process.console = (leap_console){0};
}
