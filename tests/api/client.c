/* A caller of the shared library: client SCENE [OPTION=VALUE...]. Rank 0 of each task prints its
 * status and message. test_tasks.py reads those, and the traces. */
#include <fenv.h>
#include <hdf5.h>
#include <leapshard.h>
#include <locale.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "tests/support/check.h"

typedef struct {
    leap_task *task;
    int64_t n_calls, stop_at, fail_at;
    bool lacks_gradient;
    int64_t wrong; /* the element of the gradient that is off by a thousandth, or -1 */
} behaviour;

/* Element i is normal around i. Each shard gives it a precision of 1 + its own number. */
static int density(void *context, const leap_density_batch *batch)
{
    behaviour *b = context;
    if (++b->n_calls == b->stop_at) {
        leap_task_stop(b->task);
        /* A run looks for the request ten times a second. */
        nanosleep(&(struct timespec){.tv_nsec = 120000000}, NULL);
    }
    for (int p = 0; p < batch->n_points; p++) {
        double *result = batch->results + p * (batch->n_parameters + 1);
        for (int64_t i = 0; i < batch->n_parameters; i++) {
            const double error = batch->positions[p * batch->position_stride + i] - (double)i;
            result[0] -= 0.5 * (1 + batch->shard) * error * error;
            if (!b->lacks_gradient)
                result[1 + i] -= (1 + batch->shard) * error * (i == b->wrong ? 1.001 : 1.0);
        }
    }
    return b->n_calls == b->fail_at ? 7 : 0;
}

static char **options;

static int rank_in(MPI_Comm comm)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static leap_task *with_options(leap_task *task)
{
    for (char **option = options; *option; option++) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*option, "="), *option);
        leap_task_set(task, name, strchr(*option, '=') ? strchr(*option, '=') + 1 : NULL);
    }
    return task;
}

static leap_task *create(behaviour *b, int64_t n_columns)
{
    *b = (behaviour){.task = leap_task_create("sample", NULL), .wrong = -1};
    leap_task_set_density(b->task, density, b, LEAP_DENSITY_ON_HOST);
    leap_task_add_parameter(b->task, "a", 0, NULL);
    leap_task_add_parameter(b->task, "b", 2, (const int64_t[]){2, n_columns});
    return with_options(b->task);
}

/* Every rank must have the same status. */
static void report(leap_task *task, int status, MPI_Comm comm)
{
    int first = status;
    MPI_Bcast(&first, 1, MPI_INT, 0, comm);
    CHECK(status == first);
    if (rank_in(comm) == 0)
        printf("%d %s\n", status, leap_task_message(task));
}

static void run(leap_task *task, MPI_Comm comm)
{
    report(task, leap_task_run(task, comm), comm);
    leap_task_destroy(task);
}

static void on_signal(int signal)
{
    (void)signal;
}

static herr_t on_hdf5_error(hid_t stack, void *context)
{
    (void)stack;
    (void)context;
    return 0;
}

/* Runs the task in a process that has made its own arrangements, and checks that they last. */
static void run_as_guest(leap_task *task, MPI_Comm comm)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGXFSZ};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        signal(signals[i], on_signal);
    H5Eset_auto2(H5E_DEFAULT, on_hdf5_error, NULL);
    MPI_Request waiting;
    int received = 0;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &waiting);
    const char point = *localeconv()->decimal_point;
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    const int traps = fegetexcept(), status = leap_task_run(task, comm);
    CHECK(fegetexcept() == traps && *localeconv()->decimal_point == point);
    fedisableexcept(FE_ALL_EXCEPT);
    MPI_Send(&(int){42}, 1, MPI_INT, rank_in(comm), 0, comm);
    MPI_Wait(&waiting, MPI_STATUS_IGNORE);
    CHECK(received == 42);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        CHECK(signal(signals[i], SIG_DFL) == on_signal);
    H5E_auto2_t handler = NULL;
    CHECK(H5Eget_auto2(H5E_DEFAULT, &handler, &(void *){NULL}) >= 0 && handler == on_hdf5_error);
    MPI_Errhandler on_error;
    MPI_Comm_get_errhandler(comm, &on_error);
    CHECK(on_error == MPI_ERRORS_ARE_FATAL && !getenv("OPENBLAS_NUM_THREADS"));
    MPI_Errhandler_free(&on_error);
    report(task, status, comm);
    leap_task_destroy(task);
}

static void sample(MPI_Comm comm)
{
    behaviour b;
    run_as_guest(create(&b, 3), comm);
}

