/* A libFuzzer target for the readers of text, which tests/io/fuzz builds and runs. The input goes
 * to the file $LEAP_FUZZ_FILE, and is read with and without a program. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shape.h"
#include "io/data/data.h"
#include "io/data/points.h"

static const leap_declared_size N_BY_K[] = {{"N", -1}, {"K", -1}};
static const leap_declaration PROGRAM[] = {
    {"N", .is_int = true},
    {"K", .is_int = true},
    {"J", .is_int = true},
    {"x", .rank = 1, .sizes = N_BY_K},
    {"X", .rank = 2, .sizes = N_BY_K},
    {"t.1", .rank = 1, .sizes = N_BY_K},
    {"y", .is_int = true, .rank = 1, .sizes = N_BY_K, .starts_at_zero = true},
    {"g", .is_int = true, .rank = 1, .sizes = N_BY_K, .upper = "J"},
    {"h", .is_int = true, .rank = 1, .sizes = N_BY_K, .upper = "J"},
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Whatever has a shape can be read, and its last slab ends as the whole does. */
static void read_variable(const leap_data *data, const char *name)
{
    leap_shape shape = {.rank = leap_data_rank(data, name)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = leap_data_size(data, name, axis);
    leap_data_request request = {name, false, shape.rank > 0 ? shape.rank : 0, shape.dims};
    leap_error err;
    const int64_t count = leap_shape_count(&shape);
    if (leap_data_check(data, &request, &err) != LEAP_OK || count == 0)
        return;
    int64_t *values = calloc((size_t)count, sizeof *values), n_labels = 0;
    const int64_t n_rows = shape.rank > 0 ? shape.dims[0] : 1;
    require(leap_data_read(data, &request, 0, 0, n_rows, values, &err) == LEAP_OK);
    const int64_t last = values[count - 1];
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t size = shape.dims[axis];
        require(leap_data_read(data, &request, axis, size - 1, 1, values, &err) == LEAP_OK);
        require(values[count / size - 1] == last);
    }
    request.is_int = true;
    const bool is_int = leap_data_read(data, &request, 0, 0, n_rows, values, &err) == LEAP_OK;
    const int64_t most = INT64_MAX >> (64 - 8 * leap_data_int_bytes(data, name));
    const bool has_labels = leap_data_labels(data, name, &n_labels) != NULL;
    for (int64_t i = 0; is_int && i < count; i++) {
        require(values[i] <= most && values[i] >= -most - 1);
        require(!has_labels || (values[i] >= 1 && values[i] <= n_labels));
    }
    free(values);
}

static void read_all(const leap_data_options *options)
{
    leap_data *data = NULL;
    leap_error err;
    const leap_status status = leap_data_create(options, &data, &err);
    require(status != LEAP_FAILED);
    for (size_t i = 0; data && leap_data_name(data, i); i++) {
        read_variable(data, leap_data_name(data, i));
        leap_data_release(data, leap_data_name(data, i));
    }
    leap_data_destroy(data);
}

/* R's 1:1000000000 and integer(1000000000) are valid, and only slow. */
static bool asks_for_many(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0, n_digits = 0; i < size; i++) {
        n_digits = bytes[i] >= '0' && bytes[i] <= '9' ? n_digits + 1 : 0;
        if (n_digits > 3)
            return memmem(bytes, size, "<-", 2) || memchr(bytes, '=', size);
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = getenv("LEAP_FUZZ_FILE");
    require(path != NULL);
    if (asks_for_many(bytes, size))
        return 0;
    const int file = open(path, O_WRONLY | O_CREAT, 0600);
    require(write(file, bytes, size) == (ssize_t)size && ftruncate(file, (off_t)size) == 0);
    close(file);

    leap_data_options options = {.paths = &path, .n_paths = 1, .notes = fopen("/dev/null", "we")};
    require(options.notes != NULL);
    read_all(&options);
    const char *columns[] = {"x", "y"};
    leap_setting bind = {"X", "x,y", {columns, 2}};
    options.reading.binds = (leap_settings){&bind, size % 2 == 0};
    options.reading.factors = (leap_words){columns + 1, size % 5 == 0};
    options.reading.decimal = (int)(size % 3);
    options.has_program = true;
    options.declarations = PROGRAM;
    options.n_declarations = LEAP_COUNT(PROGRAM);
    read_all(&options);
    fclose(options.notes);

    double *points = NULL;
    int64_t n_points = 0;
    if (size > 0 && bytes[0] == '[')
        leap_points_read(path, 2, &points, &n_points, &(leap_error){{0}});
    free(points);
    return 0;
}
