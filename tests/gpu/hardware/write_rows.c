/* write_rows WORKLOAD N OUT.h5: data of a workload's full shape, made in seconds and without NumPy.
 *
 * The models are those of tests/workloads/make_data.py, but predictors and effects are uniform and
 * independent. Standard output is a JSON object that gives each variable's type, shape and offset
 * in the file, for a reader without HDF5. */
#include <hdf5.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    hid_t file;
    uint64_t random_state;
    size_t n_rows;
    int n_variables;
} output;

static void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "write_rows: %s\n", otherwise);
        exit(1);
    }
}

/* In (0, 1), from the high bits of Knuth's MMIX generator. */
static double uniform(output *out)
{
    out->random_state = out->random_state * 6364136223846793005U + 1442695040888963407U;
    return ((double)(int64_t)(out->random_state >> 12) + 0.5) * 0x1p-52;
}

static double normal(output *out)
{
    const double radius = sqrt(-2.0 * log(uniform(out)));
    return radius * cos(2.0 * M_PI * uniform(out));
}

static double coin(output *out, double logit)
{
    return uniform(out) < 1.0 / (1.0 + exp(-logit));
}

static double poisson(output *out, double rate)
{
    int count = 0;
    double time = -log(uniform(out));
    for (; time < rate; count++)
        time -= log(uniform(out));
    return count;
}

static double *allocate(size_t count)
{
    double *values = calloc(count, sizeof *values);
    require(values, "out of memory");
    return values;
}

