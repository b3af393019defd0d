#include "sample/stop.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/console.h"

enum { URGENT_START_S = 1, START_S = 5, URGENT_STEP_S = 60 };

/* The part of a time limit that is left for the end of the run, besides what has been measured. */
static const double margin_fraction = 0.1, max_margin_s = 30.0;

/* A handler can reach nothing else, and may run in any thread. */
static struct {
    atomic_int signal, stage;
    atomic_int shared_signal; /* this rank's or another's */
    const atomic_bool *is_asked;
    void (*give_up)(void);
} process;

bool leap_stop_is_urgent(void)
{
    return process.signal == SIGTERM || process.signal == SIGINT;
}

static void set_alarm(void)
{
    if (process.signal && process.stage == LEAP_STOP_STARTING)
        alarm(leap_stop_is_urgent() ? URGENT_START_S : START_S);
    else
        alarm(leap_stop_is_urgent() && process.stage == LEAP_STOP_SAMPLING ? URGENT_STEP_S : 0);
}

static void on_stop(int signal)
{
    if (leap_stop_is_urgent())
        return;
    process.signal = process.shared_signal = signal;
    set_alarm();
}

static void on_alarm(int signal)
{
    (void)signal;
    process.give_up();
}

static void catch_signals(void)
{
    static const struct {
        void (*handler)(int);
        int signal;
        unsigned flags;
    } actions[] = {
        {on_alarm, SIGALRM, 0},
        {on_stop, SIGUSR1, 0},
        {on_stop, SIGTERM, 0},
        /* A second interrupt kills. */
        {on_stop, SIGINT, SA_RESETHAND},
    };
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < LEAP_COUNT(actions); i++) {
        const struct sigaction action = {.sa_handler = actions[i].handler,
                                         .sa_flags = (int)(SA_RESTART | actions[i].flags)};
        sigaction(actions[i].signal, &action, NULL);
        sigaddset(&caught, actions[i].signal);
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
}

/* [D-]H:MM:SS or, as squeue alone may say it, M:SS. NaN for anything else. */
static double parse_clock(const char *text, bool may_lack_hours)
{
    double parts[4] = {0}, seconds = 0.0;
    char separators[LEAP_COUNT(parts) + 1] = "";
    size_t n_parts = 0;
    for (char *end = NULL; n_parts < LEAP_COUNT(parts); text = end + 1) {
        if (!isdigit((unsigned char)*text))
            return NAN;
        parts[n_parts] = (double)strtoll(text, &end, 10);
        separators[n_parts++] = *end;
        if (!*end)
            break;
    }
    if (strcmp(separators, "-::") != 0 && strcmp(separators, "::") != 0 &&
        (!may_lack_hours || strcmp(separators, ":") != 0))
        return NAN;
    static const double units_s[] = {1, 60, 3600, 86400};
    for (size_t i = 0; i < n_parts; i++)
        seconds += parts[i] * units_s[n_parts - 1 - i];
    return seconds;
}

static leap_status parse_limit(const char *text, double *limit_s, leap_error *err)
{
    char *end = NULL;
    *limit_s = strcmp(text, "none") == 0 ? INFINITY : strtod(text, &end);
    if (end && *end)
        *limit_s = parse_clock(text, false);
    if (*limit_s > 0.0)
        return LEAP_OK;
    return LEAP_FAIL(err, LEAP_BAD_INPUT,
                     "--time-limit must be a number of seconds above 0, [D-]H:MM:SS or none, not "
                     "'%s'",
                     text);
}

/* Before 23.02, SLURM does not put a job's end in its environment. NaN if squeue does not say. */
static double ask_squeue(char *job)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NAN;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    char *const words[] = {"squeue", "--noheader", "--format", "%i %A %L", "--jobs", job, NULL};
    pid_t child = 0;
    const bool is_running = posix_spawnp(&child, words[0], &actions, NULL, words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    double left_s = NAN;
    FILE *answer = fdopen(ends[0], "r");
    /* The first task of an array has the array's number, which selects all the tasks. */
    for (char id[32], left[32]; answer && fscanf(answer, "%*s %31s %31s", id, left) == 2;)
        left_s = strcmp(id, job) == 0 ? parse_clock(left, true) : left_s;
    if (answer)
        fclose(answer);
    if (is_running)
        waitpid(child, NULL, 0);
    return left_s;
}

static double find_slurm_limit(void)
{
    const char *end = getenv("SLURM_JOB_END_TIME");
    char *job = getenv("SLURM_JOB_ID");
    double left_s = NAN;
    if (end && isdigit((unsigned char)*end))
        left_s = strtod(end, NULL) - (double)time(NULL);
    /* An end that has passed was put off since the job began. */
    if (job && !(left_s > 0.0))
        left_s = ask_squeue(job);
    return left_s > 0.0 ? left_s : INFINITY;
}

void leap_stop_prepare(const atomic_bool *is_asked, void (*give_up)(void))
{
    process.is_asked = is_asked;
    process.give_up = give_up;
    process.signal = process.shared_signal = 0;
    process.stage = LEAP_STOP_STARTING;
}

leap_status leap_stop_begin(leap_stop *stop, leap_comm *world, const char *time_limit,
                            leap_error *err)
{
    const bool is_root = leap_comm_rank(world) == 0;
    if (process.give_up)
        catch_signals();
    const double begin_s = omp_get_wtime();
    double limit_s = INFINITY;
    leap_status st = time_limit ? parse_limit(time_limit, &limit_s, err) : LEAP_OK;
    if (!time_limit && is_root)
        limit_s = find_slurm_limit();
    leap_comm_broadcast(world, &limit_s, sizeof limit_s, 0);
    *stop = (leap_stop){
        .deadline_s = begin_s + limit_s - fmin(margin_fraction * limit_s, max_margin_s),
        .is_from_slurm = !time_limit,
    };
    if (is_root && stop->is_from_slurm && isfinite(limit_s))
        fprintf(leap_messages(), "time limit: %.0f s, to the end of the SLURM allocation\n",
                limit_s);
    return leap_comm_agree(world, st, err);
}

void leap_stop_enter(leap_stop_stage stage)
{
    process.stage = (int)stage;
    if (process.give_up)
        set_alarm();
}

atomic_int *leap_stop_share_signal(void)
{
    return &process.shared_signal;
}

const char *leap_stop_signal(void)
{
    const int signal = process.shared_signal;
    if (signal == 0)
        return *process.is_asked ? "leap_task_stop" : NULL;
    return signal == SIGUSR1 ? "SIGUSR1" : signal == SIGTERM ? "SIGTERM" : "SIGINT";
}

const char *leap_stop_reason(const leap_stop *stop, double needed_s)
{
    if (leap_stop_signal() || omp_get_wtime() + needed_s < stop->deadline_s)
        return leap_stop_signal();
    return stop->is_from_slurm ? "the end of the SLURM allocation" : "--time-limit";
}
