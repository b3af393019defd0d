/* The help, from the tables of commands and options. */
#include <string.h>

#include "api/command.h"

enum { FORM_COLUMNS = 28 };

static void print_overview(FILE *stream)
{
    fputs("leapshard samples the posterior of a Stan program, on one process or under mpirun.\n\n"
          "Usage: leapshard COMMAND [FILE] [OPTION...]\n"
          "       leapshard COMMAND --help\n"
          "       leapshard --version\n"
          "       leapshard --man | man -l -\n\n"
          "Commands:\n",
          stream);
    for (const leap_command *command = leap_commands; command->name; command++)
        fprintf(stream, "  %-9s%s\n", command->name, command->purpose);
    fputs("\nExample:\n"
          "  mpirun -n 4 leapshard sample model.stan --data data.json --output trace.h5\n\n"
          "Exit status: 0 done, 1 a failure while running, 2 a wrong option, program or data,\n"
          "75 stopped early and resumable.\n",
          stream);
}

static void print_option(const leap_option *option, FILE *stream)
{
    char form[2 * sizeof(leap_value_form)];
    snprintf(form, sizeof form, "%s %s", option->name, leap_option_value_form(option).text);
    const bool is_long = strlen(form) + 2 > FORM_COLUMNS;
    if (is_long)
        fprintf(stream, "  %s\n", form);
    fprintf(stream, "  %-*s%s", FORM_COLUMNS, is_long ? "" : form, option->purpose);
    if (option->default_text)
        fprintf(stream, " [%s]", option->default_text);
    fputc('\n', stream);
}

void leap_help_print(const leap_command *command, FILE *stream)
{
    if (!command) {
        print_overview(stream);
        return;
    }
    fprintf(stream, "%s.\n\nUsage: leapshard %s", command->purpose, command->name);
    if (!command->operand) {
        fputc('\n', stream);
        return;
    }
    fprintf(stream, " %s", command->operand);
    for (const leap_option *option = leap_options; option->name; option++) {
        if (option->commands & command->bit && option->is_required)
            fprintf(stream, " %s %s", option->name, option->value);
    }
    fputs(" [OPTION...]\n\nOptions, with their defaults in brackets:\n", stream);
    for (const leap_option *option = leap_options; option->name; option++) {
        if (option->commands & command->bit)
            print_option(option, stream);
    }
}
