#include "analysis/export/stan_csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnostics/selection.h"
#include "analysis/export/stan_csv_files.h"
#include "base/console.h"
#include "base/minmax.h"
#include "io/text/csv_print.h"
#include "io/text/json_print.h"
#include "io/trace/adaptation.h"

/* The values that are read at once, unless one draw has more. */
enum { BATCH_VALUES = 1 << 20 };

/* Ours and CmdStan's, in its order. It has only the first two where nothing is tuned. */
static const char *const STATISTICS[][2] = {
    {"lp", "lp__"},
    {"acceptance_rate", "accept_stat__"},
    {"step_size", "stepsize__"},
    {"tree_depth", "treedepth__"},
    {"n_steps", "n_leapfrog__"},
    {"diverging", "divergent__"},
    {"energy", "energy__"},
};
enum { N_FIXED_STATISTICS = 2, STEP_SIZE = 2 };

typedef struct {
    const leap_trace_entry *entry; /* NULL for a statistic that the trace lacks, which is 0 */
    int64_t count;                 /* of its elements */
    double *values;                /* [batch_draws][count] */
} field;

typedef struct {
    leap_trace_reader *reader;
    const leap_trace_contents *contents;
    const leap_stan_csv_options *options;
    bool is_tuned;
    leap_tuned tuned; /* empty if the trace does not say what warm-up learnt */
    int n_statistics, n_fields;
    field *fields;
    int64_t batch_draws;
} exporter;

static leap_stan_csv_file name_chain(const exporter *e, int64_t chain)
{
    return leap_stan_csv_name(e->options->stem, chain + 1, false);
}

static int64_t integer_or(const exporter *e, const char *name, int64_t usual)
{
    const int64_t value = leap_trace_reader_integer(e->reader, name);
    return value > 0 ? value : usual;
}

/* If that is not known, it is 1: before version 2, cmdstanpy refuses a sampler that had none. */
static int64_t count_warmup(const exporter *e)
{
    if (e->tuned.n_chains > 0)
        return (int64_t)*leap_tuned_at(&e->tuned, LEAP_TUNED_ITERATIONS, 0);
    char *asked = leap_trace_reader_text(e->reader, "warmup");
    const int64_t count = asked && isdigit((unsigned char)*asked) ? strtoll(asked, NULL, 10) : 1;
    free(asked);
    return count;
}

/* NaN if there is none. */
static double read_step_size(const exporter *e, int64_t chain)
{
    const leap_trace_entry *entry =
        leap_trace_reader_find(e->reader, LEAP_TRACE_SAMPLE_STATS, STATISTICS[STEP_SIZE][0]);
    double value = NAN;
    int64_t count = 0;
    leap_error ignored; /* reading the draws will meet it again */
    if (entry)
        leap_trace_reader_read_draws(e->reader, entry,
                                     (leap_share){chain * e->contents->n_draws, 1}, 0, 1, &value,
                                     &count, &ignored);
    return value;
}

/* A Stan name, with the numbers of a tuple's members. Only another tool's file has others. */
static bool is_stan_name(const char *name)
{
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (!isalnum(*c) && *c != '_' && !(*c == '.' && isdigit(c[1])))
            return false;
    }
    return true;
}

static leap_status add_variables(exporter *e, const leap_selection *selection, leap_error *err)
{
    for (int i = 0; i < e->contents->n_entries; i++) {
        const leap_trace_entry *entry = &e->contents->entries[i];
        const int64_t count = leap_selection_count(selection, entry);
        if (count == 0 || entry->group == LEAP_TRACE_SAMPLE_STATS)
            continue;
        if (leap_trace_reader_need_draws_of(e->reader, entry, err) != LEAP_OK) {
            if (selection->keep.count > 0)
                return LEAP_BAD_INPUT;
            fprintf(leap_messages(), "warning: %s, so it is left out\n", err->message);
            continue;
        }
        if (count < leap_shape_count(&entry->shape))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "Stan CSV holds whole variables, not a part of %s", entry->name);
        if (!is_stan_name(entry->name))
            return LEAP_FAIL(err, LEAP_BAD_INPUT,
                             "Stan CSV cannot hold the name '%s'; choose others with --keep",
                             entry->name);
        e->fields[e->n_fields++] = (field){.entry = entry, .count = count};
    }
    return LEAP_OK;
}

static leap_status plan(exporter *e, const leap_selection *selection, leap_error *err)
{
    e->is_tuned = read_step_size(e, 0) > 0;
    e->n_statistics = e->is_tuned ? LEAP_COUNT(STATISTICS) : N_FIXED_STATISTICS;
    e->fields = calloc((size_t)e->contents->n_entries + LEAP_COUNT(STATISTICS), sizeof *e->fields);
    if (!e->fields)
        return LEAP_OUT_OF_MEMORY(err);
    for (; e->n_fields < e->n_statistics; e->n_fields++) {
        const char *name = STATISTICS[e->n_fields][0];
        e->fields[e->n_fields] = (field){
            .entry = leap_trace_reader_find(e->reader, LEAP_TRACE_SAMPLE_STATS, name), .count = 1};
    }
    const leap_status st = add_variables(e, selection, err);
    if (st != LEAP_OK)
        return st;
    double n_columns = 0;
    for (int i = 0; i < e->n_fields; i++)
        n_columns += (double)e->fields[i].count;
    e->batch_draws = leap_min((int64_t)(BATCH_VALUES / n_columns) + 1, e->contents->n_draws);
    for (field *f = e->fields; f < e->fields + e->n_fields; f++) {
        f->values = calloc((size_t)f->count + 1, (size_t)e->batch_draws * sizeof *f->values);
        if (!f->values)
            return LEAP_OUT_OF_MEMORY(err);
    }
    return LEAP_OK;
}

