#include "io/formats/hdf5/dataset_coding.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/formats/hdf5/dataset_attribute.h"
#include "io/formats/hdf5/netcdf.h"
#include "io/text/text.h"

typedef struct {
    hid_t dataset, type;
    bool is_real;
    int n_bits;
    leap_coding *coding;
    bool lacks_memory;
} reader;

static double unwrap(const leap_coding *c, double x)
{
    if (c->wrapped_bits == 0)
        return x;
    const double period = ldexp(1, c->wrapped_bits);
    if (c->is_unsigned)
        return x < 0 ? x + period : x;
    return x >= period / 2 ? x - period : x;
}

/* The float 0.01f was meant as 0.01, and not as 0.00999999977648. */
static double as_meant(const leap_attribute_numbers *attribute, int i)
{
    const double x = attribute->values[i];
    for (int n_digits = 1; attribute->is_single && isfinite(x) && x != 0 && n_digits <= FLT_DIG + 1;
         n_digits++) {
        const int exponent = n_digits - 1 - (int)floor(log10(fabs(x)));
        const double power = pow(10, abs(exponent));
        const double short_form = exponent < 0 ? rint(x / power) * power : rint(x * power) / power;
        if ((float)short_form == (float)x)
            return short_form;
    }
    return x;
}

/* An attribute's number as the dataset would hold it. */
static double as_stored(const reader *r, double x)
{
    return r->coding->is_single ? (double)(float)x : unwrap(r->coding, x);
}

static bool add_missing(leap_coding *c, leap_missing_value missing)
{
    for (int i = 0; i < c->n_missing; i++) {
        if (c->missing[i].value == missing.value)
            return true;
    }
    leap_missing_value *all = reallocarray(c->missing, (size_t)c->n_missing + 1, sizeof *all);
    if (!all)
        return false;
    c->missing = all;
    all[c->n_missing++] = missing;
    return true;
}

/* A NaN is its own value. */
static void mark_missing(reader *r, double x, const char *why)
{
    if (!isnan(x) && !add_missing(r->coding, (leap_missing_value){as_stored(r, x), why}))
        r->lacks_memory = true;
}

static bool mark_attribute(reader *r, const char *name, const char *why)
{
    const leap_attribute_numbers found = leap_attribute_read_numbers(r->dataset, name);
    for (int i = 0; i < found.count; i++) {
        mark_missing(r, found.values[i], why);
        mark_missing(r, as_meant(&found, i), why);
    }
    return found.count > 0;
}

/* What netCDF puts where nothing was written, and where an array was masked. */
static double default_fill(const reader *r)
{
    if (r->is_real)
        return 0x1.ep122;
    const bool is_signed = H5Tget_sign(r->type) != H5T_SGN_NONE;
    return is_signed ? 1 - ldexp(1, r->n_bits - 1) : ldexp(1, r->n_bits) - 1;
}

static void read_fill(reader *r)
{
    static const char why[] = "the fill value, so it is missing or was never written";
    if (mark_attribute(r, "_FillValue", "its _FillValue, which marks a missing value"))
        return;
    const bool is_netcdf = leap_netcdf_is_variable(r->dataset);
    /* By netCDF's conventions, every value of a byte is valid unless an attribute says otherwise.
     */
    if (is_netcdf && r->n_bits == 8)
        return;
    if (is_netcdf && r->n_bits > 16)
        mark_missing(r, default_fill(r), why);
    LEAP_H5_LOCAL creation = H5Dget_create_plist(r->dataset);
    H5D_fill_value_t kind = H5D_FILL_VALUE_DEFAULT;
    double fill = 0;
    /* A fill value of 0 or 1 is too common in real data to mean that a value is missing. */
    if (H5Pfill_value_defined(creation, &kind) >= 0 && kind == H5D_FILL_VALUE_USER_DEFINED &&
        H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &fill) >= 0 && fill != 0 && fill != 1)
        mark_missing(r, fill, why);
}

