/* The ODE solvers, through SUNDIALS: the Runge-Kutta pairs of ARKODE, and CVODES's Adams and BDF.
 *
 * The sensitivities are part of the state, which takes far fewer operations on short vectors than
 * keeping them apart. Newton's matrix is then taken to be y's own, repeated along the diagonal: the
 * simultaneous corrector of Maly and Petzold (1996).
 *
 * The solvers count time from the start, since a large time would round their steps. */
#include <arkode/arkode_erkstep.h>
#include <assert.h>
#include <cvodes/cvodes.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include "base/dynload.h"
#include "runtime/routines/ode.h"
#include "runtime/routines/sundials_algebra.h"

/* As in Stan. */
enum { MAX_ERROR_TEST_FAILURES = 20, MAX_CONVERGENCE_FAILURES = 50, MAX_EXPLICIT_FAILURES = 500 };
static const double first_explicit_step = 0.1, safety = 0.9;

#define CVODES_FUNCTIONS(X)    \
    X(SUNContext_Create)       \
    X(SUNContext_Free)         \
    X(N_VNew_Serial)           \
    X(N_VDestroy)              \
    X(SUNDenseMatrix)          \
    X(SUNMatDestroy)           \
    X(SUNLinSol_Dense)         \
    X(SUNLinSolFree)           \
    X(CVodeCreate)             \
    X(CVodeInit)               \
    X(CVodeReInit)             \
    X(CVodeSetErrFile)         \
    X(CVodeSetUserData)        \
    X(CVodeWFtolerances)       \
    X(CVodeSetLinearSolver)    \
    X(CVodeSetJacFn)           \
    X(CVodeSetMaxNumSteps)     \
    X(CVodeSetMaxErrTestFails) \
    X(CVodeSetMaxConvFails)    \
    X(CVode)                   \
    X(CVodeFree)

#define ARKODE_FUNCTIONS(X)        \
    X(ERKStepCreate)               \
    X(ERKStepReInit)               \
    X(ERKStepSetErrFile)           \
    X(ERKStepSetUserData)          \
    X(ERKStepWFtolerances)         \
    X(ERKStepSetTableNum)          \
    X(ERKStepSetAdaptivityMethod)  \
    X(ERKStepSetErrorBias)         \
    X(ERKStepSetSafetyFactor)      \
    X(ERKStepSetFixedStepBounds)   \
    X(ERKStepSetInitStep)          \
    X(ERKStepSetMaxErrTestFails)   \
    X(ERKStepSetMaxNumSteps)       \
    X(ERKStepSetPostprocessStepFn) \
    X(ERKStepSetStopTime)          \
    X(ERKStepEvolve)               \
    X(ERKStepFree)

typedef struct {
    CVODES_FUNCTIONS(LEAP_DYNLOAD_MEMBER)
    ARKODE_FUNCTIONS(LEAP_DYNLOAD_MEMBER)
} sundials;

static struct {
    pthread_once_t once;
    sundials api;
    bool is_open;
    leap_error err;
} library = {.once = PTHREAD_ONCE_INIT};

static const sundials *const api = &library.api;

static bool bind_solver(const char *file, const char *package, const leap_dynload_entry *entries,
                        size_t n_entries)
{
    leap_error *err = &library.err;
    void *handle = leap_dynload_open(file, err);
    const char *missing =
        handle ? leap_dynload_bind(handle, entries, n_entries, &library.api) : NULL;
    if (missing)
        leap_error_set(err, "it lacks %s", missing);
    if (handle && !missing)
        return true;
    leap_error_set(err, "%s (on Debian, %s): %s", file, package, err->message);
    return false;
}

static void open_library(void)
{
#define ENTRY(name) LEAP_DYNLOAD_ENTRY(sundials, name)
    static const leap_dynload_entry cvodes[] = {CVODES_FUNCTIONS(ENTRY)};
    static const leap_dynload_entry arkode[] = {ARKODE_FUNCTIONS(ENTRY)};
#undef ENTRY
    library.is_open =
        bind_solver("libsundials_cvodes.so.6", "libsundials-cvodes6", cvodes, LEAP_COUNT(cvodes)) &&
        bind_solver("libsundials_arkode.so.5", "libsundials-arkode5", arkode, LEAP_COUNT(arkode));
}

/* Kept for later problems of its method and sizes. */
struct leap_ode_solver {
    leap_ode_solver *next;
    leap_ode_method method;
    int64_t n, length;
    SUNContext context;
    N_Vector state;
    void *memory;
    /* Only CVODES has these. */
    N_Vector block;
    SUNMatrix matrix;
    SUNLinearSolver linear;
};

static bool is_explicit(leap_ode_method method)
{
    return method == LEAP_ODE_RK45 || method == LEAP_ODE_CKRK;
}

static int find_weights(N_Vector state, N_Vector weights, void *problem)
{
    const leap_ode *ode = problem;
    for (sunindextype i = 0; i < NV_LENGTH_S(state); i++)
        NV_Ith_S(weights, i) =
            1 / (ode->relative_tolerance * fabs(NV_Ith_S(state, i)) + ode->absolute_tolerance);
    return 0;
}

