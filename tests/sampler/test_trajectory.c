/* The iterative tree against the definition of the criterion, applied to every stored momentum. */
#include "tests/sampler/densities.h"

enum { N = 5, MAX_DEPTH = 7, ORIGIN = 1 << MAX_DEPTH };

typedef struct {
    double momenta[2 * ORIGIN][N]; /* by time, with the initial point at ORIGIN */
    bool decided_between;          /* a test between subtrees saw a turn that the whole did not */
} orbit;

static void integrate(orbit *o, const double *start, double step, int direction)
{
    double x[N], p[N], result[N + 1];
    memcpy(x, start, sizeof x);
    memcpy(p, o->momenta[ORIGIN], sizeof p);
    narrowing_normal(N, x, result);
    for (int t = 1; t < ORIGIN; t++) {
        for (int i = 0; i < N; i++) {
            p[i] += 0.5 * direction * step * result[1 + i];
            x[i] += direction * step * p[i];
        }
        narrowing_normal(N, x, result);
        for (int i = 0; i < N; i++)
            p[i] += 0.5 * direction * step * result[1 + i];
        memcpy(o->momenta[ORIGIN + direction * t], p, sizeof p);
    }
}

/* For the points from low to high, both included. */
static bool turns(const orbit *o, int low, int high)
{
    double at_low = 0.0, at_high = 0.0;
    for (int t = low; t <= high; t++) {
        for (int i = 0; i < N; i++) {
            at_low += o->momenta[t][i] * o->momenta[low][i];
            at_high += o->momenta[t][i] * o->momenta[high][i];
        }
    }
    return at_low <= 0.0 || at_high <= 0.0;
}

static bool tree_turns(orbit *o, int low, int high)
{
    const int middle = (low + high) / 2;
    if (turns(o, low, high))
        return true;
    o->decided_between = turns(o, low, middle + 1) || turns(o, middle, high);
    return o->decided_between;
}

/* Takes 2^depth steps from *end, unless a subtree turns first. */
static bool grow(orbit *o, int *end, int direction, int depth)
{
    if (depth == 0) {
        *end += direction;
        return true;
    }
    const int begin = *end + direction;
    for (int half = 0; half < 2; half++) {
        if (!grow(o, end, direction, depth - 1))
            return false;
    }
    return !(direction > 0 ? tree_turns(o, begin, *end) : tree_turns(o, *end, begin));
}

static leap_transition expect(orbit *o, uint64_t directions)
{
    int low = ORIGIN, high = ORIGIN, depth = 0;
    while (depth < MAX_DEPTH) {
        if (!(directions >> depth & 1 ? grow(o, &low, -1, depth) : grow(o, &high, 1, depth)))
            break;
        depth++;
        if (tree_turns(o, low, high))
            break;
    }
    return (leap_transition){.n_steps = high - low, .tree_depth = depth};
}

/* Returns how many trajectories a test between subtrees ended. */
static int check_trajectories(double step)
{
    leap_sampler_settings settings = fixed_settings(N, 1000, step);
    settings.max_depth = MAX_DEPTH;
    test_chain c = begin_chain(settings, narrowing_normal, 0.1);
    const leap_chain chain = view(&c);
    int n_between = 0;
    while (leap_sampler_is_running(&chain)) {
        orbit o = {0};
        memcpy(o.momenta[ORIGIN], leap_chain_vector(&chain, LEAP_VECTOR_FAR_MOMENTUM),
               sizeof o.momenta[0]);
        integrate(&o, leap_chain_vector(&chain, LEAP_VECTOR_SAMPLE), step, 1);
        integrate(&o, leap_chain_vector(&chain, LEAP_VECTOR_SAMPLE), step, -1);
        const leap_transition expected = expect(&o, c.state.trajectory.directions);
        const double *x = next_draw(&c);
        CHECK(x);
        CHECK(c.state.last.n_steps == expected.n_steps);
        CHECK(c.state.last.tree_depth == expected.tree_depth);
        double result[N + 1];
        narrowing_normal(N, x, result);
        CHECK(c.state.last.log_density == result[0]);
        CHECK(c.state.last.energy > -result[0]);
        n_between += o.decided_between;
    }
    free(c.vectors);
    return n_between;
}

static void test_divergence_keeps_the_draw(void)
{
    test_chain c = begin_chain(fixed_settings(1, 10, 1000.0), standard_normal, 0.5);
    for (const double *x = next_draw(&c); x; x = next_draw(&c)) {
        CHECK(x[0] == 0.5);
        CHECK(c.state.last.is_divergent && c.state.last.n_steps == 1);
        CHECK(c.state.last.tree_depth == 0 && c.state.last.acceptance_rate == 0.0);
    }
    CHECK(c.state.n_divergent == 10);
    free(c.vectors);
}

/* A quarter turn of the mean length takes this normal from x to -x. */
static void resonant_normal(int64_t n, const double *x, double *result)
{
    standard_normal(n, x, result);
    for (int64_t i = 0; i <= n; i++)
        result[i] *= pow(acos(-1.0) / LEAP_QUARTER_TURN, 2.0);
}

static void test_quarter_turns_do_not_resonate(void)
{
    enum { N_DRAWS = 4000 };
    test_chain c = begin_chain(fixed_settings(1, N_DRAWS, 0.01), resonant_normal, 2.0);
    c.state.trajectory_kind = LEAP_TRAJECTORY_QUARTER_TURN;
    const leap_chain chain = view(&c);
    leap_sampler_begin_trajectory(&chain);
    double squares = 0.0;
    for (const double *x = next_draw(&c); x; x = next_draw(&c))
        squares += x[0] * x[0] / N_DRAWS;
    CHECK(fabs(squares / pow(LEAP_QUARTER_TURN / acos(-1.0), 2.0) - 1.0) < 0.3);
    free(c.vectors);
}

int main(void)
{
    CHECK(check_trajectories(0.3) + check_trajectories(0.1) + check_trajectories(0.02) > 0);
    test_divergence_keeps_the_draw();
    test_quarter_turns_do_not_resonate();
    return 0;
}
