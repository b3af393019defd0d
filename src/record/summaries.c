#include "record/summaries.h"

#include <string.h>

#include "base/spelling.h"

#define TABLE "summaries"
#define COUNT_FIELD "draws"
#define SCALARS_FIELD "scalars"

enum { SCALAR_WORDS = sizeof(leap_running) / sizeof(double) };

static bool is_named(const char *name, const char *variable)
{
    const size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 &&
           (variable[length] == '\0' || variable[length] == '.');
}

bool leap_summaries_include(leap_words names, const char *variable)
{
    for (int i = 0; i < names.count; i++) {
        if (is_named(names.words[i], variable))
            return true;
    }
    return false;
}

static leap_status check_name(const leap_model_info *info, const char *name, leap_error *err)
{
    leap_spelling spelling = {.typed = name};
    for (int i = 0; i < info->n_outputs; i++) {
        if (is_named(name, info->outputs[i].name))
            return LEAP_OK;
        leap_spelling_offer(&spelling, info->outputs[i].name);
    }
    leap_error_set(err,
                   "--summarise names '%s', which is not one of the variables that the program "
                   "writes and that --keep and --drop leave",
                   name);
    if (spelling.nearest)
        leap_error_set(err, "%s; did you mean %s?", err->message, spelling.nearest);
    return LEAP_BAD_INPUT;
}

/* On this rank. Shard 0 has the variables that are not sharded. */
static int64_t count_scalars(const leap_job *job, const leap_output *variable)
{
    return variable->is_sharded || job->grid.shard == 0 ? variable->count : 0;
}

leap_status leap_summaries_open(leap_summaries *summaries, leap_job *job, leap_words names,
                                bool takes_draws, leap_trace_variable *variables, leap_error *err)
{
    const leap_model_info *info = job->info;
    leap_status st = LEAP_OK;
    for (int i = 0; st == LEAP_OK && i < names.count; i++)
        st = check_name(info, names.words[i], err);
    if (st != LEAP_OK || names.count == 0)
        return st;
    leap_summaries *s = summaries;
    s->job = job;
    s->variables = LEAP_ZEROS(&job->memory, const leap_output *, info->n_outputs);
    if (!s->variables)
        return leap_allocations_status(&job->memory, err);
    s->fields[0] = (leap_checkpoint_field){COUNT_FIELD, LEAP_STORED_INT, LEAP_CHECKPOINT_SCALAR};
    s->fields[1] = (leap_checkpoint_field){SCALARS_FIELD, LEAP_STORED_REAL, 0};
    for (int i = 0; i < info->n_outputs; i++) {
        const leap_output *output = &info->outputs[i];
        const int64_t n_all = leap_shape_count_of(output->rank, output->dims);
        if (n_all == 0 || !leap_summaries_include(names, output->name))
            continue;
        variables[i].is_summarised = true;
        variables[i].offset = s->n_scalars;
        s->n_scalars += count_scalars(job, output);
        s->variables[s->n_variables++] = output;
        s->fields[1].length += n_all * SCALAR_WORDS;
    }
    if (!takes_draws)
        return LEAP_OK;
    const double n_bytes =
        (double)s->n_scalars *
        (double)(sizeof(double) + (size_t)job->grid.chains.count * sizeof(leap_running));
    if (job->host_bytes > 0 && job->needed_bytes + n_bytes > job->host_bytes)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "too little memory: --summarise takes %.0f bytes on a rank that has %.0f "
                         "left; use more shards or fewer chains",
                         n_bytes, job->host_bytes - job->needed_bytes);
    s->values = LEAP_ZEROS(&job->memory, double, s->n_scalars);
    s->chains = LEAP_ZEROS(&job->memory, leap_chain_summary, job->grid.chains.count);
    for (int64_t c = 0; s->chains && c < job->grid.chains.count; c++)
        s->chains[c].scalars = LEAP_ZEROS(&job->memory, leap_running, s->n_scalars);
    return leap_allocations_status(&job->memory, err);
}

