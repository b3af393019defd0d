/* Runs a task, and leaves the caller's process as it was. */
#include <fenv.h>
#include <locale.h>
#include <string.h>

#include "api/task.h"
#include "io/hdf5/h5.h"
#include "job/inputs.h"
#include "mpi/native.h"
#include "sample/stop.h"

/* The console, the signals and HDF5 belong to the process. */
static atomic_flag is_running = ATOMIC_FLAG_INIT;

/* NULL for the help, the manual and the version. */
static const leap_command *command_to_run(const leap_arguments *arguments)
{
    return arguments->action == LEAP_ACTION_RUN ? arguments->command : NULL;
}

/* Refuses a caller's density that is incomplete, or that the command or its options contradict. */
static leap_status check_callback(const leap_task *task, leap_error *err)
{
    const leap_run_options *options = &task->arguments.options;
    const leap_callback *callback = &task->callback;
    const leap_command *command = task->arguments.command;
    if (!callback->density || callback->n_parameters == 0)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "a density needs both leap_task_set_density and leap_task_add_parameter");
    if (!leap_command_takes(command, "--init") && !leap_command_takes(command, "--at"))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s cannot work from a density", command->name);
    if (options->input.program || leap_inputs_are_given(&options->input.data))
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "a task with a density takes no program and no data");
    const leap_device_option device =
        callback->where == LEAP_DENSITY_ON_HOST ? LEAP_DEVICE_CPU : LEAP_DEVICE_CUDA;
    if (options->layout.device != LEAP_DEVICE_AUTO && options->layout.device != device)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "--device names another device than the density's");
    if (options->layout.n_threads > 1)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "--threads must be 1 for a density, which may start threads of its own");
    return LEAP_OK;
}

/* Local. instead is NULL, or replaces the command's driver. */
static leap_status check_task(const leap_task *task, leap_driver *instead, leap_error *err)
{
    *err = task->err;
    if (task->set_up != LEAP_OK)
        return task->set_up;
    const leap_command *command = command_to_run(&task->arguments);
    if (instead && !(command && leap_command_takes(command, "--init")))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "only a command that has --init can check its gradient");
    if (!command)
        return LEAP_OK;
    const bool has_callback = task->callback.density || task->callback.n_parameters > 0;
    const leap_status st = has_callback ? check_callback(task, err) : LEAP_OK;
    return st == LEAP_OK ? leap_arguments_check(&task->arguments, !has_callback, !instead, err)
                         : st;
}

static leap_status run_alone(const leap_arguments *arguments, const leap_command_call *call,
                             leap_error *err)
{
    const leap_command *command = command_to_run(arguments);
    if (command)
        return command->run(call, err);
    if (arguments->action == LEAP_ACTION_HELP)
        leap_help_print(arguments->command, leap_results());
    else if (arguments->action == LEAP_ACTION_MANUAL)
        leap_manual_print(leap_results());
    else
        fputs("leapshard " LEAP_VERSION "\n", leap_results());
    return LEAP_OK;
}

/* Collective, and agreed. Ranks with different commands or options would wait for each other for
 * ever, or mix two runs. Paths may differ, and so may threads. */
static leap_status check_alike(leap_comm *world, const leap_arguments *arguments, leap_error *err)
{
    const leap_command *command = command_to_run(arguments);
    int64_t kind = command ? command->bit : 0, first = kind;
    leap_comm_broadcast(world, &first, sizeof first, 0);
    const char *unlike = first != kind ? "commands" : NULL;
    for (const leap_option *option = leap_options; option->name; option++) {
        if (!(option->commands & first) || strcmp(option->name, "--threads") == 0)
            continue;
        uint64_t own = leap_option_digest(option, &arguments->options), of_first = own;
        leap_comm_broadcast(world, &of_first, sizeof of_first, 0);
        unlike = !unlike && own != of_first ? option->name : unlike;
    }
    if (unlike)
        leap_error_set(err, "ranks 0 and %d were given different %s", leap_comm_rank(world),
                       unlike);
    return leap_comm_agree(world, unlike ? LEAP_BAD_INPUT : LEAP_OK, err);
}

