/* The text of a program's prints and failed checks. In a format,
 *
 *   %v       is the next value
 *   %[R,K]   is a container: the next R values are its sizes, and the K after them its first
 *            elements in row-major order. "..." stands for any others.
 *   %%       is %
 *   %=       at the start, means that the text is for the trace (compiler/provenance/reductions.h)
 */
#ifndef LEAP_RUNTIME_MESSAGE_H
#define LEAP_RUNTIME_MESSAGE_H

#include <stdio.h>

void leap_message_print(FILE *stream, const char *format, const double *values);
/* For a format that starts with %=, and has at most one value. Numbers are as in JSON. */
void leap_message_store(FILE *stream, const char *format, const double *values);

#endif