static int64_t count_chains(const leap_summaries *summaries)
{
    return summaries->n_variables > 0 && summaries->chains ? summaries->job->grid.chains.count : 0;
}

void leap_summaries_add(leap_summaries *summaries, int chain, const double *values)
{
    if (count_chains(summaries) == 0)
        return;
    leap_chain_summary *summary = &summaries->chains[chain];
    if (summary->n_given++ < summary->n_summed)
        return;
    leap_running *scalars = summary->scalars;
    for (int i = 0; i < summaries->n_variables; i++) {
        const leap_output *variable = summaries->variables[i];
        const int64_t count = count_scalars(summaries->job, variable);
        leap_running_add(scalars, values + variable->offset, count, summary->n_summed);
        scalars += count;
    }
    summary->n_summed++;
    summaries->has_new_draws = true;
}

leap_status leap_summaries_store(leap_summaries *summaries, leap_trace *trace, bool is_last,
                                 leap_error *err)
{
    if (summaries->n_variables == 0)
        return LEAP_OK;
    for (int64_t c = 0; c < count_chains(summaries); c++) {
        const leap_chain_summary *summary = &summaries->chains[c];
        for (leap_trace_statistic which = 0; which < LEAP_N_STATISTICS; which++) {
            for (int64_t i = 0; i < summaries->n_scalars; i++)
                summaries->values[i] =
                    leap_running_get(&summary->scalars[i], summary->n_summed, which);
            leap_trace_append_statistic(trace, summaries->job->grid.chains.first + c,
                                        summaries->values);
        }
    }
    return leap_trace_commit_summaries(trace, is_last, err);
}

leap_checkpoint_table leap_summaries_describe(const leap_summaries *summaries)
{
    return (leap_checkpoint_table){TABLE, summaries->job->n_chains, summaries->fields,
                                   LEAP_COUNT(summaries->fields)};
}

/* The file has the whole variable in row-major order from `start`, and there a slab is some equal
 * runs. */
static void move_slab(leap_columns *file, int64_t row, int64_t start, const leap_output *variable,
                      leap_running *scalars, int64_t count)
{
    int64_t length = count, period = 0;
    if (variable->is_sharded) {
        const int axis = variable->axis;
        const int64_t inner =
            leap_shape_count_of(variable->rank - axis - 1, variable->dims + axis + 1);
        start += variable->first * inner;
        length = variable->n_own * inner;
        period = variable->dims[axis] * inner;
    }
    for (int64_t done = 0; done < count; done += length, start += period)
        leap_columns_move(file, row, start * SCALAR_WORDS, length * SCALAR_WORDS, scalars + done);
}

static void move(leap_summaries *summaries, leap_columns *file, bool moves_count)
{
    for (int64_t c = 0; c < count_chains(summaries); c++) {
        const int64_t row = summaries->job->grid.chains.first + c;
        leap_columns_select(file, TABLE, COUNT_FIELD);
        if (moves_count)
            leap_columns_move(file, row, 0, 1, &summaries->chains[c].n_summed);
        leap_running *scalars = summaries->chains[c].scalars;
        leap_columns_select(file, TABLE, SCALARS_FIELD);
        for (int64_t i = 0, start = 0; i < summaries->n_variables; i++) {
            const leap_output *variable = summaries->variables[i];
            const int64_t count = count_scalars(summaries->job, variable);
            move_slab(file, row, start, variable, scalars, count);
            start += leap_shape_count_of(variable->rank, variable->dims);
            scalars += count;
        }
    }
}

void leap_summaries_save(leap_summaries *summaries, leap_columns *file)
{
    move(summaries, file, summaries->job && summaries->job->grid.shard == 0);
}

void leap_summaries_restore(leap_summaries *summaries, leap_columns *file, int64_t n_kept)
{
    move(summaries, file, true);
    for (int64_t c = 0; c < count_chains(summaries); c++)
        summaries->chains[c].n_given = n_kept;
}
