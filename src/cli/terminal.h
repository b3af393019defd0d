/* The terminal that shows this process's standard error, directly or through mpirun. */
#ifndef LEAP_CLI_TERMINAL_H
#define LEAP_CLI_TERMINAL_H

/* Its width, or 0 if there is none. */
int leap_terminal_count_columns(void);

#endif
