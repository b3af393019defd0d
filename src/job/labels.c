#include "job/labels.h"

#include <stdlib.h>

#include "base/arena.h"

struct leap_labels {
    leap_arena *arena;
    const char *const ***by_output, *const ***by_given;
    char *text;
};

typedef struct {
    leap_labels *labels;
    const leap_program *program;
    const leap_model_info *info;
    const leap_data *data;
} copying;

static const char *const *copy_axis(const copying *c, const leap_output *output, int axis)
{
    const char *size = leap_program_size_name(c->program, output->name, axis);
    int64_t count = 0;
    const char *const *given = size ? leap_data_labels(c->data, size, &count) : NULL;
    if (!given || count != output->dims[axis])
        return NULL;
    const char **copies = LEAP_NEW(c->labels->arena, const char *, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        copies[i] = leap_arena_format(c->labels->arena, "%s", given[i]);
    return copies;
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
    const copying *c = context;
    c->labels->by_output = copy_list(c, c->info->outputs, c->info->n_outputs);
    c->labels->by_given = copy_list(c, c->info->given, c->info->n_given);
}

static leap_status print_all(leap_labels *labels, const leap_data *data, leap_error *err)
{
    size_t n_bytes = 0;
    FILE *stream = open_memstream(&labels->text, &n_bytes);
    if (stream)
        leap_data_print_labels(data, stream);
    return stream && fclose(stream) == 0 ? LEAP_OK : LEAP_OUT_OF_MEMORY(err);
}

leap_status leap_labels_create(const leap_program *program, const leap_model_info *info,
                               const leap_data *data, leap_labels **out, leap_error *err)
{
    leap_labels *labels = calloc(1, sizeof *labels);
    if (labels)
        labels->arena = leap_arena_create();
    leap_status st =
        labels && labels->arena
            ? leap_arena_run(labels->arena, copy_all, &(copying){labels, program, info, data}, err)
            : LEAP_OUT_OF_MEMORY(err);
    if (st == LEAP_OK)
        st = print_all(labels, data, err);
    if (st != LEAP_OK) {
        leap_labels_destroy(labels);
        labels = NULL;
    }
    *out = labels;
    return st;
}

void leap_labels_destroy(leap_labels *labels)
{
    if (!labels)
        return;
    leap_arena_destroy(labels->arena);
    free(labels->text);
    free(labels);
}

const char *const *const *leap_labels_of(const leap_labels *labels, int output)
{
    return labels->by_output[output];
}

const char *const *const *leap_labels_of_given(const leap_labels *labels, int given)
{
    return labels->by_given[given];
}

const char *leap_labels_text(const leap_labels *labels)
{
    return labels->text;
}
