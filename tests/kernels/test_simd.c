/* kernels/simd/simd.h at every width, against libm in long double and against plain C. */
#include <float.h>
#include <stdbool.h>

#include "cpu.h"
#include "lanes.h"
#include "tests/support/check.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define N_ROUNDS 20000

static long double erfcx_reference(long double x)
{
    if (x < -27)
        return INFINITY;
    if (x < 30) {
        long double square = x * x;
        return expl(square) * (1 + fmal(x, x, -square)) * erfcl(x);
    }
    long double series = 1; /* DLMF 7.12.1 */
    for (int n = 12; n > 0; n--)
        series = 1 - series * (2 * n - 1) / (2 * x * x);
    return series / (x * sqrtl(acosl(-1)));
}

/* A quarter of the arguments lie in [low, high], where the function is neither 0 nor infinite. */
typedef struct {
    const char *name;
    long double (*unary)(long double);
    double max_ulps;
    double low, high;
    long double (*binary)(long double, long double);
} reference;

static const reference references[] = {
    {"exp", expl, 1.6, -746, 710, NULL},
    {"expm1", expm1l, 2.2, -50, 710, NULL},
    {"log", logl, 2, 0, 4, NULL},
    {"log1p", log1pl, 2, -1, 3, NULL},
    {"sqrt", sqrtl, 0.501, 0, 4, NULL},
    {"abs", fabsl, 0, -1, 1, NULL},
    {"floor", floorl, 0, -0x1p53, 0x1p53, NULL},
    {"ceil", ceill, 0, -0x1p53, 0x1p53, NULL},
    {"trunc", truncl, 0, -0x1p53, 0x1p53, NULL},
    {"round", roundl, 0, -0x1p53, 0x1p53, NULL},
    {"erfcx", erfcx_reference, 8, -27, 40, NULL},
    {"lgamma", lgammal, 10, 0, 12, NULL},
    {"tanh", tanhl, 4, -22, 22, NULL},
    {"fmin", NULL, 0, -1, 1, fminl},
    {"fmax", NULL, 0, -1, 1, fmaxl},
    /* These are libm's own, so the test is only that each name reaches its function. */
    {"sin", sinl, 16, -4, 4, NULL},
    {"cos", cosl, 16, -4, 4, NULL},
    {"tan", tanl, 16, -4, 4, NULL},
    {"asin", asinl, 16, -1, 1, NULL},
    {"acos", acosl, 16, -1, 1, NULL},
    {"atan", atanl, 16, -4, 4, NULL},
    {"sinh", sinhl, 16, -4, 4, NULL},
    {"cosh", coshl, 16, -4, 4, NULL},
    {"asinh", asinhl, 16, -4, 4, NULL},
    {"acosh", acoshl, 16, 1, 4, NULL},
    {"atanh", atanhl, 16, -1, 1, NULL},
    {"erf", erfl, 16, -4, 4, NULL},
    {"erfc", erfcl, 16, -4, 4, NULL},
    {"cbrt", cbrtl, 16, -4, 4, NULL},
    {"tgamma", tgammal, 16, -4, 4, NULL},
    {"pow", NULL, 16, 0, 4, powl},
    {"atan2", NULL, 16, -4, 4, atan2l},
    {"fmod", NULL, 16, -4, 4, fmodl},
    {"hypot", NULL, 16, -4, 4, hypotl},
};

/* Each is also used negated, and moved to a neighbouring double. */
static const double edges[] = {
    0,
    DBL_TRUE_MIN,
    DBL_MIN,
    0x1p-54,
    0.5,
    0.75,
    1,
    1.5,
    2,
    2.5,
    8,
    27,
    0x1p30,
    0x1p52,
    0x1p53,
    0x1p63,
    1e154,
    1e305,
    DBL_MAX,
    INFINITY,
    NAN,
    709.782712893384,
    745.1332191019411,
};

static uint64_t random_bits(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ (*state >> 32);
}

static double random_real(uint64_t *state, double low, double high)
{
    uint64_t choice = random_bits(state);
    double sign = choice & 64 ? -1 : 1;
    double uniform = (double)(random_bits(state) >> 11) * 0x1p-53;
    double edge = sign * edges[(choice >> 8) % COUNT(edges)];
    switch (choice % 8) {
    case 0:
        return edge;
    case 1:
        return nextafter(edge, choice & 32 ? INFINITY : -INFINITY);
    case 2:
        return sign * ldexp(1 + uniform, (int)((choice >> 8) % 2100) - 1076);
    case 3:
        return sign * ldexp(1 + uniform, (int)((choice >> 8) % 120) - 60);
    case 4:
    case 5:
        return sign * 3 * uniform;
    default:
        return low + (high - low) * uniform;
    }
}

static int64_t random_whole(uint64_t *state)
{
    static const int64_t special[] = {0, 1, -1, 7, -7, INT64_MAX, INT64_MIN, INT32_MIN};
    uint64_t choice = random_bits(state);
    if (choice & 8)
        return special[choice % COUNT(special)];
    return (int64_t)random_bits(state) / ((int64_t)1 << (choice >> 8) % 63);
}

static void fill(lanes *v, uint64_t *state, double low, double high)
{
    for (int k = 0; k < MAX_LANES; k++) {
        v->a[k] = random_real(state, low, high);
        v->b[k] = random_real(state, low, high);
        v->c[k] = random_real(state, low, high);
        v->i[k] = random_whole(state);
        v->j[k] = random_whole(state);
    }
}