static void read_missing(reader *r)
{
    read_fill(r);
    mark_attribute(r, "missing_value", "its missing_value");
    /* The least integer is R's NA, and NumPy's NaT in the times that xarray writes. */
    if (!r->is_real && (H5Aexists(r->dataset, "rhdf5-NA.OK") > 0 ||
                        (r->n_bits == 64 && H5Aexists(r->dataset, "units") > 0)))
        mark_missing(r, -ldexp(1, r->n_bits - 1), "which marks a missing value");
    /* R's logicals may have a third member. */
    const int n_members = H5Tget_class(r->type) == H5T_ENUM ? H5Tget_nmembers(r->type) : 0;
    for (int i = 0; n_members == 3 && i < n_members; i++) {
        char *name = H5Tget_member_name(r->type, (unsigned)i);
        if (name && strcmp(name, "NA") == 0 && H5Tget_member_index(r->type, "TRUE") >= 0)
            mark_missing(r, 2, "which stands for NA, a missing value");
        H5free_memory(name);
    }
}

static double read_factor(const reader *r, const char *name, double otherwise)
{
    const leap_attribute_numbers found = leap_attribute_read_numbers(r->dataset, name);
    if (found.count == 1 && isfinite(found.values[0]))
        return as_meant(&found, 0);
    if (found.count != 0)
        r->coding->fault = name;
    return otherwise;
}

static void limit_by(const reader *r, const leap_attribute_numbers *limits, int i, bool is_least)
{
    leap_coding *c = r->coding;
    double x = as_stored(r, limits->values[i]);
    /* Valid limits are normally in packed units. Real limits on packed integers are in unpacked
     * ones. */
    if (c->is_packed && limits->is_real && !r->is_real) {
        is_least ^= c->scale < 0;
        x = (as_meant(limits, i) - c->offset) / c->scale + (is_least ? -0.5 : 0.5);
    } else if (limits->is_single && r->is_real && !c->is_single) {
        x = (is_least ? fmin : fmax)(x, as_meant(limits, i));
    }
    if (is_least)
        c->least = fmax(c->least, x);
    else
        c->most = fmin(c->most, x);
}

static void read_limits(const reader *r)
{
    const leap_attribute_numbers range = leap_attribute_read_numbers(r->dataset, "valid_range"),
                                 least = leap_attribute_read_numbers(r->dataset, "valid_min"),
                                 most = leap_attribute_read_numbers(r->dataset, "valid_max");
    r->coding->least = -INFINITY;
    r->coding->most = INFINITY;
    if (range.count == 2 || least.count == 1)
        limit_by(r, range.count == 2 ? &range : &least, 0, true);
    if (range.count == 2 || most.count == 1)
        limit_by(r, range.count == 2 ? &range : &most, range.count == 2, false);
}

static void read_sign(const reader *r)
{
    leap_coding *c = r->coding;
    const bool is_stored_unsigned = H5Tget_sign(r->type) == H5T_SGN_NONE;
    /* Before there was _Unsigned, a range up to 255 said so of a byte. */
    const leap_attribute_numbers range = leap_attribute_read_numbers(r->dataset, "valid_range");
    const bool has_unsigned_range =
        r->n_bits <= 16 && range.count == 2 && !range.is_real && range.values[0] >= 0 &&
        range.values[1] >= ldexp(1, r->n_bits - 1) && range.values[1] < ldexp(1, r->n_bits);
    c->is_unsigned =
        is_stored_unsigned
            ? !leap_attribute_begins(r->dataset, "_Unsigned", "false")
            : has_unsigned_range || leap_attribute_begins(r->dataset, "_Unsigned", "true");
    c->wrapped_bits = c->is_unsigned != is_stored_unsigned ? r->n_bits : 0;
    const int n_bytes = r->n_bits / 8 + c->is_unsigned;
    c->int_bytes = n_bytes <= 2 ? n_bytes : n_bytes <= 4 ? 4 : 8;
}

bool leap_coding_read(hid_t dataset, leap_coding *c)
{
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    reader r = {dataset, type, H5Tget_class(type) == H5T_FLOAT, 8 * (int)H5Tget_size(type),
                c,       false};
    c->is_single = H5Tequal(type, H5T_IEEE_F32LE) > 0 || H5Tequal(type, H5T_IEEE_F32BE) > 0;
    if (!r.is_real && r.n_bits <= 64)
        read_sign(&r);
    c->scale = read_factor(&r, "scale_factor", 1);
    c->offset = read_factor(&r, "add_offset", 0);
    c->is_packed = c->scale != 1 || c->offset != 0;
    read_missing(&r);
    read_limits(&r);
    if (c->is_packed) {
        c->int_bytes = 0;
        c->is_single = false;
    }
    return !r.lacks_memory;
}