/* world is NULL without MPI. */
static leap_status agree(leap_comm *world, leap_status st, leap_error *err)
{
    return world ? leap_comm_agree(world, st, err) : st;
}

/* Collective, and agreed. Rank 0 alone replaces files, so it alone checks their paths. */
static leap_status check_and_run(const leap_task *task, leap_comm *world, leap_driver *instead,
                                 leap_error *err)
{
    const leap_arguments *arguments = &task->arguments;
    const leap_command *command = command_to_run(arguments);
    leap_status st = LEAP_OK;
    if (command && !instead && leap_console_is_first())
        st = leap_paths_check(&arguments->options, command->writes, err);
    st = agree(world, st, err);
    if (st == LEAP_OK && world)
        st = check_alike(world, arguments, err);
    if (st != LEAP_OK)
        return st;
    const leap_command_call call = {
        .options = &arguments->options,
        .world = world,
        .callback = task->callback.density ? &task->callback : NULL,
        .owns_process = task->give_up != NULL,
    };
    if (command && command->is_collective)
        return (instead ? instead : command->run)(&call, err);
    return agree(world, leap_console_is_first() ? run_alone(arguments, &call, err) : LEAP_OK, err);
}

static void print(void *context, bool is_result, const char *text, size_t n_bytes)
{
    const leap_task *task = context;
    if (task && task->print)
        task->print(task->print_context, is_result, text, n_bytes);
}

/* world is NULL without MPI. */
static leap_status run_on(leap_task *task, leap_comm *world, leap_driver *instead, leap_error *err)
{
    const leap_console console = {print, task, world ? leap_comm_rank(world) : 0,
                                  task ? task->n_columns : 0};
    leap_status st = LEAP_OUT_OF_MEMORY(err);
    if (leap_console_open(&console) && task)
        st = check_task(task, instead, err);
    if (st == LEAP_OK && !world && leap_task_needs_mpi(task))
        st = LEAP_FAIL(err, LEAP_BAD_INPUT, "%s needs a communicator",
                       task->arguments.command->name);
    st = agree(world, st, err);
    if (st == LEAP_OK && task) {
        /* The command keeps HDF5 silent to its end: see leap_h5_end. */
        const leap_h5_handler callers =
            task->give_up ? (leap_h5_handler){0} : leap_h5_take_handler();
        leap_stop_prepare(&task->must_stop, task->give_up);
        st = check_and_run(task, world, instead, err);
        task->must_stop = false;
        leap_h5_restore_handler(callers);
    }
    leap_console_close();
    return st;
}

/* Numbers are read and written with a point, and NaN and infinity must not trap. */
static leap_status run_in_default_environment(leap_task *task, MPI_Comm comm, leap_driver *instead,
                                              leap_error *err)
{
    leap_comm *world = NULL;
    leap_status st = comm == MPI_COMM_NULL ? LEAP_OK : leap_comm_join(comm, &world, err);
    if (st != LEAP_OK)
        return st;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers = uselocale(plain);
    fenv_t arithmetic;
    fegetenv(&arithmetic);
    fesetenv(FE_DFL_ENV);
    st = run_on(task, world, instead, err);
    fesetenv(&arithmetic);
    uselocale(callers);
    freelocale(plain);
    leap_comm_leave(world);
    return st;
}

static int run(leap_task *task, MPI_Comm comm, leap_driver *instead)
{
    leap_error err = {"a process runs one task at a time"};
    leap_status st = LEAP_BAD_INPUT;
    if (!atomic_flag_test_and_set(&is_running)) {
        st = run_in_default_environment(task, comm, instead, &err);
        atomic_flag_clear(&is_running);
    }
    if (task)
        leap_error_set(&task->err, "%s", st == LEAP_OK ? "" : err.message);
    return (int)st;
}

int leap_task_run(leap_task *task, MPI_Comm comm)
{
    return run(task, comm, NULL);
}

int leap_task_check_gradient(leap_task *task, MPI_Comm comm)
{
    return run(task, comm, leap_run_check_gradient);
}
