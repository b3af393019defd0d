/* Sets up an ODE's sensitivities, and turns them into adjoints. The sensitivity S to a parameter p
 * follows S' = (df/dy) S + df/dp from 0. That to an initial value starts at a unit vector, and that
 * to the initial time at -f(t0, y0). */
#include "runtime/routines/ode.h"

#include <string.h>

/* Places in the argument buffer, from its start and from its end. */
enum { TIME = 1, N_STATES = 2, STATE = 3 };
enum { N_TIMES = -1, MAX_STEPS = -2, ABSOLUTE = -3, RELATIVE = -4, METHOD = -5 };

static void move_to(const leap_ode *ode, double time, const double *state)
{
    ode->rates.arguments[TIME] = time;
    for (int64_t i = 0; i < ode->n; i++)
        ode->rates.arguments[STATE + i] = state[i];
}

static bool plain_rates(const leap_ode *ode, double time, const double *state, double *rates)
{
    move_to(ode, time, state);
    return leap_callee_evaluate(&ode->rates, rates, 0, NULL, NULL);
}

bool leap_ode_rates(const leap_ode *ode, double time, const double *state, double *rates)
{
    int64_t n = ode->n, width = ode->n_columns > 0 ? n + ode->n_parameters : 0;
    move_to(ode, time, state);
    if (!leap_callee_evaluate(&ode->rates, rates, width, ode->words, ode->slopes))
        return false;
    for (int64_t c = 0; c < ode->n_columns; c++) {
        const double *column = state + (1 + c) * n;
        for (int64_t i = 0; i < n; i++) {
            const double *row = ode->slopes + i * width;
            double rate = c < ode->n_parameters ? row[n + c] : 0;
            for (int64_t j = 0; j < n; j++)
                rate += row[j] * column[j];
            rates[(1 + c) * n + i] = rate;
        }
    }
    return true;
}

bool leap_ode_jacobian(const leap_ode *ode, double time, const double *state, double *jacobian)
{
    move_to(ode, time, state);
    return leap_callee_evaluate(&ode->rates, ode->slopes, ode->n, ode->words, jacobian);
}

static bool read_problem(leap_ode *ode, leap_workspace *w, const leap_invocation *call)
{
    const double *end = call->from + call->n_from;
    int64_t n = (int64_t)call->from[N_STATES], n_times = (int64_t)end[N_TIMES];
    *ode = (leap_ode){.method = (leap_ode_method)end[METHOD],
                      .n = n,
                      .relative_tolerance = end[RELATIVE],
                      .absolute_tolerance = end[ABSOLUTE],
                      .max_steps = end[MAX_STEPS] < 0x1p62 ? (int64_t)end[MAX_STEPS] : INT64_MAX,
                      .start = call->from[TIME],
                      .n_times = n_times,
                      .times = end + METHOD - n_times,
                      .words = (int64_t *)leap_routine_scratch(w, n + call->n_from)};
    if (!ode->words || !leap_callee_start(&ode->rates, w, call, n))
        return false;
    for (int64_t i = 0; i < n; i++)
        ode->words[i] = STATE + i;
    int64_t *columns = ode->words + n;
    ode->n_parameters = leap_routine_list_wanted(call, STATE + n, ode->times - call->from, columns);
    ode->n_columns = ode->n_parameters;
    ode->n_columns += leap_routine_list_wanted(call, STATE, STATE + n, columns + ode->n_columns);
    ode->n_columns += leap_routine_list_wanted(call, TIME, TIME + 1, columns + ode->n_columns);
    ode->length = n * (1 + ode->n_columns);
    ode->slopes = leap_routine_scratch(w, call->reverse ? n * (n + ode->n_parameters) : 0);
    ode->state = ode->slopes ? leap_routine_scratch(w, (1 + n_times) * ode->length) : NULL;
    ode->states = ode->state ? ode->state + ode->length : NULL;
    return ode->state != NULL;
}

static bool set_initial_state(const leap_ode *ode)
{
    int64_t n = ode->n;
    memset(ode->state, 0, (size_t)ode->length * sizeof(double));
    memcpy(ode->state, ode->rates.call->from + STATE, (size_t)n * sizeof(double));
    for (int64_t c = ode->n_parameters; c < ode->n_columns; c++) {
        double *column = ode->state + (1 + c) * n;
        if (ode->words[n + c] != TIME) {
            column[ode->words[n + c] - STATE] = 1;
            continue;
        }
        if (!plain_rates(ode, ode->start, ode->state, column))
            return false;
        for (int64_t i = 0; i < n; i++)
            column[i] = -column[i];
    }
    return true;
}

/* The tape holds the states, in which y has given way to its derivative in its own time; each
 * column's word; and these counts. */
enum { KEPT_N, KEPT_COLUMNS, KEPT_TIMES, N_KEPT_COUNTS };

static bool keep_sensitivities(const leap_ode *ode)
{
    const leap_invocation *call = ode->rates.call;
    for (int64_t k = 0; k < ode->n_times; k++) {
        double *y = ode->states + k * ode->length;
        if (call->wanted[ode->times - call->from + k] == 0)
            memset(y, 0, (size_t)ode->n * sizeof(double));
        else if (!plain_rates(ode, ode->times[k], y, y))
            return false;
    }
    int64_t n_words = ode->n_times * ode->length;
    double *kept = leap_routine_push(ode->rates.w, n_words + ode->n_columns + N_KEPT_COUNTS);
    if (!kept)
        return false;
    memcpy(kept, ode->states, (size_t)n_words * sizeof(double));
    for (int64_t c = 0; c < ode->n_columns; c++)
        kept[n_words + c] = (double)ode->words[ode->n + c];
    double *counts = kept + n_words + ode->n_columns;
    counts[KEPT_N] = (double)ode->n;
    counts[KEPT_COLUMNS] = (double)ode->n_columns;
    counts[KEPT_TIMES] = (double)ode->n_times;
    return true;
}

static void reverse(leap_workspace *w, const leap_invocation *call)
{
    const double *counts = leap_routine_pop(w, N_KEPT_COUNTS);
    int64_t n = (int64_t)counts[KEPT_N], n_columns = (int64_t)counts[KEPT_COLUMNS];
    int64_t n_times = (int64_t)counts[KEPT_TIMES];
    const double *words = leap_routine_pop(w, n_columns);
    const double *slope = leap_routine_pop(w, n_times * (1 + n_columns) * n);
    for (int64_t k = 0; k < n_times; k++) {
        for (int64_t c = -1; c < n_columns; c++) {
            int64_t word = c < 0 ? call->n_to + METHOD - n_times + k : (int64_t)words[c];
            for (int64_t i = 0; i < n; i++)
                call->to[word] += call->from[k * n + i] * *slope++;
        }
    }
}

bool leap_routine_ode(leap_workspace *w, const leap_invocation *call)
{
    if (call->sweep == LEAP_SWEEP_REVERSE) {
        reverse(w, call);
        return true;
    }
    leap_ode ode;
    if (!read_problem(&ode, w, call) || !set_initial_state(&ode) || !leap_ode_solve(&ode))
        return false;
    for (int64_t k = 0; k < ode.n_times; k++)
        memcpy(call->to + k * ode.n, ode.states + k * ode.length, (size_t)ode.n * sizeof(double));
    return call->sweep == LEAP_SWEEP_VALUE || keep_sensitivities(&ode);
}
