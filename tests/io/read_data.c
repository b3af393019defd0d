/* Prints what the readers make of files, as JSON, or their message.
 *     read_data FILE... -- DECLARATION...    each is TYPE:NAME[:SIZE...]
 *     read_data --points FILE SIZE
 * TYPE is real or int, with /AXIS/THICKNESS to read in slabs; or peek; or bytes. */
#include "io/data/data.h"
#include "io/data/points.h"
#include "io/text/json_print.h"
#include "tests/io/declaration.h"
#include "tests/support/check.h"

/* Reads the slabs of that thickness along the axis, and puts them together. */
static leap_status read_slabs(const leap_data *data, const leap_data_request *request, int axis,
                              int64_t thickness, int64_t *values, leap_error *err)
{
    const leap_shape shape = leap_shape_of(request->rank, request->dims);
    const int64_t size = shape.dims[axis], total = leap_shape_count(&shape);
    int64_t inner = 1;
    for (int i = axis + 1; i < shape.rank; i++)
        inner *= shape.dims[i];
    leap_status status = LEAP_OK;
    for (int64_t first = 0; first < size && status == LEAP_OK; first += thickness) {
        const int64_t count = size - first < thickness ? size - first : thickness;
        int64_t *slab = calloc((size_t)(total / size * count), sizeof *slab);
        CHECK(slab != NULL);
        status = leap_data_read(data, request, axis, first, count, slab, err);
        for (int64_t run = 0; run < total / size / inner; run++)
            memcpy(values + (run * size + first) * inner, slab + run * count * inner,
                   (size_t)(count * inner) * sizeof *slab);
        free(slab);
    }
    return status;
}

static leap_status print_values(leap_data *data, declaration *d, leap_error *err)
{
    char *slabs = strchr(d->type, '/');
    const leap_data_request request = {d->name, d->type[0] == 'i', d->shape.rank, d->shape.dims};
    const int64_t count = leap_shape_count(&d->shape);
    leap_status status = leap_data_check(data, &request, err);
    if (status != LEAP_OK)
        return status;
    void *values = calloc((size_t)count + 1, sizeof(double));
    CHECK(values != NULL);
    const int axis = slabs ? (int)strtol(slabs + 1, &slabs, 10) : 0;
    status = slabs ? read_slabs(data, &request, axis, strtoll(slabs + 1, NULL, 10), values, err)
                   : leap_data_read(data, &request, 0, 0, d->shape.rank > 0 ? d->shape.dims[0] : 1,
                                    values, err);
    if (!slabs)
        leap_data_release(data, d->name);
    if (status == LEAP_OK && request.is_int && count == 1) {
        printf("%.*s%lld%.*s", d->shape.rank, "[[[[", *(long long *)values, d->shape.rank, "]]]]");
    } else if (status == LEAP_OK) {
        for (int64_t i = 0; request.is_int && i < count; i++)
            ((double *)values)[i] = (double)((int64_t *)values)[i];
        leap_json_print_array(stdout, values, d->shape.rank, d->shape.dims);
    }
    free(values);
    return status;
}

static leap_status print_variable(leap_data *data, char *text, leap_error *err)
{
    declaration d = parse_declaration(text);
    leap_json_print_string(stdout, d.name);
    fputs(": ", stdout);
    int64_t value = 0;
    if (strcmp(d.type, "peek") == 0)
        leap_json_print_number(stdout,
                               leap_data_peek_int(data, d.name, &value) ? (double)value : NAN);
    else if (strcmp(d.type, "bytes") == 0)
        printf("%d", leap_data_int_bytes(data, d.name));
    else
        return print_values(data, &d, err);
    return LEAP_OK;
}

static leap_status print_data(char **words, int n_words, leap_error *err)
{
    int n_paths = 0;
    while (n_paths < n_words && strcmp(words[n_paths], "--") != 0)
        n_paths++;
    leap_data *data = NULL;
    leap_status status = leap_data_open((const char *const *)words, n_paths, &data, err);
    fputs("{", stdout);
    for (int i = n_paths + 1; i < n_words && status == LEAP_OK; i++) {
        status = print_variable(data, words[i], err);
        fputs(i + 1 < n_words ? ", " : "", stdout);
    }
    puts("}");
    leap_data_destroy(data);
    return status;
}

static leap_status print_points(const char *path, const char *size, leap_error *err)
{
    int64_t dims[2] = {0, strtoll(size, NULL, 10)};
    double *values = NULL;
    leap_status status = leap_points_read(path, dims[1], &values, &dims[0], err);
    if (status == LEAP_OK) {
        CHECK(values != NULL);
        leap_json_print_array(stdout, values, 2, dims);
    }
    free(values);
    return status;
}

int main(int argc, char **argv)
{
    leap_error err;
    bool wants_points = argc == 4 && strcmp(argv[1], "--points") == 0;
    leap_status status =
        wants_points ? print_points(argv[2], argv[3], &err) : print_data(argv + 1, argc - 1, &err);
    if (status != LEAP_OK)
        fprintf(stderr, "%s\n", err.message);
    return (int)status;
}