/* The row-major position of the element that is nth when the first index moves fastest. */
static int64_t find_column_major(const leap_shape *shape, int64_t nth)
{
    if (shape->rank < 2)
        return nth;
    int64_t position = 0;
    for (int axis = 0; axis < shape->rank; nth /= shape->dims[axis++])
        position = position * shape->dims[axis] + nth % shape->dims[axis];
    return position;
}

/* As in theta.1.2, and t:2.1 for the first element of a tuple's second member. */
static void print_names(const field *f, FILE *stream)
{
    const leap_shape *shape = &f->entry->shape;
    for (int64_t nth = 0; nth < f->count; nth++) {
        fputc(',', stream);
        for (const char *c = f->entry->name; *c; c++)
            fputc(*c == '.' ? ':' : *c, stream);
        int64_t index[LEAP_MAX_RANK];
        leap_shape_locate(shape, find_column_major(shape, nth), index);
        for (int axis = 0; axis < shape->rank; axis++)
            fprintf(stream, ".%" PRId64, index[axis] + 1);
    }
}

static void print_adaptation(const exporter *e, int64_t chain, FILE *stream)
{
    fprintf(stream,
            "# Adaptation terminated\n# Step size = %.17g\n"
            "# Diagonal elements of inverse mass matrix:\n# ",
            read_step_size(e, chain));
    for (int64_t i = 0; chain < e->tuned.n_chains && i < e->tuned.n_parameters; i++)
        fprintf(stream, "%s%.6g", i > 0 ? ", " : "", leap_tuned_diagonal(&e->tuned, chain, i));
    fputc('\n', stream);
}

/* CmdStan's readers rely on these comments, and on their order. */
static void print_head(const exporter *e, int64_t chain, FILE *stream)
{
    const int64_t thin = integer_or(e, "thin", 1);
    fprintf(stream,
            "# stan_version_major = 2\n# stan_version_minor = 39\n# stan_version_patch = "
            "0\n" LEAP_STAN_CSV_MODEL "# method = sample\n#   sample\n"
            "#     num_samples = %" PRId64 "\n#     num_warmup = %" PRId64 "\n"
            "#     save_warmup = false\n#     thin = %" PRId64 "\n#     algorithm = %s\n",
            e->contents->n_draws * thin, count_warmup(e), thin,
            e->is_tuned ? "hmc" : "fixed_param");
    if (e->is_tuned)
        fprintf(stream,
                "#       hmc\n#         engine = nuts\n#           nuts\n"
                "#             max_depth = %" PRId64 "\n#         metric = diag_e\n",
                integer_or(e, "max_depth", 10));
    fprintf(stream, LEAP_STAN_CSV_ID "# random\n#   seed = %" PRId64 "\n", chain + 1,
            integer_or(e, "seed", 0));
    for (int i = 0; i < e->n_statistics; i++)
        fprintf(stream, "%s%s", i > 0 ? "," : "", STATISTICS[i][1]);
    for (int i = e->n_statistics; i < e->n_fields; i++)
        print_names(&e->fields[i], stream);
    fputc('\n', stream);
    if (e->is_tuned)
        print_adaptation(e, chain, stream);
}

/* All ranks take the same time. The trace does not tell warm-up's apart. */
static void print_time(const exporter *e, FILE *stream)
{
    const int64_t n_ranks = leap_min(integer_or(e, "ranks", 1), INT32_MAX);
    double *by_rank = calloc((size_t)n_ranks, sizeof *by_rank), seconds = 0;
    for (leap_time_part part = LEAP_TIME_KERNEL; by_rank && part < LEAP_N_TIMES; part++) {
        if (leap_trace_reader_numbers(e->reader, leap_time_name(part), by_rank, n_ranks))
            seconds += by_rank[0] / 1e6;
    }
    free(by_rank);
    fprintf(stream,
            "# \n#  Elapsed Time: 0 seconds (Warm-up)\n#                %.3f seconds (Sampling)\n"
            "#                %.3f seconds (Total)\n# \n",
            seconds, seconds);
}

static void print_draw(const exporter *e, int64_t draw, FILE *stream)
{
    for (const field *f = e->fields; f < e->fields + e->n_fields; f++) {
        for (int64_t nth = 0; nth < f->count; nth++) {
            if (f > e->fields)
                fputc(',', stream);
            const int64_t position = f->entry ? find_column_major(&f->entry->shape, nth) : 0;
            leap_csv_print_number(stream, f->values[draw * f->count + position]);
        }
    }
    fputc('\n', stream);
}

