/* integrate_1d, by the double-exponential rules of Takahasi and Mori (1974): a change of variable
 * makes the integrand vanish quickly in both directions, and the trapezoid rule's step is halved
 * until the sums settle. The derivatives in the parameters are integrated at the same nodes. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/routines/callee.h"

/* Places in the argument buffer. The callee finds x and its complement where the limits were. */
enum { LOWER = 1, UPPER = 2, PARAMETERS = 3 };
enum { FIRST_JUDGED_LEVEL = 3, LAST_SEARCHED_LEVEL = 10, MAX_LEVEL = 15 };
/* Beyond this, every rule's nodes underflow or overflow. */
static const double farthest = 7;

/* Each array holds the integrand's entry, then those of its derivatives. */
typedef struct {
    leap_callee_jacobian integrand;
    int64_t n_parameters, *words;
    double tolerance;
    bool has_complement;
    double *values, *sums, *magnitudes, *previous, *totals;
} quadrature;

typedef struct {
    double x, complement, weight;
} node;

/* At most one limit is infinite. The complement is the signed distance to the nearer limit. */
static node find_node(double lower, double upper, double t)
{
    double u = M_PI_2 * sinh(t), du = M_PI_2 * cosh(t);
    if (isinf(lower) || isinf(upper))
        return (node){isinf(upper) ? lower + exp(u) : upper - exp(u), NAN, du * exp(u)};
    double small = exp(-2 * fabs(u)), distance = (upper - lower) * (small / (1 + small));
    double complement = t < 0 ? -distance : distance;
    return (node){(t < 0 ? lower : upper) - complement, complement,
                  2 * du * distance / (1 + small)};
}

static bool evaluate(const quadrature *q, double x, double complement, int64_t n_parameters)
{
    q->integrand.arguments[LOWER] = x;
    q->integrand.arguments[UPPER] = q->has_complement ? complement : NAN;
    return leap_callee_evaluate(&q->integrand, q->values, n_parameters, q->words, q->values + 1);
}

/* Adds the nodes first, first + stride, ... out to reach. The first level, whose stride is 1, also
 * finds the reach: it ends where the terms have become negligible or cannot be computed. */
static bool add_tail(const quadrature *q, double lower, double upper, double first, double stride,
                     double *reach)
{
    bool explores = *reach == farthest;
    for (int64_t k = 0; fabs(first + (double)k * stride) < *reach; k++) {
        double t = first + (double)k * stride;
        node at = find_node(lower, upper, t);
        if (!(at.weight >= DBL_MIN) || isinf(at.weight) || isinf(at.x))
            break;
        /* A node that rounds to a limit is kept inside, where the integrand is defined. */
        at.x = fmin(fmax(at.x, nextafter(lower, upper)), nextafter(upper, lower));
        if (!evaluate(q, at.x, at.complement, q->n_parameters))
            return false;
        bool is_negligible = fabs(t) >= 3;
        for (int64_t i = 0; i <= q->n_parameters; i++) {
            double term = q->values[0] == 0 && isnan(q->values[i]) ? 0 : at.weight * q->values[i];
            if (!isfinite(term))
                return leap_routine_fail(q->integrand.w, q->integrand.call, LEAP_FAILURE_REJECT,
                                         "the integrand or its derivative is not finite at %v",
                                         at.x);
            q->sums[i] += term;
            q->magnitudes[i] += fabs(term);
            is_negligible &= q->magnitudes[0] > 0 && fabs(term) <= DBL_EPSILON * q->magnitudes[i];
        }
        if (explores && is_negligible)
            *reach = fabs(t);
    }
    *reach = fmin(*reach, nextafter(farthest, 0));
    return true;
}

static bool add_interval(const quadrature *q, double lower, double upper)
{
    size_t n_bytes = (size_t)(1 + q->n_parameters) * sizeof(double);
    memset(q->sums, 0, n_bytes);
    memset(q->magnitudes, 0, n_bytes);
    double above = farthest, below = farthest, error = INFINITY;
    for (int level = 0; level <= MAX_LEVEL; level++) {
        double step = ldexp(1, -level), stride = level == 0 ? 1 : 2 * step;
        memcpy(q->previous, q->sums, n_bytes);
        if (!add_tail(q, lower, upper, level == 0 ? 0 : step, stride, &above) ||
            !add_tail(q, lower, upper, -step, -stride, &below))
            return false;
        error = 0;
        for (int64_t i = 0; i <= q->n_parameters; i++)
            if (q->magnitudes[i] > 0)
                error = fmax(error, fabs(q->sums[i] - 2 * q->previous[i]) / q->magnitudes[i]);
        /* Nothing but zeros may mean that the nodes have missed a narrow peak. */
        if (level < (q->magnitudes[0] > 0 ? FIRST_JUDGED_LEVEL : LAST_SEARCHED_LEVEL) ||
            error > q->tolerance)
            continue;
        for (int64_t i = 0; i <= q->n_parameters; i++)
            q->totals[i] += step * q->sums[i];
        return true;
    }
    return leap_routine_fail(q->integrand.w, q->integrand.call, LEAP_FAILURE_REJECT,
                             "the integral's relative error is about %v, above the tolerance",
                             error);
}

/* The tape holds the derivative in every word of the arguments. */
static bool keep_slopes(const quadrature *q)
{
    const leap_invocation *call = q->integrand.call;
    double ends[PARAMETERS] = {0};
    for (int word = LOWER; word <= UPPER; word++) {
        if (call->wanted[word] == 0 || isinf(call->from[word]))
            continue;
        if (!evaluate(q, call->from[word], 0, 0))
            return false;
        ends[word] = word == LOWER ? -q->values[0] : q->values[0];
    }
    double *slopes = leap_routine_push(q->integrand.w, call->n_from);
    if (!slopes)
        return false;
    memset(slopes, 0, (size_t)call->n_from * sizeof(double));
    memcpy(slopes, ends, sizeof ends);
    for (int64_t i = 0; i < q->n_parameters; i++)
        slopes[q->words[i]] = q->totals[1 + i];
    return true;
}

bool leap_routine_integral(leap_workspace *w, const leap_invocation *call)
{
    if (call->sweep == LEAP_SWEEP_REVERSE) {
        const double *slopes = leap_routine_pop(w, call->n_to);
        for (int64_t i = 0; i < call->n_to; i++)
            call->to[i] = call->from[0] * slopes[i];
        return true;
    }
    int64_t n = call->n_from;
    double lower = call->from[LOWER], upper = call->from[UPPER];
    double *words = leap_routine_scratch(w, 6 * n);
    if (!words)
        return false;
    quadrature q = {.words = (int64_t *)words,
                    .tolerance = call->from[n - 1],
                    .has_complement = isfinite(lower) && isfinite(upper),
                    .values = words + n,
                    .sums = words + 2 * n,
                    .magnitudes = words + 3 * n,
                    .previous = words + 4 * n,
                    .totals = memset(words + 5 * n, 0, (size_t)n * sizeof(double))};
    q.n_parameters = leap_routine_list_wanted(call, PARAMETERS, n - 1, q.words);
    if (!leap_callee_start(&q.integrand, w, call, 1))
        return false;
    /* As in Stan, an interval is split at zero. */
    double middle = lower < 0 && upper > 0 ? 0 : lower;
    if ((lower < middle && !add_interval(&q, lower, middle)) ||
        (middle < upper && !add_interval(&q, middle, upper)))
        return false;
    call->to[0] = q.totals[0];
    return call->sweep == LEAP_SWEEP_VALUE || keep_slopes(&q);
}
