/* The calls of include/leapshard.h that set a task up. */
#include "api/task.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"

/* The arguments of one call, whichever it has. */
typedef struct {
    leap_task *task;
    const char *name, *text;
    int count;
    char *const *words;
    const int64_t *sizes;
    const void *values;
    bool is_int;
} call;

const char *leap_version(void)
{
    return LEAP_VERSION;
}

/* Unless an earlier call has failed, runs work in the task's arena. work fails by abandoning the
 * arena. */
static int change(void (*work)(void *context), call *c)
{
    leap_task *task = c->task;
    if (!task)
        return LEAP_FAILED;
    if (task->set_up != LEAP_OK)
        return (int)task->set_up;
    /* Clears the message of an earlier run. */
    task->err.message[0] = '\0';
    /* glibc keeps the C locale ready, so this cannot fail. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers = uselocale(plain);
    task->set_up = leap_arena_run(task->arguments.arena, work, c, &task->err);
    uselocale(callers);
    freelocale(plain);
    return (int)task->set_up;
}

static void require(const call *c, leap_status st, const leap_error *err)
{
    if (st != LEAP_OK)
        leap_arena_abandon(c->task->arguments.arena, st, "%s", err->message);
}

static const char *copy(const call *c, const char *text)
{
    return leap_arena_format(c->task->arguments.arena, "%s", text ? text : "");
}

static leap_task *create(void (*work)(void *context), call c)
{
    c.task = calloc(1, sizeof *c.task);
    leap_arena *arena = leap_arena_create();
    if (!c.task || !arena) {
        free(c.task);
        leap_arena_destroy(arena);
        return NULL;
    }
    c.task->arguments.arena = arena;
    change(work, &c);
    return c.task;
}

static void begin(void *context)
{
    const call *c = context;
    leap_error err;
    require(c, leap_arguments_begin(&c->task->arguments, copy(c, c->name), &err), &err);
    if (c->text)
        require(c, leap_arguments_add_file(&c->task->arguments, copy(c, c->text), &err), &err);
}

leap_task *leap_task_create(const char *command, const char *file)
{
    return create(begin, (call){.name = command, .text = file});
}

static void parse(void *context)
{
    const call *c = context;
    const char **words = NULL;
    int n_words = 0;
    while (n_words < c->count)
        LEAP_APPEND(c->task->arguments.arena, words, n_words, copy(c, c->words[n_words]));
    leap_error err;
    require(c, leap_arguments_parse(&c->task->arguments, n_words, words, &err), &err);
}

leap_task *leap_task_parse(int n_words, char *const *words)
{
    return create(parse, (call){.count = n_words, .words = words});
}

void leap_task_destroy(leap_task *task)
{
    if (task)
        leap_arena_destroy(task->arguments.arena);
    free(task);
}

static void set(void *context)
{
    const call *c = context;
    leap_arguments *arguments = &c->task->arguments;
    if (arguments->action != LEAP_ACTION_RUN)
        leap_arena_abandon(arguments->arena, LEAP_BAD_INPUT,
                           "the help and the version take no options");
    const char *given = copy(c, c->name);
    const char *name = leap_arena_format(arguments->arena, "--%s", given + strspn(given, "-"));
    leap_error err;
    require(c, leap_arguments_set(arguments, name, c->text ? copy(c, c->text) : NULL, &err), &err);
}

int leap_task_set(leap_task *task, const char *option, const char *value)
{
    return change(set, &(call){task, option, .text = value});
}

/* Stan's rule for a name, which also keeps it from being anything else in a program or a trace. */
static bool is_name(const char *text)
{
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return strspn(text, LETTERS) > 0 && text[strspn(text, LETTERS "0123456789_")] == '\0';
}

static leap_data_request copy_declaration(const call *c, int64_t min_size)
{
    enum { MAX_AXES = LEAP_MAX_RANK - 2 };
    leap_arena *arena = c->task->arguments.arena;
    const char *name = copy(c, c->name);
    if (c->count < 0 || c->count > MAX_AXES || (c->count > 0 && !c->sizes))
        leap_arena_abandon(arena, LEAP_BAD_INPUT, "%s needs a rank from 0 to %d, and as many sizes",
                           name, MAX_AXES);
    int64_t *sizes = LEAP_NEW(arena, int64_t, (size_t)c->count);
    double n_values = 1.0;
    for (int d = 0; d < c->count; d++) {
        sizes[d] = c->sizes[d];
        n_values *= (double)sizes[d];
        if (sizes[d] < min_size || n_values > 0x1p40)
            leap_arena_abandon(arena, LEAP_BAD_INPUT, "%s cannot have the size %lld", name,
                               (long long)sizes[d]);
    }
    return (leap_data_request){name, c->is_int, c->count, sizes};
}

static void set_array(void *context)
{
    const call *c = context;
    leap_arena *arena = c->task->arguments.arena;
    const leap_data_request declared = copy_declaration(c, 0);
    if (!c->values && leap_shape_count_of(declared.rank, declared.dims) > 0)
        leap_arena_abandon(arena, LEAP_BAD_INPUT, "the values of %s are NULL", declared.name);
    const leap_held_array array = {declared.name, c->is_int, declared.rank, declared.dims,
                                   c->values};
    leap_held_arrays *arrays = &c->task->arguments.options.input.data.reading.held;
    for (int i = 0; i < arrays->count; i++) {
        if (strcmp(arrays->items[i].name, array.name) == 0) {
            arrays->items[i] = array;
            return;
        }
    }
    LEAP_APPEND(arena, arrays->items, arrays->count, array);
}

int leap_task_set_reals(leap_task *task, const char *name, int rank, const int64_t *sizes,
                        const double *values)
{
    return change(set_array, &(call){task, name, .count = rank, .sizes = sizes, .values = values});
}

int leap_task_set_ints(leap_task *task, const char *name, int rank, const int64_t *sizes,
                       const int *values)
{
    return change(set_array, &(call){task, name, .count = rank, .sizes = sizes, .values = values,
                                     .is_int = true});
}

static void add_parameter(void *context)
{
    const call *c = context;
    leap_arena *arena = c->task->arguments.arena;
    leap_callback *callback = &c->task->callback;
    const leap_data_request parameter = copy_declaration(c, 1);
    if (!is_name(parameter.name))
        leap_arena_abandon(
            arena, LEAP_BAD_INPUT,
            "a parameter's name is a letter and then letters, digits and underscores, not '%s'",
            parameter.name);
    LEAP_APPEND(arena, callback->parameters, callback->n_parameters, parameter);
}

int leap_task_add_parameter(leap_task *task, const char *name, int rank, const int64_t *sizes)
{
    return change(add_parameter, &(call){task, name, .count = rank, .sizes = sizes});
}

int leap_task_set_density(leap_task *task, leap_density *density, void *context, int where)
{
    if (!task)
        return LEAP_FAILED;
    if (task->set_up == LEAP_OK &&
        (!density || where < LEAP_DENSITY_ON_HOST || where > LEAP_DENSITY_IN_CUDA_GRAPH))
        task->set_up =
            LEAP_FAIL(&task->err, LEAP_BAD_INPUT,
                      "leap_task_set_density needs a function and a LEAP_DENSITY_ value");
    task->callback.density = density;
    task->callback.context = context;
    task->callback.where = where;
    return (int)task->set_up;
}

void leap_task_set_printer(leap_task *task, leap_printer *print, void *context, int n_columns)
{
    if (!task)
        return;
    task->print = print;
    task->print_context = context;
    task->n_columns = n_columns > 0 ? n_columns : 0;
}

void leap_task_own_process(leap_task *task, void (*give_up)(void))
{
    if (task)
        task->give_up = give_up;
}

void leap_task_stop(leap_task *task)
{
    if (task)
        task->must_stop = true;
}

int leap_task_needs_mpi(const leap_task *task)
{
    return task && task->set_up == LEAP_OK && task->arguments.action == LEAP_ACTION_RUN &&
           task->arguments.command->is_collective;
}

const char *leap_task_message(const leap_task *task)
{
    return task ? task->err.message : "out of memory";
}
