#include "commands/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/export/stan_csv_files.h"
#include "io/data/data.h"
#include "io/trace/reader.h"
#include "lang/lang.h"

/* A file that the command would replace or remove. */
typedef struct {
    dev_t device;
    ino_t inode;
    char *path;
} target;

typedef struct {
    target *targets;
    size_t n_targets;
    const char *role, *given; /* of the input whose files are being compared */
    leap_status status;
    leap_error *err;
} checker;

static bool is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

leap_path_text leap_paths_name_output(const leap_run_options *options, leap_writes writes)
{
    const char *output = options->output.path, *trace = options->traces.paths[0],
               *name = basename(trace);
    const char *dot = strrchr(name, '.'), *end = dot && dot > name ? dot : name + strlen(name);
    const char *ending = writes == LEAP_WRITES_REPORT ? ".html" : "";
    leap_path_text path;
    if (!output)
        snprintf(path.text, sizeof path.text, "%.*s%s", (int)(end - trace), trace, ending);
    else if (*basename(output) == '\0' || is_folder(output))
        snprintf(path.text, sizeof path.text, "%s%s%.*s%s", output, *basename(output) ? "/" : "",
                 (int)(end - name), name, ending);
    else
        snprintf(path.text, sizeof path.text, "%s", output);
    char *suffix = strrchr(path.text, '.');
    if (writes == LEAP_WRITES_STAN_CSV && suffix && strcmp(suffix, LEAP_STAN_CSV_CHAIN) == 0)
        *suffix = '\0';
    return path;
}

static void add_target(void *context, const char *path)
{
    checker *c = context;
    struct stat about;
    if (c->status != LEAP_OK || stat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return;
    target *targets = reallocarray(c->targets, c->n_targets + 1, sizeof *targets);
    c->targets = targets ? targets : c->targets;
    char *copy = targets ? strdup(path) : NULL;
    if (copy)
        targets[c->n_targets++] = (target){about.st_dev, about.st_ino, copy};
    else
        c->status = LEAP_OUT_OF_MEMORY(c->err);
}

static void compare(void *context, const char *path)
{
    checker *c = context;
    struct stat about;
    if (c->status != LEAP_OK || stat(path, &about) != 0)
        return;
    for (const target *t = c->targets; t < c->targets + c->n_targets; t++) {
        if (t->device == about.st_dev && t->inode == about.st_ino)
            c->status = LEAP_FAIL(
                c->err, LEAP_BAD_INPUT,
                "%s would be replaced, but is also an input: %s%s %s. Give another --output",
                t->path, strcmp(path, c->given) == 0 ? "" : "a part of ", c->role, c->given);
    }
}

/* The file, and those that its writer keeps beside it. */
static void visit_claimed(checker *c, const char *path, bool is_trace, leap_file_visit *visit)
{
    visit(c, path);
    leap_output_claim names;
    if (!leap_output_claim_name(&names, path))
        return;
    visit(c, names.draft_path);
    visit(c, names.lock_path);
    visit(c, names.undo_path);
    if (is_trace) {
        visit(c, names.checkpoint_path);
        visit(c, names.previous_path);
    }
}

static leap_status add_stan_csv(void *context, const leap_stan_csv_file *file, leap_error *err)
{
    (void)err;
    visit_claimed(context, file->path, false, add_target);
    return LEAP_OK;
}

static void list_targets(checker *c, const leap_run_options *options, leap_writes writes)
{
    if (writes == LEAP_WRITES_STAN_CSV)
        leap_stan_csv_list(leap_paths_name_output(options, writes).text, add_stan_csv, c, c->err);
    else if (writes == LEAP_WRITES_REPORT)
        visit_claimed(c, leap_paths_name_output(options, writes).text, false, add_target);
    else if (writes != LEAP_WRITES_NOTHING && options->output.path)
        visit_claimed(c, options->output.path, writes == LEAP_WRITES_TRACE, add_target);
}

/* False if there is no such input, or if the check has already failed. */
static bool begin_input(checker *c, const char *role, const char *given)
{
    c->role = role;
    c->given = given;
    return given && c->status == LEAP_OK;
}

/* A program that does not load will end the command before it has written anything. */
static void compare_includes(checker *c, const char *name, const char *text)
{
    leap_arena *arena = leap_arena_create();
    leap_ast *ast = NULL;
    leap_error ignored;
    if (!arena)
        c->status = LEAP_OUT_OF_MEMORY(c->err);
    else if (leap_lang_load(arena, name, text, &ast, &ignored) == LEAP_OK)
        for (int i = 1; i < ast->n_files; i++)
            compare(c, ast->files[i].path);
    leap_arena_destroy(arena);
}

/* text is NULL, or stands for the file. A pipe can be read only once. */
static void compare_program(checker *c, const char *role, const char *path, const char *text)
{
    if (!begin_input(c, role, path))
        return;
    if (!text)
        compare(c, path);
    if (text || !leap_data_is_stream(path))
        compare_includes(c, path, text);
}

static void compare_data(checker *c, const char *role, const char *path)
{
    if (begin_input(c, role, path))
        leap_data_list_files(path, compare, c);
}

static void compare_trace(checker *c, const char *role, const char *path)
{
    if (begin_input(c, role, path))
        visit_claimed(c, path, true, compare);
}

/* loo may run a trace's own program, whose includes are then beside the trace. */
static void compare_stored_program(checker *c, const char *path)
{
    leap_trace_reader *reader = NULL;
    leap_error ignored;
    char *text = leap_trace_reader_open(path, &reader, &ignored) == LEAP_OK
                     ? leap_trace_reader_text(reader, "program")
                     : NULL;
    leap_trace_reader_destroy(reader);
    if (text)
        compare_program(c, "the program of", path, text);
    free(text);
}

static void compare_inputs(checker *c, const leap_run_options *options, leap_writes writes)
{
    compare_program(c, "the program", options->input.program, NULL);
    for (int i = 0; i < options->traces.count; i++) {
        compare_trace(c, "the trace", options->traces.paths[i]);
        if (writes == LEAP_WRITES_FILE)
            compare_stored_program(c, options->traces.paths[i]);
    }
    for (int i = 0; i < options->loo.models.count; i++)
        compare_program(c, "--model", options->loo.models.words[i], NULL);
    for (int i = 0; i < options->input.data.files.count; i++)
        compare_data(c, "--data", options->input.data.files.paths[i]);
    compare_data(c, "--init", options->input.initial.path);
    compare_data(c, "--at", options->logp.points);
    compare_trace(c, "--from", options->generate.from);
    compare_trace(c, "--warm-start", options->sampler.warm_start);
}

leap_status leap_paths_check(const leap_run_options *options, leap_writes writes, leap_error *err)
{
    checker c = {.err = err};
    list_targets(&c, options, writes);
    if (c.n_targets > 0)
        compare_inputs(&c, options, writes);
    for (size_t i = 0; i < c.n_targets; i++)
        free(c.targets[i].path);
    free(c.targets);
    return c.status;
}
