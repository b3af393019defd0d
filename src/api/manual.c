/* The man page, from the tables of commands and options. */
#include <string.h>

#include "api/command.h"

/* Escapes the text, so that roff finds no request in it, and a hyphen can be pasted into a shell.
 */
static void print_text(const char *text, FILE *stream)
{
    fputs("\\&", stream);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\' || *text == '^' || *text == '\'')
            fputs(*text == '-'    ? "\\-"
                  : *text == '^'  ? "\\(ha"
                  : *text == '\'' ? "\\(aq"
                                  : "\\e",
                  stream);
        else
            fputc(*text, stream);
    }
}

static void print_form(const char *name, const char *value, FILE *stream)
{
    fputs("\\fB", stream);
    print_text(name, stream);
    if (value && *value) {
        fputs(" \\fI", stream);
        print_text(value, stream);
    }
    fputs("\\fR\n", stream);
}

static void print_command(const leap_command *command, FILE *stream)
{
    fputs(".SS ", stream);
    print_form(command->name, command->operand, stream);
    print_text(command->purpose, stream);
    fputs(".\n", stream);
    for (const leap_option *option = leap_options; option->name; option++) {
        if (!(option->commands & command->bit))
            continue;
        fputs(".TP\n", stream);
        print_form(option->name, leap_option_value_form(option).text, stream);
        print_text(option->purpose, stream);
        if (option->default_text) {
            fputs(" [", stream);
            print_text(option->default_text, stream);
            fputc(']', stream);
        }
        fputs(option->is_required ? " (required)\n" : "\n", stream);
    }
}

void leap_manual_print(FILE *stream)
{
    fputs(".TH LEAPSHARD 1 \"\" \"leapshard " LEAP_VERSION "\" \"User Commands\"\n"
          ".SH NAME\n"
          "leapshard \\- sample the posterior of a Stan program, on a laptop or a cluster\n"
          ".SH SYNOPSIS\n"
          "[\\fBmpirun \\-n\\fR \\fIRANKS\\fR] \\fBleapshard\\fR \\fICOMMAND\\fR [\\fIFILE\\fR] "
          "[\\fIOPTION\\fR...]\n"
          ".SH DESCRIPTION\n"
          "leapshard compiles a Stan program, divides its rows or its chains among MPI ranks, and\n"
          "writes the draws to one HDF5 file that ArviZ opens. Results go to standard output, and\n"
          "progress and messages to standard error. An option's default is in brackets.\n"
          ".SH COMMANDS\n",
          stream);
    for (const leap_command *command = leap_commands; command->name; command++)
        print_command(command, stream);
    fputs(".SH \"EXIT STATUS\"\n"
          "0 when done, 1 for a failure while running, 2 for a wrong option, program or data, and\n"
          "75 for a run that stopped early and can be resumed.\n"
          ".SH EXAMPLE\n"
          "mpirun \\-n 4 leapshard sample model.stan \\-\\-data data.json \\-\\-output trace.h5\n"
          ".SH \"SEE ALSO\"\n"
          "\\fBmpirun\\fR(1), and the manual, which is installed in \\fIshare/doc/leapshard\\fR.\n",
          stream);
}