static void sample_without_gradient(MPI_Comm comm)
{
    behaviour b;
    leap_task_set(create(&b, 3), "algorithm", "metropolis");
    b.lacks_gradient = true;
    run(b.task, comm);
}

static void stop_and_resume(MPI_Comm comm)
{
    behaviour b;
    leap_task *task = create(&b, 3);
    b.stop_at = rank_in(comm) == 1 ? 600 : 0;
    report(task, leap_task_run(task, comm), comm);
    leap_task_set(task, "resume", NULL);
    run(task, comm);
}

/* The first two runs choose a seed and superchains, and the third fails. The fourth has other
 * options. */
static void run_again(MPI_Comm comm)
{
    static const char *const changes[][2][2] = {{{"chains", "16"}, {"output", "first.h5"}},
                                                {{"chains", "16"}, {"output", "second.h5"}},
                                                {{"chains", "12"}, {"seed", "3"}},
                                                {{"chains", "12"}, {"output", "again.h5"}}};
    behaviour b;
    leap_task *task = create(&b, 3);
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        for (int k = 0; k < 2; k++)
            CHECK(leap_task_set(task, changes[i][k][0], changes[i][k][1]) == LEAP_TASK_OK);
        CHECK(strcmp(leap_task_message(task), "") == 0);
        report(task, leap_task_run(task, comm), comm);
    }
    leap_task_destroy(task);
}

static void check_gradients(MPI_Comm comm)
{
    static const int64_t cases[][2] = {{3, -1}, {3, 5}, {400, -1}, {400, 777}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        behaviour b;
        leap_task *task = create(&b, cases[i][0]);
        b.wrong = rank_in(comm) == 1 ? cases[i][1] : -1;
        report(task, leap_task_check_gradient(task, comm), comm);
        leap_task_destroy(task);
    }
}

static void fail(MPI_Comm comm)
{
    static const char *const slips[][2] = {{"drws", "5"}, {"draws", "5"}, {"device", "cuda"}};
    behaviour b;
    for (size_t i = 0; i < sizeof slips / sizeof *slips; i++) {
        create(&b, 3);
        if (rank_in(comm) == 1)
            leap_task_set(b.task, slips[i][0], slips[i][1]);
        run(b.task, comm);
    }
    leap_task_add_parameter(create(&b, 3), "c;d", 0, NULL);
    run(b.task, comm);
    leap_task_add_parameter(create(&b, 3), "c", 1, (const int64_t[]){-1});
    run(b.task, comm);
    run(rank_in(comm) == 1 ? NULL : create(&b, 3), comm);
    report(b.task, leap_task_run(create(&b, 3), MPI_COMM_NULL), comm);
    leap_task_destroy(b.task);
    create(&b, 3);
    b.fail_at = rank_in(comm) == 1 ? 200 : 0;
    run(b.task, comm);
}

static void print_results(void *context, int is_result, const char *text, size_t n_bytes)
{
    if (is_result)
        fwrite(text, 1, n_bytes, context);
}

/* The data of test_tasks.py's program, and then a command that only one rank runs. */
static void sample_program(MPI_Comm comm)
{
    enum { N = 101 };
    double x[N][2];
    int y[N];
    for (int n = 0; n < N; n++) {
        x[n][0] = 1.0;
        x[n][1] = n / 64.0;
        y[n] = n % 3 == 0;
    }
    leap_task *task = with_options(leap_task_create("sample", "model.stan"));
    leap_task_set_reals(task, "x", 2, (const int64_t[]){N, 2}, x[0]);
    leap_task_set_ints(task, "y", 1, (const int64_t[]){N}, y);
    run_as_guest(task, comm);
    task = leap_task_parse(4, (char *[]){"summary", "trace.h5", "--format", "json"});
    FILE *file = fopen("summary.json", "a");
    CHECK(file && !leap_task_needs_mpi(task));
    leap_task_set_printer(task, print_results, file, 0);
    run(task, comm);
    fclose(file);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(MPI_Comm comm);
    } scenes[] = {{"sample", sample},         {"walk", sample_without_gradient},
                  {"stop", stop_and_resume},  {"again", run_again},
                  {"check", check_gradients}, {"fail", fail},
                  {"program", sample_program}};
    CHECK(argc > 1 && setlocale(LC_NUMERIC, ""));
    options = argv + 2;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    /* Rank 0 takes no part, so a collective on all the ranks would never end. */
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) > 0 ? 0 : MPI_UNDEFINED, 0, &comm);
    for (size_t i = 0; comm != MPI_COMM_NULL && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play(comm);
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