static bool same(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static double ulps_off(double actual, long double expected)
{
    double rounded = (double)expected;
    if (!isfinite(rounded) || !isfinite(actual))
        return same(actual, rounded) ? 0 : INFINITY;
    int exponent = fabs(rounded) < DBL_MIN ? DBL_MIN_EXP - 1 : ilogb(rounded);
    return (double)(fabsl(actual - expected) / ldexpl(1, exponent - 52));
}

static void check_accuracy(const lanes_operation *op, const reference *ref)
{
    uint64_t state = 1;
    double worst = 0;
    for (int round = 0; round < (ref->max_ulps < 16 ? N_ROUNDS : 50); round++) {
        lanes v;
        fill(&v, &state, ref->low, ref->high);
        op->apply(&v);
        for (int k = 0; k < op->width; k++) {
            long double expected = ref->unary ? ref->unary(v.a[k]) : ref->binary(v.a[k], v.b[k]);
            double error = ulps_off(v.real[k], expected);
            worst = fmax(worst, error);
            bool keeps_zero = ref->unary && v.a[k] == 0 && expected == 0;
            if (error <= ref->max_ulps && (!keeps_zero || same(v.real[k], (double)expected)))
                continue;
            fprintf(stderr, "%s_x%d(%.17g, %.17g) = %.17g, not %.17Lg\n", op->name, op->width,
                    v.a[k], v.b[k], v.real[k], expected);
            CHECK(false);
        }
    }
    printf("%s_x%d: at most %.2f ulp\n", op->name, op->width, worst);
}

static double halving_sum(const double *x, int width, int stride)
{
    if (stride == width)
        return *x;
    return halving_sum(x, width, 2 * stride) + halving_sum(x + stride, width, 2 * stride);
}

/* 1 if lane k of an exact operation is right, 0 if it is wrong, -1 for any other operation. */
static int judge_exact(const lanes_operation *op, const lanes *v, int k)
{
    double a = v->a[k], b = v->b[k], real = v->real[k];
    int64_t i = v->i[k], j = v->j[k], whole = v->whole[k];
    int n_below = 0;
    for (int lane = 0; lane < op->width; lane++)
        n_below += v->a[lane] < v->b[lane];
    bool wraps = i == INT64_MIN && j == -1;
    const struct {
        const char *name;
        bool right;
    } verdicts[] = {
        {"splat", same(real, v->a[0])},
        {"sum", same(real, halving_sum(v->a, op->width, 1))},
        {"to_real", same(real, (double)i)},
        {"select", same(real, i < j ? a : b)},
        {"int_splat", whole == v->i[0]},
        {"iota", whole == v->i[0] / 2 + k},
        {"to_int", fabs(a) < 0x1p63 ? (long double)whole == truncl(a) : whole == INT64_MIN},
        {"int_select", whole == (a < b ? i : j)},
        {"int_divide", whole == (j == 0 ? 0 : (wraps ? i : i / j))},
        {"int_modulo", whole == (j == 0 || wraps ? 0 : i % j)},
        {"less", whole == (a < b)},
        {"less_equal", whole == (a <= b)},
        {"equal", whole == (a == b)},
        {"int_less", whole == (i < j)},
        {"int_less_equal", whole == (i <= j)},
        {"int_equal", whole == (i == j)},
        {"and", whole == (a < b && i < j)},
        {"or", whole == (a < b || i < j)},
        {"not", whole == !(a < b)},
        {"mask_select", whole == (a < b ? i < j : b < v->c[k])},
        {"any", whole == (n_below > 0)},
        {"any_not", whole == (n_below < op->width)},
    };
    for (size_t n = 0; n < COUNT(verdicts); n++)
        if (strcmp(verdicts[n].name, op->name) == 0)
            return verdicts[n].right;
    return -1;
}

/* Returns whether the operation is one of the exact ones. */
static bool check_exact(const lanes_operation *op)
{
    uint64_t state = 2;
    for (int round = 0; round < N_ROUNDS / 10; round++) {
        lanes v = {0};
        fill(&v, &state, -100, 100);
        op->apply(&v);
        for (int k = 0; k < op->width; k++) {
            int verdict = judge_exact(op, &v, k);
            if (verdict < 0)
                return false;
            if (verdict == 0)
                fprintf(stderr, "%s_x%d is wrong in lane %d\n", op->name, op->width, k);
            CHECK(verdict == 1);
        }
    }
    return true;
}

static void do_nothing(void)
{
}

/* Leaves set bits where the next function that is called will have its stack frame. */
__attribute__((noinline)) static void soil_stack(void)
{
    volatile uint64_t words[512];
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = UINT64_MAX;
}

/* See V(opaque) in kernels/simd/avx512.h. */
static void check_spilled_masks(void)
{
    static const double zeros[MAX_LANES + 10], ones[MAX_LANES] = {1, 1, 1, 1, 1, 1, 1, 1};
    soil_stack();
    CHECK(lanes_count_spilled(zeros, zeros, do_nothing) == 0);
    CHECK(lanes_count_spilled(zeros, ones, do_nothing) == 20);
}

int main(void)
{
    if (!cpu_is_capable())
        return CHECK_SKIPPED;
    check_spilled_masks();
    size_t n_accurate = 0;
    size_t n_exact = 0;
    for (const lanes_operation *op = lanes_operations; op->name; op++) {
        n_exact += check_exact(op);
        for (size_t n = 0; n < COUNT(references); n++) {
            if (strcmp(references[n].name, op->name) == 0) {
                check_accuracy(op, &references[n]);
                n_accurate++;
            }
        }
    }
    size_t n_widths = X86_LEVEL == 4 ? 4 : 3;
    CHECK(n_accurate == n_widths * COUNT(references));
    CHECK(n_exact == n_widths * 22);
    return 0;
}