static int compare_codes(const void *a, const void *b)
{
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* The code first, so that they sort by it. */
typedef struct {
    int64_t code;
    unsigned index;
} member;

/* In the order of their codes. The caller frees the result, which is NULL on failure. */
static member *list_members(hid_t type, int count)
{
    LEAP_H5_LOCAL base = H5Tget_super(type);
    member *members =
        H5Tget_size(base) <= sizeof(int64_t) ? calloc((size_t)count + 1, sizeof *members) : NULL;
    for (int i = 0; members && i < count; i++) {
        members[i].index = (unsigned)i;
        H5Tget_member_value(type, (unsigned)i, &members[i].code);
        H5Tconvert(base, H5T_NATIVE_INT64, 1, &members[i].code, NULL, H5P_DEFAULT);
    }
    if (members)
        qsort(members, (size_t)count, sizeof *members, compare_codes);
    return members;
}

static bool take_labels(hid_t type, const member *members, int count, leap_coding *c,
                        leap_labels *labels)
{
    c->codes = calloc((size_t)count + 1, sizeof *c->codes);
    c->n_codes = count;
    c->int_bytes = leap_narrowest_bytes(count);
    labels->has_order = true;
    bool ok = c->codes != NULL;
    for (int i = 0; ok && i < count; i++) {
        char *name = H5Tget_member_name(type, members[i].index);
        c->codes[i] = members[i].code;
        ok = name && leap_labels_add(labels, name) == i + 1;
        H5free_memory(name);
    }
    return ok;
}

leap_status leap_coding_read_labels(hid_t dataset, const leap_data_options *options, leap_coding *c,
                                    leap_variable *variable, leap_error *err)
{
    LEAP_H5_LOCAL type = H5Dget_type(dataset);
    int count = H5Tget_class(type) == H5T_ENUM ? H5Tget_nmembers(type) : 0;
    member *members = count > 0 ? list_members(type, count) : NULL;
    if (!members)
        return count > 0 ? LEAP_OUT_OF_MEMORY(err) : LEAP_OK;
    /* A member that marks missing values is no category. */
    const int n_members = count;
    count = 0;
    for (int i = 0; i < n_members; i++) {
        bool is_missing = false;
        for (int j = 0; j < c->n_missing; j++)
            is_missing = is_missing || c->missing[j].value == (double)members[i].code;
        members[count] = members[i];
        count += !is_missing;
    }
    const leap_declaration *declared = leap_data_declaration(options, variable->name);
    const bool is_boolean = count == 2 && members[0].code == 0 && members[1].code == 1;
    const bool counts_from_1 =
        count > 0 && members[0].code == 1 && members[count - 1].code == count;
    const bool is_index = declared && declared->upper && !declared->starts_at_zero;
    leap_status status = LEAP_OK;
    if (declared && !declared->is_int && !is_boolean) {
        status =
            leap_variable_reject(variable, err,
                                 "%s is an enumeration of categories, but the program declares "
                                 "a real; declare an int, or store the numbers that they stand for",
                                 variable->name);
    } else if (count > 0 && (declared ? declared->is_int && is_index : counts_from_1) &&
               variable->shape.rank > 0) {
        variable->labels = &variable->own_labels;
        if (!take_labels(type, members, count, c, &variable->own_labels))
            status = LEAP_OUT_OF_MEMORY(err);
        else if (!leap_labels_are_utf8(variable->labels))
            status = leap_variable_reject(variable, err, "the members of %s are not named in UTF-8",
                                          variable->name);
    }
    free(members);
    return status;
}

bool leap_coding_merge(leap_coding *c, const leap_coding *source)
{
    bool ok = !source->fault &&
              (source->wrapped_bits == 0 || source->wrapped_bits == c->wrapped_bits) &&
              (!source->is_packed || (source->scale == c->scale && source->offset == c->offset));
    for (int i = 0; ok && i < source->n_missing; i++)
        ok = add_missing(c, source->missing[i]);
    return ok;
}

void leap_coding_clear(leap_coding *c)
{
    free(c->missing);
    free(c->codes);
    *c = (leap_coding){0};
}

/* A slab on its way from stored numbers to values. */
typedef struct {
    const leap_variable *variable;
    leap_slab slab;
    int64_t count;
    bool are_integers;
    int64_t *integers; /* both point to the same memory */
    double *reals;
    leap_error *err;
} numbers;

static double number_at(const numbers *n, int64_t i)
{
    return n->are_integers ? (double)n->integers[i] : n->reals[i];
}

static leap_status fail_at(const numbers *n, int64_t i, const char *why)
{
    char text[LEAP_NUMBER_BYTES + 1] = "";
    leap_text_from_number(number_at(n, i), text);
    return leap_variable_fail(n->variable, n->slab, i, text, why, n->err);
}

static leap_status fail_missing(const numbers *n, int64_t i, const char *why)
{
    leap_error whole;
    leap_error_set(&whole,
                   "%s. Stan has no missing values: fill them in, or leave those observations out",
                   why);
    return fail_at(n, i, whole.message);
}

static void unwrap_all(const leap_coding *c, const numbers *n)
{
    for (int64_t i = 0; !n->are_integers && i < n->count; i++)
        n->reals[i] = unwrap(c, n->reals[i]);
    /* Those of 64 bits are read bit for bit. */
    for (int64_t i = 0; n->are_integers && c->wrapped_bits < 64 && i < n->count; i++)
        n->integers[i] = (int64_t)unwrap(c, (double)n->integers[i]);
}

/* The first position that holds x, or the count. */
static int64_t find_value(const numbers *n, double x)
{
    int64_t i = 0;
    if (!n->are_integers) {
        while (i < n->count && n->reals[i] != x)
            i++;
        return i;
    }
    while (i < n->count && (double)n->integers[i] != x)
        i++;
    return i;
}

static leap_status check_present(const leap_coding *c, const numbers *n)
{
    for (int j = 0; j < c->n_missing; j++) {
        const int64_t i = find_value(n, c->missing[j].value);
        if (i < n->count)
            return fail_missing(n, i, c->missing[j].why);
    }
    for (int64_t i = 0; (c->least > -INFINITY || c->most < INFINITY) && i < n->count; i++) {
        if (number_at(n, i) < c->least || number_at(n, i) > c->most)
            return fail_missing(
                n, i,
                "outside the valid range that its attributes give, which marks a missing value");
    }
    return LEAP_OK;
}

static leap_status check_signed(const numbers *n)
{
    for (int64_t i = 0; i < n->count; i++) {
        if (n->integers[i] < 0) {
            char text[24];
            snprintf(text, sizeof text, "%" PRIu64, (uint64_t)n->integers[i]);
            return leap_variable_fail(n->variable, n->slab, i, text, "too large for an int",
                                      n->err);
        }
    }
    return LEAP_OK;
}

/* 30 times 0.1 is 3, though not in floating point, and an int must be able to take it. */
static void unpack(const leap_coding *c, const numbers *n)
{
    const double scale = c->scale, offset = c->offset;
    for (int64_t i = 0; i < n->count; i++) {
        const double product = n->reals[i] * scale, x = product + offset;
        const double whole = fabs(x) < 0x1p51 ? (double)(int64_t)(x + copysign(0.5, x)) : x;
        n->reals[i] = fabs(x - whole) <= 2 * DBL_EPSILON * fabs(product) ? whole : x;
    }
}

static leap_status number_codes(const leap_coding *c, const numbers *n)
{
    for (int64_t i = 0; i < n->count; i++) {
        const int64_t code = n->are_integers ? n->integers[i] : (int64_t)n->reals[i];
        const int64_t *at =
            bsearch(&code, c->codes, (size_t)c->n_codes, sizeof code, compare_codes);
        if (!at)
            return fail_at(n, i, "which is no member of its enumeration");
        if (n->are_integers)
            n->integers[i] = at - c->codes + 1;
        else
            n->reals[i] = (double)(at - c->codes + 1);
    }
    return LEAP_OK;
}

leap_status leap_coding_apply(const leap_coding *c, const leap_variable *variable, leap_slab slab,
                              bool as_integers, void *values, leap_error *err)
{
    const leap_shape box = leap_slab_shape(&variable->shape, slab);
    const numbers n = {variable, slab, leap_shape_count(&box), as_integers, values, values, err};
    if (c->wrapped_bits > 0)
        unwrap_all(c, &n);
    leap_status status = check_present(c, &n);
    if (status == LEAP_OK && as_integers && c->is_unsigned && c->int_bytes == 8)
        status = check_signed(&n);
    if (status == LEAP_OK && !as_integers && c->is_packed)
        unpack(c, &n);
    return status == LEAP_OK && c->codes ? number_codes(c, &n) : status;
}