static leap_status print_chain(const exporter *e, int64_t chain, FILE *stream, leap_error *err)
{
    print_head(e, chain, stream);
    const int64_t n_draws = e->contents->n_draws;
    leap_status st = LEAP_OK;
    for (int64_t first = 0; st == LEAP_OK && first < n_draws && !ferror(stream);
         first += e->batch_draws) {
        const leap_share draws = {chain * n_draws + first,
                                  leap_min(e->batch_draws, n_draws - first)};
        for (const field *f = e->fields; st == LEAP_OK && f < e->fields + e->n_fields; f++) {
            int64_t count = 0;
            if (f->entry)
                st = leap_trace_reader_read_draws(e->reader, f->entry, draws, 0, f->count,
                                                  f->values, &count, err);
        }
        for (int64_t draw = 0; st == LEAP_OK && draw < draws.count; draw++)
            print_draw(e, draw, stream);
    }
    print_time(e, stream);
    return st;
}

/* From version 2, cmdstanpy takes the settings from this file and not from the comments. */
static leap_status print_config(const exporter *e, FILE *stream, leap_error *err)
{
    const int64_t thin = integer_or(e, "thin", 1);
    fprintf(stream,
            "{\n  \"stan_major_version\": \"2\", \"stan_minor_version\": \"39\", "
            "\"stan_patch_version\": \"0\",\n  \"model_name\": \"leapshard_model\",\n"
            "  \"method\": {\"value\": \"sample\", \"sample\": {\n"
            "    \"num_samples\": %" PRId64 ", \"num_warmup\": %" PRId64
            ", \"save_warmup\": false, "
            "\"thin\": %" PRId64 ", \"num_chains\": %" PRId64 ",\n"
            "    \"algorithm\": {\"value\": \"%s\", \"hmc\": {\"engine\": "
            "{\"value\": \"nuts\", \"nuts\": {\"max_depth\": %" PRId64 "}}}}}},\n"
            "  \"id\": 1,\n  \"random\": {\"seed\": %" PRId64 "},\n  \"output\": {\"file\": ",
            e->contents->n_draws * thin, count_warmup(e), thin, e->contents->n_chains,
            e->is_tuned ? "hmc" : "fixed_param", integer_or(e, "max_depth", 10),
            integer_or(e, "seed", 0));
    char *names = NULL;
    size_t n_bytes = 0;
    FILE *list = open_memstream(&names, &n_bytes);
    for (int64_t chain = 0; list && chain < e->contents->n_chains; chain++)
        fprintf(list, "%s%s", chain > 0 ? "," : "", basename(name_chain(e, chain).path));
    const bool is_listed = list && fclose(list) == 0 && names;
    if (is_listed)
        leap_json_print_string(stream, names);
    free(names);
    fputs("}\n}\n", stream);
    return is_listed ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

static leap_status write_files(const exporter *e, FILE *listing, leap_error *err)
{
    const char *stem = e->options->stem;
    const bool overwrite = e->options->overwrite;
    const int64_t n_chains = e->contents->n_chains;
    leap_status st = LEAP_OK;
    for (int64_t chain = 0; st == LEAP_OK && chain < n_chains; chain++)
        st = leap_text_file_check(name_chain(e, chain).path, overwrite, err);
    leap_text_file config = {0};
    if (st == LEAP_OK)
        st = leap_text_file_open(&config, leap_stan_csv_name(stem, 1, true).path, overwrite, NULL,
                                 err);
    if (st == LEAP_OK)
        st = leap_stan_csv_drop_older(&config, stem, n_chains, overwrite, err);
    for (int64_t chain = 0; st == LEAP_OK && chain < n_chains; chain++) {
        st = leap_text_file_add(&config, name_chain(e, chain).path, err);
        if (st == LEAP_OK)
            st = print_chain(e, chain, config.companion_stream, err);
    }
    if (st == LEAP_OK)
        st = print_config(e, config.stream, err);
    st = leap_text_file_close(&config, st, err);
    for (int64_t chain = 0; st == LEAP_OK && chain < n_chains; chain++)
        fprintf(listing, "%s\n", name_chain(e, chain).path);
    return st;
}

leap_status leap_stan_csv_write(leap_trace_reader *reader, const leap_stan_csv_options *options,
                                FILE *listing, leap_error *err)
{
    exporter e = {reader, leap_trace_reader_contents(reader), .options = options};
    leap_selection selection = {0};
    leap_status st = leap_trace_reader_need_draws(reader, err);
    if (st == LEAP_OK)
        st = leap_selection_read(reader, options->keep, options->drop, &selection, err);
    if (st == LEAP_OK)
        st = leap_tuned_read_any(leap_trace_reader_path(reader), &e.tuned, err);
    if (st == LEAP_OK)
        st = plan(&e, &selection, err);
    if (st == LEAP_OK)
        st = write_files(&e, listing, err);
    for (int i = 0; i < e.n_fields; i++)
        free(e.fields[i].values);
    free(e.fields);
    free(e.tuned.values);
    leap_selection_clear(&selection);
    return st;
}
