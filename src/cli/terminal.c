#include "cli/terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_COLUMNS = 80 };

static int count_columns(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

/* mpirun gives a rank a pipe, and copies from it to its own standard error. */
static int count_launcher_columns(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/2", (long)getppid());
    struct stat own, launcher;
    if (!getenv("OMPI_COMM_WORLD_RANK") || fstat(STDERR_FILENO, &own) != 0 ||
        !S_ISFIFO(own.st_mode) || stat(path, &launcher) != 0 || !S_ISCHR(launcher.st_mode))
        return 0;
    const int descriptor = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    const int n_columns = count_columns(descriptor);
    close(descriptor);
    return n_columns;
}

int leap_terminal_count_columns(void)
{
    return isatty(STDERR_FILENO) ? count_columns(STDERR_FILENO) : count_launcher_columns();
}
