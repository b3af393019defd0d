#include "job/axis_labels.h"

#include <stdlib.h>

#include "jit/declarations.h"

typedef struct {
    leap_axis_labels *labels;
    const leap_program *program;
    const leap_model_info *info;
    const leap_data *data;
    leap_axes axes;
    const char *const **by_axis; /* the copies so far */
    char *printed;               /* the latest text of the record, which the caller frees */
} copying;

static const char *const *copy_axis(const copying *c, const leap_output *output, int axis)
{
    const int found = leap_data_axis(&(leap_data_options){.axes = c->axes}, output->name, axis);
    int64_t count = 0;
    const char *const *given = found >= 0 ? leap_data_axis_labels(c->data, found, &count) : NULL;
    if (!given || count != output->dims[axis])
        return NULL;
    if (c->by_axis[found])
        return c->by_axis[found];
    const char **copies = LEAP_NEW(c->labels->arena, const char *, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        copies[i] = leap_arena_format(c->labels->arena, "%s", given[i]);
    return c->by_axis[found] = copies;
}

static leap_variable_labels *copy_list(const copying *c, const leap_output *list, int count)
{
    leap_arena *arena = c->labels->arena;
    leap_variable_labels *copies = LEAP_NEW(arena, leap_variable_labels, (size_t)count);
    for (int i = 0; i < count; i++) {
        copies[i].by_axis = LEAP_NEW(arena, const char *const *, (size_t)list[i].rank);
        for (int axis = 0; axis < list[i].rank; axis++)
            copies[i].by_axis[axis] = copy_axis(c, &list[i], axis);
    }
    return copies;
}

typedef enum { LABELS, AXES, COLUMNS } record_text;

static const char *print_text(copying *c, record_text which)
{
    size_t n_bytes = 0;
    free(c->printed);
    c->printed = NULL;
    FILE *stream = open_memstream(&c->printed, &n_bytes);
    const bool is_printed = stream && (which != AXES || leap_data_print_axes(&c->axes, stream));
    if (stream && which != AXES)
        (which == LABELS ? leap_data_print_labels : leap_data_print_columns)(c->data, stream);
    if (!stream || fclose(stream) != 0 || !is_printed)
        leap_arena_abandon(c->labels->arena, LEAP_FAILED, "out of memory");
    return leap_arena_format(c->labels->arena, "%s", c->printed);
}

static void copy_all(void *context)
{
    copying *c = context;
    leap_axis_labels *labels = c->labels;
    c->axes = leap_declarations_find_axes(labels->arena, c->program);
    c->by_axis = LEAP_NEW(labels->arena, const char *const *, (size_t)c->axes.count);
    labels->of_outputs = copy_list(c, c->info->outputs, c->info->n_outputs);
    labels->of_given = copy_list(c, c->info->given, c->info->n_given);
    labels->record.labels = print_text(c, LABELS);
    labels->record.axes = print_text(c, AXES);
    labels->record.columns = print_text(c, COLUMNS);
}

leap_status leap_axis_labels_copy(leap_axis_labels *labels, const leap_program *program,
                                  const leap_model_info *info, const leap_data *data,
                                  leap_error *err)
{
    *labels = (leap_axis_labels){.arena = leap_arena_create()};
    copying c = {labels, program, info, .data = data};
    const leap_status st =
        labels->arena ? leap_arena_run(labels->arena, copy_all, &c, err) : LEAP_OUT_OF_MEMORY(err);
    free(c.printed);
    return st;
}

static void find_axes_from_one(void *context)
{
    copying *c = context;
    c->axes = leap_declarations_find_axes(c->labels->arena, c->program);
    for (int i = 0; i < c->axes.count; i++)
        c->axes.items[i].is_count = false;
    c->labels->record.axes = print_text(c, AXES);
}

const char *leap_axis_labels_find_axes(leap_arena *arena, const char *name, const char *text)
{
    leap_error ignored;
    leap_program *program = NULL;
    leap_axis_labels labels = {.arena = arena};
    leap_program_create(name, text, &program, &ignored);
    copying c = {.labels = &labels, .program = program};
    if (program)
        leap_arena_run(arena, find_axes_from_one, &c, &ignored);
    free(c.printed);
    leap_program_destroy(program);
    return labels.record.axes;
}