static double elapsed_at(const leap_ode *ode, int64_t index)
{
    return ode->times[index] - ode->start;
}

/* Rounding must not take an explicit method past the last time. */
static double time_after(const leap_ode *ode, double elapsed)
{
    double time = ode->start + elapsed, last = ode->times[ode->n_times - 1];
    return is_explicit(ode->method) && time > last ? last : time;
}

static int find_rates(double elapsed, N_Vector state, N_Vector rates, void *ode)
{
    double time = time_after(ode, elapsed);
    return leap_ode_rates(ode, time, NV_DATA_S(state), NV_DATA_S(rates)) ? 0 : -1;
}

/* A rate that is not finite asks CVODES for a shorter step. */
static int find_finite_rates(double elapsed, N_Vector state, N_Vector rates, void *ode)
{
    int flag = find_rates(elapsed, state, rates, ode);
    for (sunindextype i = 0; flag == 0 && i < NV_LENGTH_S(rates); i++)
        flag = !isfinite(NV_Ith_S(rates, i));
    return flag;
}

/* ARKODE would go on with steps too short to change the time. */
static int check_progress(double elapsed, N_Vector state, void *problem)
{
    (void)state;
    leap_ode *ode = problem;
    bool has_moved = elapsed > ode->reached;
    ode->reached = elapsed;
    return has_moved ? 0 : -1;
}

static int find_jacobian(double elapsed, N_Vector state, N_Vector rates, SUNMatrix jacobian,
                         void *ode, N_Vector work1, N_Vector work2, N_Vector work3)
{
    (void)rates, (void)work1, (void)work2, (void)work3;
    if (!leap_ode_jacobian(ode, time_after(ode, elapsed), NV_DATA_S(state), SM_DATA_D(jacobian)))
        return -1;
    for (sunindextype j = 0; j < SM_ROWS_D(jacobian); j++) {
        for (sunindextype i = 0; i < j; i++) {
            double above = SM_ELEMENT_D(jacobian, i, j);
            SM_ELEMENT_D(jacobian, i, j) = SM_ELEMENT_D(jacobian, j, i);
            SM_ELEMENT_D(jacobian, j, i) = above;
        }
    }
    return 0;
}

void leap_ode_solvers_destroy(leap_ode_solver *solvers)
{
    for (leap_ode_solver *s = solvers, *next = NULL; s; s = next) {
        next = s->next;
        (is_explicit(s->method) ? api->ERKStepFree : api->CVodeFree)(&s->memory);
        api->SUNLinSolFree(s->linear);
        api->SUNMatDestroy(s->matrix);
        api->N_VDestroy(s->block);
        api->N_VDestroy(s->state);
        api->SUNContext_Free(&s->context);
        free(s);
    }
}

/* The step is controlled as in Stan: by the last error alone. */
static bool build_explicit(leap_ode_solver *s)
{
    ARKODE_ERKTableID pair =
        s->method == LEAP_ODE_RK45 ? ARKODE_DORMAND_PRINCE_7_4_5 : ARKODE_CASH_KARP_6_4_5;
    s->memory = api->ERKStepCreate(find_rates, 0, s->state, s->context);
    if (!s->memory)
        return false;
    api->ERKStepSetErrFile(s->memory, NULL);
    api->ERKStepSetAdaptivityMethod(s->memory, ARK_ADAPT_I, 1, 1, NULL);
    api->ERKStepSetErrorBias(s->memory, 1);
    api->ERKStepSetSafetyFactor(s->memory, safety);
    api->ERKStepSetFixedStepBounds(s->memory, 1, 1);
    api->ERKStepSetPostprocessStepFn(s->memory, check_progress);
    api->ERKStepSetMaxErrTestFails(s->memory, MAX_EXPLICIT_FAILURES);
    return api->ERKStepSetTableNum(s->memory, pair) == ARK_SUCCESS &&
           api->ERKStepWFtolerances(s->memory, find_weights) == ARK_SUCCESS;
}

static bool build_implicit(leap_ode_solver *s)
{
    s->block = api->N_VNew_Serial((sunindextype)s->n, s->context);
    s->matrix = api->SUNDenseMatrix((sunindextype)s->n, (sunindextype)s->n, s->context);
    s->memory = api->CVodeCreate(s->method == LEAP_ODE_BDF ? CV_BDF : CV_ADAMS, s->context);
    if (!s->block || !s->matrix || !s->memory)
        return false;
    s->linear = api->SUNLinSol_Dense(s->block, s->matrix, s->context);
    if (!s->linear)
        return false;
    s->linear->ops->solve = leap_sundials_solve_blocks;
    api->CVodeSetErrFile(s->memory, NULL);
    api->CVodeSetMaxErrTestFails(s->memory, MAX_ERROR_TEST_FAILURES);
    return api->CVodeInit(s->memory, find_finite_rates, 0, s->state) == CV_SUCCESS &&
           api->CVodeWFtolerances(s->memory, find_weights) == CV_SUCCESS &&
           api->CVodeSetMaxConvFails(s->memory, MAX_CONVERGENCE_FAILURES) == CV_SUCCESS &&
           api->CVodeSetLinearSolver(s->memory, s->linear, s->matrix) == CV_SUCCESS;
}