/* Uniform about zero. */
static double *spread(output *out, size_t count, double sd)
{
    double *values = allocate(count);
    for (size_t i = 0; i < count; i++)
        values[i] = sd * sqrt(12.0) * (uniform(out) - 0.5);
    return values;
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0.0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Frees the values. Sizes of 0 are axes that the variable does not have. */
static void put(output *out, const char *name, bool is_int, size_t n_rows, size_t n_columns,
                double *values)
{
    const hsize_t dims[] = {n_rows, n_columns};
    const int rank = (n_rows > 0) + (n_columns > 0);
    const hid_t space = H5Screate_simple(rank, dims, NULL);
    const hid_t set = H5Dcreate2(out->file, name, is_int ? H5T_STD_I32LE : H5T_IEEE_F64LE, space,
                                 H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    require(H5Dwrite(set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0,
            "cannot write the file; is its disk full?");
    printf("%s\"%s\": {\"type\": \"%s\", \"offset\": %llu, \"shape\": [",
           out->n_variables++ ? ", " : "{", name, is_int ? "<i4" : "<f8",
           (unsigned long long)H5Dget_offset(set));
    for (int axis = 0; axis < rank; axis++)
        printf("%s%llu", axis ? ", " : "", (unsigned long long)dims[axis]);
    printf("]}");
    require(H5Dclose(set) >= 0 && H5Sclose(space) >= 0, "cannot close a dataset");
    free(values);
}

static void put_scalar(output *out, const char *name, bool is_int, double value)
{
    double *values = allocate(1);
    *values = value;
    put(out, name, is_int, 0, 0, values);
}

static void lognormal(output *out)
{
    double *x = allocate(out->n_rows);
    for (size_t i = 0; i < out->n_rows; i++)
        x[i] = exp(1.5 + 0.5 * normal(out));
    put(out, "x", false, out->n_rows, 0, x);
}

static void logistic(output *out)
{
    const size_t n = out->n_rows, k = 50;
    double *beta = spread(out, k, 0.3), *x = spread(out, n * k, 1.0), *y = allocate(n);
    for (size_t i = 0; i < n; i++)
        y[i] = coin(out, -0.5 + dot(x + i * k, beta, k));
    put_scalar(out, "K", true, (double)k);
    put(out, "X", false, n, k, x);
    put(out, "y", true, n, 0, y);
    free(beta);
}

/* Puts each row in a random group, whose effect is added to eta. */
static void put_groups(output *out, const char *name, const char *count_name, size_t n_groups,
                       double sd, double *eta)
{
    double *effects = spread(out, n_groups, sd), *groups = allocate(out->n_rows);
    for (size_t i = 0; i < out->n_rows; i++) {
        const size_t group = (size_t)(uniform(out) * (double)n_groups);
        groups[i] = (double)(group + 1);
        eta[i] += effects[group];
    }
    put_scalar(out, count_name, true, (double)n_groups);
    put(out, name, true, out->n_rows, 0, groups);
    free(effects);
}

static void crossed(output *out)
{
    const size_t n = out->n_rows, k = 8;
    double *beta = spread(out, k, 0.2), *x = spread(out, n * k, 1.0), *y = allocate(n);
    put_groups(out, "store", "S", 1000, 0.5, y);
    put_groups(out, "day", "D", 365, 0.3, y);
    for (size_t i = 0; i < n; i++)
        y[i] = poisson(out, exp(0.5 + y[i] + dot(x + i * k, beta, k)));
    put_scalar(out, "K", true, (double)k);
    put(out, "X", false, n, k, x);
    put(out, "y", true, n, 0, y);
    free(beta);
}

static void decay(output *out)
{
    const double limit = 0.75;
    double *t = allocate(out->n_rows), *y = allocate(out->n_rows);
    for (size_t i = 0; i < out->n_rows; i++) {
        t[i] = 5.0 * uniform(out);
        const double sd = uniform(out) < 0.05 ? 1.5 : 0.3;
        y[i] = fmax(1.0 + 4.0 * exp(-0.8 * t[i]) + sd * normal(out), limit);
    }
    put_scalar(out, "limit", false, limit);
    put(out, "t", false, out->n_rows, 0, t);
    put(out, "y", false, out->n_rows, 0, y);
}

static void rbf(output *out)
{
    const size_t n = out->n_rows, m = 36, n_new = 500;
    const double sd = sqrt(0.75); /* from -1.5 to 1.5 */
    double *centres = spread(out, 2 * m, sd), *w = spread(out, m, 2.0), *x = spread(out, 2 * n, sd);
    double *y = allocate(n);
    for (size_t i = 0; i < n; i++) {
        double score = 0.0;
        for (size_t j = 0; j < m; j++) {
            const double step[] = {x[2 * i] - centres[2 * j], x[2 * i + 1] - centres[2 * j + 1]};
            score += w[j] * exp(-4.0 * dot(step, step, 2));
        }
        y[i] = coin(out, score);
    }
    put_scalar(out, "M", true, (double)m);
    put_scalar(out, "N_new", true, (double)n_new);
    put(out, "X", false, n, 2, x);
    put(out, "centres", false, m, 2, centres);
    put(out, "y", true, n, 0, y);
    put(out, "X_new", false, n_new, 2, spread(out, 2 * n_new, sd));
    free(w);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(output *out);
    } workloads[] = {{"lognormal", lognormal},
                     {"logistic", logistic},
                     {"crossed", crossed},
                     {"decay", decay},
                     {"rbf", rbf}};
    require(argc == 4, "usage: write_rows WORKLOAD N OUT.h5");
    size_t chosen = 0;
    while (strcmp(workloads[chosen].name, argv[1]) != 0)
        require(++chosen < sizeof workloads / sizeof *workloads, "no such workload");
    char *end = NULL;
    output out = {.random_state = 2024, .n_rows = strtoull(argv[2], &end, 10)};
    require(!*end && out.n_rows > 0 && out.n_rows <= INT32_MAX, "N must be from 1 to 2^31 - 1");
    out.file = H5Fcreate(argv[3], H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    require(out.file >= 0, "cannot create the file, or it exists");
    put_scalar(&out, "N", true, (double)out.n_rows);
    workloads[chosen].write(&out);
    require(H5Fclose(out.file) >= 0, "cannot close the file");
    printf("}\n");
    return 0;
}
