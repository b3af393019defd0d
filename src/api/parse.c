/* Turns the command line into leap_arguments. getopt_long would accept abbreviations, and has no
 * options that take several values. */
#include <string.h>

#include "api/command.h"
#include "base/spelling.h"

typedef struct {
    const char *const *next, *const *end;
    leap_arguments *arguments;
} parser;

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static size_t count_options(void)
{
    size_t count = 0;
    while (leap_options[count].name)
        count++;
    return count;
}

/* Offers a candidate for the suggestion. *completion becomes the first that begins with what was
 * typed. */
static void offer(leap_spelling *spelling, const char *candidate, const char **completion)
{
    leap_spelling_offer(spelling, candidate);
    const char *typed = spelling->typed + strspn(spelling->typed, "-");
    if (!*completion && typed[0] &&
        strncmp(candidate + strspn(candidate, "-"), typed, strlen(typed)) == 0)
        *completion = candidate;
}

static leap_status find_command(const char *name, const leap_command **out, leap_error *err)
{
    leap_spelling spelling = {.typed = name};
    const char *completion = NULL;
    for (const leap_command *command = leap_commands; command->name; command++) {
        if (strcmp(command->name, name) == 0) {
            *out = command;
            return LEAP_OK;
        }
        offer(&spelling, command->name, &completion);
    }
    offer(&spelling, "--help", &completion);
    offer(&spelling, "--version", &completion);
    if (spelling.nearest || completion)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "unknown command '%s'; did you mean %s?", name,
                         spelling.nearest ? spelling.nearest : completion);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "unknown command '%s'; see leapshard --help", name);
}

/* Our option for one that CmdStan, its interfaces or PyMC call by another name; or NULL. */
static const char *translate(const char *name)
{
    static const char *const pairs[][2] = {
        {"--adapt-delta", "--target-accept"},
        {"--max-treedepth", "--max-depth"},
        {"--iter", "--draws"},
        {"--iter-sampling", "--draws"},
        {"--num-samples", "--draws"},
        {"--iter-warmup", "--warmup"},
        {"--num-warmup", "--warmup"},
        {"--tune", "--warmup"},
        {"--num-chains", "--chains"},
        {"--cores", "--threads"},
        {"--random-seed", "--seed"},
        {"--variables", "--keep"},
        {"--var-names", "--keep"},
        {"--pars", "--keep"},
        {"--summarize", "--summarise"},
    };
    for (size_t i = 0; i < LEAP_COUNT(pairs); i++) {
        if (strcmp(pairs[i][0], name) == 0)
            return pairs[i][1];
    }
    return NULL;
}

static leap_status find_option(const leap_command *command, const char *name,
                               const leap_option **out, leap_error *err)
{
    leap_spelling spelling = {.typed = translate(name) ? translate(name) : name};
    const char *completion = NULL;
    bool is_of_another = false;
    for (const leap_option *option = leap_options; option->name; option++) {
        const bool is_same = strcmp(option->name, name) == 0;
        if (!(option->commands & command->bit)) {
            is_of_another = is_of_another || is_same;
        } else if (is_same) {
            *out = option;
            return LEAP_OK;
        } else {
            offer(&spelling, option->name, &completion);
        }
    }
    offer(&spelling, "--help", &completion);
    if (is_of_another)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is not an option of %s; see leapshard %s --help",
                         name, command->name, command->name);
    if (spelling.nearest || completion)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "unknown option '%s'; did you mean %s?", name,
                         completion ? completion : spelling.nearest);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "unknown option '%s'; see leapshard %s --help", name,
                     command->name);
}

static bool is_program(const char *word)
{
    const char *suffix = strrchr(word, '.');
    return suffix && strcmp(suffix, ".stan") == 0;
}

static bool takes_assignments(const leap_option *option)
{
    return option->kind == LEAP_VALUE_SETS || option->kind == LEAP_VALUE_BINDS;
}

/* A list of files ends at an option or at the program, and one of assignments at any other word. */
static bool continues_list(const parser *p, const leap_option *option)
{
    if (p->next == p->end || is_option(*p->next))
        return false;
    if (option->kind != LEAP_VALUE_PATHS)
        return takes_assignments(option) && strchr(*p->next, '=');
    return !is_program(*p->next);
}

static leap_status give(leap_arguments *arguments, const leap_option *option, const char *value,
                        leap_error *err)
{
    const char *name = option->name;
    if (option->kind == LEAP_VALUE_NONE && value)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s takes no value", name);
    if (option->kind != LEAP_VALUE_NONE && (!value || !*value))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s needs a value: %s %s", name, name,
                         leap_option_value_form(option).text);
    arguments->is_given[option - leap_options] = true;
    return leap_option_set(option, value ? value : "", arguments, err);
}

leap_status leap_arguments_set(leap_arguments *arguments, const char *name, const char *value,
                               leap_error *err)
{
    const leap_option *option = NULL;
    const leap_status st = find_option(arguments->command, name, &option, err);
    return st == LEAP_OK ? give(arguments, option, value, err) : st;
}

