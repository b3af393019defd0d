/* The commands and their options: the tables from which the parser and the help both work. */
#ifndef LEAP_API_COMMAND_H
#define LEAP_API_COMMAND_H

#include <stddef.h>
#include <stdio.h>

#include "base/arena.h"
#include "commands/commands.h"
#include "commands/paths.h"

typedef struct {
    const char *name;
    int bit; /* by which an option names the commands that take it */
    leap_writes writes;
    const char *operand; /* NULL if it takes none, and in brackets if it may be left out */
    const char *purpose;
    leap_driver *run;
    bool is_collective; /* or else rank 0 runs it alone */
} leap_command;

/* Each with the type of the field that it sets. */
typedef enum {
    LEAP_VALUE_NONE,      /* bool */
    LEAP_VALUE_TEXT,      /* const char * */
    LEAP_VALUE_PATH,      /* the same, but ranks may have different ones */
    LEAP_VALUE_PATHS,     /* leap_paths */
    LEAP_VALUE_NAMES,     /* leap_words, from lists with commas; the option may be repeated */
    LEAP_VALUE_PROGRAMS,  /* the same, of paths */
    LEAP_VALUE_SETS,      /* leap_settings; the option may be repeated */
    LEAP_VALUE_BINDS,     /* the same, with their columns */
    LEAP_VALUE_INTEGER,   /* int64_t, from min to max; or LEAP_AUTO if the default is "auto" */
    LEAP_VALUE_REAL,      /* double, strictly between min and max; or 0 if the default is "auto" */
    LEAP_VALUE_CHOICE,    /* an enum, the index of the word */
    LEAP_VALUE_ALGORITHM, /* int, a row of the table of algorithms, which also gives the words */
    LEAP_VALUE_INITIAL,   /* leap_initial */
} leap_value_kind;

typedef struct {
    const char *name;
    const char *value; /* its name in the help; for a choice, the words, separated by | */
    int commands;
    leap_value_kind kind;
    size_t offset;            /* of the field, in leap_run_options */
    const char *default_text; /* the default, as it would be typed, or NULL */
    const char *purpose;
    bool is_required;
    unsigned needs; /* properties of the algorithm, without which it has no meaning (LEAP_HAS_) */
    double min, max;
} leap_option;

/* Both end with an entry whose name is NULL. */
extern const leap_command leap_commands[];
extern const leap_option leap_options[];

typedef enum {
    LEAP_ACTION_RUN,
    LEAP_ACTION_HELP,
    LEAP_ACTION_MANUAL,
    LEAP_ACTION_VERSION
} leap_action;

typedef struct {
    leap_action action;
    const leap_command *command; /* NULL for the general help and the version */
    leap_run_options options;
    leap_arena *arena; /* holds the lists */
    bool *is_given;    /* for each of leap_options */
} leap_arguments;

/* These fill in arguments that start zeroed but for their arena. Call them inside leap_arena_run,
 * with texts that outlive the arguments. */

/* words[n_words] are those after the program's name. */
leap_status leap_arguments_parse(leap_arguments *arguments, int n_words, const char *const *words,
                                 leap_error *err);
/* Chooses the command, and gives its options their defaults. */
leap_status leap_arguments_begin(leap_arguments *arguments, const char *command, leap_error *err);
leap_status leap_arguments_add_file(leap_arguments *arguments, const char *path, leap_error *err);
/* name has its hyphens, and value is NULL if there is none. */
leap_status leap_arguments_set(leap_arguments *arguments, const char *name, const char *value,
                               leap_error *err);

typedef struct {
    char text[128];
} leap_value_form;

/* The option's value as the help shows it. Empty if it takes none. */
leap_value_form leap_option_value_form(const leap_option *option);
/* Checks text as the option's value, and stores it. */
leap_status leap_option_set(const leap_option *option, const char *text, leap_arguments *arguments,
                            leap_error *err);

/* Refuses arguments that lack the command's file or its required options, where those are needed.
 */
leap_status leap_arguments_check(const leap_arguments *arguments, bool needs_file,
                                 bool needs_options, leap_error *err);
bool leap_command_takes(const leap_command *command, const char *option);
/* Of the option's value. Of a path it says only whether there is one, and of data nothing: ranks
 * compare what they read (job/copies.h). */
uint64_t leap_option_digest(const leap_option *option, const leap_run_options *options);
/* Refuses an option that was given, if it means nothing to the algorithm. */
leap_status leap_option_check_algorithm(const leap_option *option, const leap_arguments *arguments,
                                        leap_error *err);

/* For one command, or for all if it is NULL. */
void leap_help_print(const leap_command *command, FILE *stream);
/* The man page, in roff. */
void leap_manual_print(FILE *stream);

#endif
