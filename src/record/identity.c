#include "record/identity.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "io/file.h"
#include "job/fit_inputs.h"
#include "record/summaries.h"

static int add(leap_identity *identity, const char *name, const char *option, int64_t value)
{
    assert(identity->count < LEAP_IDENTITY_SIZE);
    identity->attributes[identity->count] = (leap_attribute){name, .integer = value};
    identity->about[identity->count].option = option;
    return identity->count++;
}

/* Makes attribute i a text, or a longer one. */
LEAP_PRINTF(3, 4) static void append(leap_identity *identity, int i, const char *format, ...)
{
    char *more = NULL, *whole = NULL, *old = identity->about[i].text;
    va_list arguments;
    va_start(arguments, format);
    const bool has_more = vasprintf(&more, format, arguments) >= 0;
    va_end(arguments);
    if (has_more && asprintf(&whole, "%s%s", old ? old : "", more) >= 0) {
        free(old);
        identity->attributes[i].text = identity->about[i].text = whole;
    } else {
        identity->lacks_memory = true;
    }
    if (has_more)
        free(more);
}

static int add_text(leap_identity *identity, const char *name, const char *subject, bool is_by_name)
{
    const int i = add(identity, name, NULL, 0);
    identity->about[i].subject = subject;
    identity->about[i].is_by_name = is_by_name;
    append(identity, i, "%s", "");
    return i;
}

void leap_identity_add_integer(leap_identity *identity, const char *name, const char *option,
                               int64_t value)
{
    add(identity, name, option, value);
}

void leap_identity_add_text(leap_identity *identity, const char *name, const char *option,
                            const char *format, ...)
{
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append(identity, add(identity, name, option, 0), "%s", text);
}

void leap_identity_add_real(leap_identity *identity, const char *name, const char *option,
                            double value, const char *zero_word)
{
    if (value != 0.0)
        leap_identity_add_text(identity, name, option, "%.15g", value);
    else
        leap_identity_add_text(identity, name, option, "%s", zero_word);
}

leap_status leap_identity_add_seed(leap_identity *identity, int64_t seed, leap_error *err)
{
    add(identity, "seed", "--seed", seed);
    return identity->lacks_memory ? LEAP_OUT_OF_MEMORY(err) : LEAP_OK;
}

/* It follows from the other attributes, so a run is not told apart by it. */
static int add_derived(leap_identity *identity, const char *name)
{
    return add_text(identity, name, NULL, false);
}

static void add_program(leap_identity *identity, const leap_program *program)
{
    append(identity, add_text(identity, "program", "the program", false), "%s",
           leap_program_text(program));
    const int included = add_text(identity, "included", "a file that the program includes", false);
    const int lengths = add_derived(identity, LEAP_FIT_INCLUDED_BYTES);
    for (int i = 0; leap_program_included(program, i); i++) {
        append(identity, included, "%s", leap_program_included(program, i));
        append(identity, lengths, "%zu\n", strlen(leap_program_included(program, i)));
    }
}

static void add_data(leap_identity *identity, const leap_job *job)
{
    const int data = add_text(identity, LEAP_FIT_DIGESTS, "the data variable", true);
    const int as_reals = add_derived(identity, LEAP_FIT_REAL_DIGESTS);
    for (int i = 0; i < job->info->digests.count; i++) {
        const leap_data_digest *d = &job->info->digests.items[i];
        append(identity, data, "%s %016" PRIx64 "\n", d->name,
               d->has_ints ? d->as_ints : d->as_reals);
        if (d->has_ints)
            append(identity, as_reals, "%s %016" PRIx64 "\n", d->name, d->as_reals);
    }
    const leap_fit_inputs *fitted = job->request->fit_reductions;
    append(identity, add_derived(identity, LEAP_FIT_REDUCTIONS), "%s",
           fitted ? fitted->reductions : job->info->reductions);
}

leap_status leap_identity_add_job(leap_identity *identity, const leap_job *job,
                                  leap_words summarised, leap_error *err)
{
    /* The seed, which came last, may have been left to the job. */
    identity->attributes[identity->count - 1].integer = (int64_t)job->seed;
    const leap_initial *initial = &job->request->start.initial;
    uint64_t digest = 0;
    if (!initial->path)
        append(identity, add(identity, "init", "--init", 0), "%.15g", initial->radius);
    else if (leap_file_digest(initial->path, 0, &digest))
        append(identity, add(identity, "init", "--init", 0), "file:%016" PRIx64, digest);
    else
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--init: cannot open %s: %s", initial->path,
                         strerror(errno));
    const int warm_start = add(identity, "warm_start", "--warm-start", 0);
    if (job->warm_start.values)
        append(identity, warm_start, "file:%016" PRIx64, job->warm_digest);
    else
        append(identity, warm_start, "unset");
    add_program(identity, job->program);
    add_data(identity, job);
    const int variables = add_text(identity, "variables", "what --keep and --drop do with", true);
    const int summaries = add_text(identity, "summarised", "what --summarise does with", true);
    for (int i = 0; i < job->info->n_outputs; i++) {
        const char *name = job->info->outputs[i].name;
        append(identity, variables, "%s\n", name);
        if (leap_summaries_include(summarised, name))
            append(identity, summaries, "%s\n", name);
    }
    return identity->lacks_memory ? LEAP_OUT_OF_MEMORY(err) : LEAP_OK;
}

void leap_identity_clear(leap_identity *identity)
{
    for (int i = 0; i < identity->count; i++)
        free(identity->about[i].text);
    *identity = (leap_identity){0};
}

/* The first line of text that other lacks, or NULL. */
static const char *find_own_line(const char *text, const char *other)
{
    for (const char *end = NULL; (end = strchr(text, '\n')); text = end + 1) {
        const char *line = other;
        while (line && strncmp(line, text, (size_t)(end - text) + 1) != 0)
            line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL;
        if (!line)
            return text;
    }
    return NULL;
}

/* False if attribute i is the same in the trace. */
static bool describe_change(const leap_identity *identity, int i, const leap_trace_reader *trace,
                            leap_error *change)
{
    const leap_attribute *now = &identity->attributes[i];
    const char *option = identity->about[i].option, *subject = identity->about[i].subject;
    if (!option && !subject)
        return false;
    if (!now->text) {
        const int64_t before = leap_trace_reader_integer(trace, now->name);
        leap_error_set(change, "%s was %" PRId64 ", and is now %" PRId64, option, before,
                       now->integer);
        return before != now->integer;
    }
    char *stored = leap_trace_reader_text(trace, now->name);
    const char *before = stored ? stored : "";
    bool has_changed = strcmp(before, now->text) != 0;
    if (option) {
        leap_error_set(change, "%s was %s, and is now %s", option, before, now->text);
    } else if (identity->about[i].is_by_name) {
        const char *line = find_own_line(now->text, before);
        line = line ? line : find_own_line(before, now->text);
        has_changed = line != NULL;
        if (line)
            leap_error_set(change, "%s %.*s has changed", subject, (int)strcspn(line, " \n"), line);
    } else {
        leap_error_set(change, "%s has changed", subject);
    }
    free(stored);
    return has_changed;
}

leap_status leap_identity_check(const leap_identity *identity, const leap_trace_reader *trace,
                                const char *path, leap_error *err)
{
    for (int i = 0; i < identity->count; i++) {
        leap_error change;
        if (describe_change(identity, i, trace, &change))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "cannot resume %s: %s. Undo that, or start another run with a new "
                             "--output",
                             path, change.message);
    }
    return LEAP_OK;
}
