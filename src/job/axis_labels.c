#include "job/axis_labels.h"

#include <stdlib.h>

#include "jit/declarations.h"

struct leap_axis_labels {
    leap_arena *arena;
    const char *const ***by_output, *const ***by_given;
    char *texts[3]; /* of the record, by LABELS, AXES and COLUMNS */
};

typedef struct {
    leap_axis_labels *labels;
    const leap_program *program;
    const leap_model_info *info;
    const leap_data *data;
    leap_axes axes;
    const char *const **by_axis; /* the copies so far */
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

static const char *const ***copy_list(const copying *c, const leap_output *list, int count)
{
    leap_arena *arena = c->labels->arena;
    const char *const ***copies = LEAP_NEW(arena, const char *const **, (size_t)count);
    for (int i = 0; i < count; i++) {
        copies[i] = LEAP_NEW(arena, const char *const *, (size_t)list[i].rank);
        for (int axis = 0; axis < list[i].rank; axis++)
            copies[i][axis] = copy_axis(c, &list[i], axis);
    }
    return copies;
}

static void copy_all(void *context)
{
    copying *c = context;
    c->axes = leap_declarations_find_axes(c->labels->arena, c->program);
    c->by_axis = LEAP_NEW(c->labels->arena, const char *const *, (size_t)c->axes.count);
    c->labels->by_output = copy_list(c, c->info->outputs, c->info->n_outputs);
    c->labels->by_given = copy_list(c, c->info->given, c->info->n_given);
}

enum { LABELS, AXES, COLUMNS };

/* False when memory is exhausted. */
static bool print_text(const copying *c, int which)
{
    size_t n_bytes = 0;
    FILE *stream = open_memstream(&c->labels->texts[which], &n_bytes);
    if (!stream)
        return false;
    const bool ok = which != AXES || leap_data_print_axes(&c->axes, stream);
    if (which != AXES)
        (which == LABELS ? leap_data_print_labels : leap_data_print_columns)(c->data, stream);
    return fclose(stream) == 0 && ok;
}

leap_status leap_axis_labels_create(const leap_program *program, const leap_model_info *info,
                                    const leap_data *data, leap_axis_labels **out, leap_error *err)
{
    leap_axis_labels *labels = calloc(1, sizeof *labels);
    if (labels)
        labels->arena = leap_arena_create();
    copying c = {labels, program, info, .data = data};
    leap_status st = labels && labels->arena ? leap_arena_run(labels->arena, copy_all, &c, err)
                                             : LEAP_OUT_OF_MEMORY(err);
    for (int which = LABELS; st == LEAP_OK && which <= COLUMNS; which++)
        st = print_text(&c, which) ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
    if (st != LEAP_OK) {
        leap_axis_labels_destroy(labels);
        labels = NULL;
    }
    *out = labels;
    return st;
}

void leap_axis_labels_destroy(leap_axis_labels *labels)
{
    if (!labels)
        return;
    leap_arena_destroy(labels->arena);
    for (size_t i = 0; i < LEAP_COUNT(labels->texts); i++)
        free(labels->texts[i]);
    free(labels);
}

const char *const *const *leap_axis_labels_of(const leap_axis_labels *labels, int output)
{
    return labels->by_output[output];
}

const char *const *const *leap_axis_labels_of_given(const leap_axis_labels *labels, int given)
{
    return labels->by_given[given];
}

leap_data_record leap_axis_labels_record(const leap_axis_labels *labels)
{
    return (leap_data_record){labels->texts[LABELS], labels->texts[AXES], labels->texts[COLUMNS]};
}

static void find_axes_from_one(void *context)
{
    copying *c = context;
    c->axes = leap_declarations_find_axes(c->labels->arena, c->program);
    for (int i = 0; i < c->axes.count; i++)
        c->axes.items[i].is_count = false;
}

char *leap_axis_labels_find_axes(const char *name, const char *text)
{
    leap_error ignored;
    leap_program *program = NULL;
    leap_axis_labels labels = {.arena = leap_arena_create()};
    leap_program_create_from_text(name, text, &program, &ignored);
    copying c = {.labels = &labels, .program = program};
    if (labels.arena && program &&
        leap_arena_run(labels.arena, find_axes_from_one, &c, &ignored) == LEAP_OK)
        print_text(&c, AXES);
    leap_arena_destroy(labels.arena);
    leap_program_destroy(program);
    return labels.texts[AXES];
}