/* word is --name or --name=value. */
static leap_status parse_option(parser *p, const char *word, leap_error *err)
{
    const char *equals = strchr(word, '=');
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    if (strcmp(name, "-o") == 0)
        snprintf(name, sizeof name, "--output");
    const leap_option *option = NULL;
    leap_status st = find_option(p->arguments->command, name, &option, err);
    if (st != LEAP_OK)
        return st;
    const bool is_list = option->kind == LEAP_VALUE_PATHS || option->kind == LEAP_VALUE_NAMES ||
                         option->kind == LEAP_VALUE_PROGRAMS || takes_assignments(option);
    if (p->arguments->is_given[option - leap_options] && !is_list)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s is given twice", name);
    const char *value = equals ? equals + 1 : NULL;
    if (!equals && option->kind != LEAP_VALUE_NONE && p->next < p->end &&
        strncmp(*p->next, "--", 2) != 0)
        value = *p->next++;
    st = give(p->arguments, option, value, err);
    while (st == LEAP_OK && continues_list(p, option))
        st = give(p->arguments, option, *p->next++, err);
    return st;
}

static const char *first_file(const leap_run_options *options)
{
    return options->traces.count > 0 ? options->traces.paths[0] : options->input.program;
}

leap_status leap_arguments_add_file(leap_arguments *arguments, const char *path, leap_error *err)
{
    const leap_command *command = arguments->command;
    if (!command->operand)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s takes no file, but got '%s'", command->name,
                         path);
    /* Where the program may be left out, any other file is data. */
    if (command->operand[0] == '[' && !is_program(path)) {
        leap_paths *data = &arguments->options.input.data.files;
        LEAP_APPEND(arguments->arena, data->paths, data->count, path);
        return LEAP_OK;
    }
    const char *earlier = first_file(&arguments->options);
    if (earlier && !strstr(command->operand, "..."))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "%s takes one %s, but got '%s' and '%s'; see leapshard %s --help",
                         command->name, command->operand, earlier, path, command->name);
    leap_paths *traces = &arguments->options.traces;
    if (strstr(command->operand, "TRACE"))
        LEAP_APPEND(arguments->arena, traces->paths, traces->count, path);
    else
        arguments->options.input.program = path;
    return LEAP_OK;
}

leap_status leap_arguments_check(const leap_arguments *arguments, bool needs_file,
                                 bool needs_options, leap_error *err)
{
    const leap_command *command = arguments->command;
    if (needs_file && command->operand && command->operand[0] != '[' &&
        !first_file(&arguments->options))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s needs a %.*s%s; see leapshard %s --help",
                         command->name, (int)strcspn(command->operand, "."), command->operand,
                         strchr(command->operand, '.') && arguments->options.input.data.files.count
                             ? " before --data"
                             : "",
                         command->name);
    for (const leap_option *option = leap_options; needs_options && option->name; option++) {
        if (option->commands & command->bit && option->is_required &&
            !arguments->is_given[option - leap_options])
            return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s needs %s %s", command->name, option->name,
                             option->value);
        if (arguments->is_given[option - leap_options] &&
            leap_option_check_algorithm(option, arguments, err) != LEAP_OK)
            return LEAP_BAD_INPUT;
    }
    return LEAP_OK;
}

bool leap_command_takes(const leap_command *command, const char *option)
{
    const leap_option *found = NULL;
    leap_error ignored;
    return find_option(command, option, &found, &ignored) == LEAP_OK;
}

leap_status leap_arguments_begin(leap_arguments *arguments, const char *command, leap_error *err)
{
    arguments->is_given = LEAP_NEW(arguments->arena, bool, count_options());
    leap_status st = find_command(command, &arguments->command, err);
    for (const leap_option *option = leap_options; st == LEAP_OK && option->name; option++) {
        if (option->commands & arguments->command->bit && option->default_text)
            st = leap_option_set(option, option->default_text, arguments, err);
    }
    return st;
}

leap_status leap_arguments_parse(leap_arguments *arguments, int n_words, const char *const *words,
                                 leap_error *err)
{
    if (n_words == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "no command given; see leapshard --help");
    if (is_help(words[0]) || strcmp(words[0], "help") == 0) {
        arguments->action = LEAP_ACTION_HELP;
        return n_words > 1 ? find_command(words[1], &arguments->command, err) : LEAP_OK;
    }
    if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "--man") == 0) {
        arguments->action =
            strcmp(words[0], "--man") == 0 ? LEAP_ACTION_MANUAL : LEAP_ACTION_VERSION;
        return LEAP_OK;
    }
    leap_status st = leap_arguments_begin(arguments, words[0], err);
    for (int i = 1; i < n_words; i++) {
        if (is_help(words[i])) {
            arguments->action = LEAP_ACTION_HELP;
            return st;
        }
    }
    for (parser p = {words + 1, words + n_words, arguments}; st == LEAP_OK && p.next < p.end;) {
        const char *word = *p.next++;
        st = is_option(word) ? parse_option(&p, word, err)
                             : leap_arguments_add_file(arguments, word, err);
    }
    return st;
}