static bool build(leap_ode_solver *s)
{
    if (api->SUNContext_Create(NULL, &s->context) != 0)
        return false;
    s->state = api->N_VNew_Serial((sunindextype)s->length, s->context);
    if (!s->state)
        return false;
    leap_sundials_start_vector(s->state);
    return is_explicit(s->method) ? build_explicit(s) : build_implicit(s);
}

/* Takes a solver off the idle list, since the rates may solve an ODE of their own. */
static leap_ode_solver *take_solver(const leap_ode *ode)
{
    leap_workspace *w = ode->rates.w;
    for (leap_ode_solver **link = &w->routines->idle_solvers; *link; link = &(*link)->next) {
        leap_ode_solver *s = *link;
        if (s->method == ode->method && s->n == ode->n && s->length == ode->length) {
            *link = s->next;
            return s;
        }
    }
    leap_ode_solver *s = malloc(sizeof *s);
    if (s)
        *s = (leap_ode_solver){.method = ode->method, .n = ode->n, .length = ode->length};
    if (s && build(s))
        return s;
    leap_ode_solvers_destroy(s);
    w->status = LEAP_OUT_OF_MEMORY(&w->err);
    return NULL;
}

static void restart(const leap_ode_solver *s, leap_ode *ode)
{
    if (is_explicit(s->method)) {
        ode->reached = 0;
        api->ERKStepReInit(s->memory, find_rates, 0, s->state);
        api->ERKStepSetUserData(s->memory, ode);
        api->ERKStepSetMaxNumSteps(s->memory, ode->max_steps);
        api->ERKStepSetInitStep(s->memory, first_explicit_step);
        return;
    }
    api->CVodeReInit(s->memory, 0, s->state);
    api->CVodeSetUserData(s->memory, ode);
    api->CVodeSetMaxNumSteps(s->memory, ode->max_steps);
    /* With no derivatives, and so no sensitivities, CVODES takes differences. */
    api->CVodeSetJacFn(s->memory, ode->rates.call->reverse ? find_jacobian : NULL);
}

/* As in Stan, Cash and Karp's pair steps to each time, and Dormand and Prince's to the last. */
static bool advance(const leap_ode_solver *s, const leap_ode *ode, int64_t next)
{
    double end = elapsed_at(ode, next), reached = 0;
    if (is_explicit(s->method))
        api->ERKStepSetStopTime(
            s->memory, s->method == LEAP_ODE_CKRK ? end : elapsed_at(ode, ode->n_times - 1));
    int flag = is_explicit(s->method)
                   ? api->ERKStepEvolve(s->memory, end, s->state, &reached, ARK_NORMAL)
                   : api->CVode(s->memory, end, s->state, &reached, CV_NORMAL);
    /* ARKODE does not report a failure of the rates that it takes to interpolate. */
    if (flag >= 0)
        return !leap_routine_has_failed(ode->rates.w);
    /* NOLINTNEXTLINE(misc-redundant-expression): the two headers happen to agree */
    static_assert(ARK_TOO_MUCH_WORK == CV_TOO_MUCH_WORK, "one flag serves both");
    return leap_routine_fail(
        ode->rates.w, ode->rates.call, LEAP_FAILURE_REJECT,
        flag == CV_TOO_MUCH_WORK
            ? "the solver did not reach the time %v within max_num_steps steps"
            : "the solver cannot meet its tolerances on the way to the time %v",
        ode->times[next]);
}

static bool integrate(const leap_ode_solver *s, leap_ode *ode)
{
    size_t n_bytes = (size_t)ode->length * sizeof(double);
    memcpy(NV_DATA_S(s->state), ode->state, n_bytes);
    restart(s, ode);
    for (int64_t next = 0; next < ode->n_times; next++) {
        bool repeats = next > 0 && elapsed_at(ode, next) == elapsed_at(ode, next - 1);
        if (!repeats && !advance(s, ode, next))
            return false;
        memcpy(ode->states + next * ode->length, NV_DATA_S(s->state), n_bytes);
    }
    return true;
}

bool leap_ode_solve(leap_ode *ode)
{
    leap_workspace *w = ode->rates.w;
    pthread_once(&library.once, open_library);
    if (!library.is_open) {
        w->status = LEAP_FAIL(&w->err, LEAP_FAILED, "%s needs %s", ode->rates.call->name,
                              library.err.message);
        return false;
    }
    leap_ode_solver *s = take_solver(ode);
    if (!s)
        return false;
    bool is_solved = integrate(s, ode);
    s->next = w->routines->idle_solvers;
    w->routines->idle_solvers = s;
    return is_solved;
}
