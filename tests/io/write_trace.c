/* Writes a trace whose every value follows from its place, for the tests to read.
 *     write_trace PATH N_CHAINS N_DRAWS MODE VARIABLE...    each is par|real|int:NAME[:SIZE...]
 * A type may go on with @AXIS, along which the ranks then shard the variable, all of them writing
 * every chain. A variable named "named" has labels on its last axis.
 * MODE is new, overwrite or one of these, which overwrite too:
 *     short   chain c stops c + 1 draws early
 *     hold    commits when chain c has half of its draws and c more, then waits to be killed
 *     moved   the trace becomes PATH.moved half way, and PATH.other takes its place
 *     more    goes on with the file that is there, and adds only the last 2 draws
 *     quota   no file may grow large
 *     fail    the last rank's writes fail after half of the draws are committed */
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "io/trace/trace.h"
#include "tests/io/declaration.h"
#include "tests/support/check.h"
#include "tests/support/world.h"

enum { MAX_VARIABLES = 16 };

typedef struct {
    leap_comm *world;
    const char *mode;
    leap_trace_options options;
    leap_trace_variable variables[MAX_VARIABLES];
    declaration declarations[MAX_VARIABLES];
    int64_t n_values;              /* on this rank */
    int64_t places[MAX_VARIABLES]; /* of each variable's first value in a whole draw */
    const char *const *labels[LEAP_MAX_RANK];
    leap_output_claim claim;
    leap_trace *trace;
    leap_error err;
} job;

static bool is_mode(const job *j, const char *mode)
{
    return strcmp(j->mode, mode) == 0;
}

static void limit_files(rlim_t n_bytes)
{
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){n_bytes, n_bytes}) == 0);
}

static void replace_trace(const char *path)
{
    char other[PATH_MAX];
    snprintf(other, sizeof other, "%s.moved", path);
    CHECK(rename(path, other) == 0);
    snprintf(other, sizeof other, "%s.other", path);
    CHECK(rename(other, path) == 0);
}

static void shard(job *j, leap_trace_variable *variable, int axis)
{
    int64_t rank = leap_comm_rank(j->world), size = leap_comm_size(j->world);
    variable->is_sharded = true;
    variable->axis = axis;
    variable->first = variable->dims[axis] * rank / size;
    variable->n_own = variable->dims[axis] * (rank + 1) / size - variable->first;
    j->options.first_chain = 0;
    j->options.n_local_chains = j->options.n_chains;
    j->options.writes_only_slabs = rank > 0;
    j->options.group = j->world;
    j->options.peers = NULL;
}

static leap_shape own_shape(const leap_trace_variable *variable)
{
    leap_shape shape = leap_shape_of(variable->rank, variable->dims);
    if (variable->is_sharded)
        shape.dims[variable->axis] = variable->n_own;
    return shape;
}

/* Each of this rank's values is base plus its place in a whole draw. */
static void fill(const job *j, int which, double base, double *values)
{
    const leap_trace_variable *variable = &j->variables[which];
    const leap_shape own = own_shape(variable);
    for (int64_t i = 0, count = leap_shape_count(&own); i < count; i++) {
        int64_t index[LEAP_MAX_RANK], place = 0;
        leap_shape_locate(&own, i, index);
        if (variable->is_sharded)
            index[variable->axis] += variable->first;
        for (int axis = 0; axis < variable->rank; axis++)
            place = place * variable->dims[axis] + index[axis];
        values[variable->offset + i] = base + (double)(j->places[which] + place);
    }
}

static void parse(job *j, int argc, char **argv)
{
    CHECK(argc >= 5 && argc - 5 <= MAX_VARIABLES);
    j->mode = argv[4];
    int64_t n_chains = strtoll(argv[2], NULL, 10);
    int64_t rank = leap_comm_rank(j->world), size = leap_comm_size(j->world);
    j->options = (leap_trace_options){
        .path = argv[1],
        .claim = &j->claim,
        .n_chains = n_chains,
        .n_draws = strtoll(argv[3], NULL, 10),
        .first_chain = n_chains * rank / size,
        .n_local_chains = n_chains * (rank + 1) / size - n_chains * rank / size,
        .peers = j->world,
        .variables = j->variables,
        .n_variables = argc - 5,
    };
    for (int i = 0; i < argc - 5; i++) {
        declaration *d = &j->declarations[i];
        *d = parse_declaration(argv[5 + i]);
        j->variables[i] = (leap_trace_variable){
            .name = d->name,
            .is_int = strncmp(d->type, "int", 3) == 0,
            .is_parameter = strncmp(d->type, "par", 3) == 0,
            .rank = d->shape.rank,
            .dims = d->shape.dims,
            .offset = j->n_values,
        };
        if (strchr(d->type, '@'))
            shard(j, &j->variables[i], strchr(d->type, '@')[1] - '0');
        if (strcmp(d->name, "named") == 0) {
            static const char *const texts[] = {"north", "Z\xC3\xBCrich, \"old\"", "7"};
            j->labels[d->shape.rank - 1] = texts;
            j->variables[i].labels = j->labels;
        }
        const leap_shape own = own_shape(&j->variables[i]);
        j->n_values += leap_shape_count(&own);
        if (i > 0)
            j->places[i] = j->places[i - 1] + leap_shape_count(&j->declarations[i - 1].shape);
    }
}

/* Chain c appends its draws from first to end + slope * c. Those of the variable "gap" are NaN in
 * draw 1. Failures are left for the next collective call to report. */
static void append(job *j, int64_t first, int64_t end, int64_t slope)
{
    double *values = calloc((size_t)j->n_values + 1, sizeof *values);
    CHECK(values != NULL);
    for (int64_t local = j->options.n_local_chains - 1; local >= 0; local--) {
        int64_t chain = j->options.first_chain + local;
        for (int64_t draw = first; draw < end + slope * chain; draw++) {
            double base = 1e10 * (double)chain + 1e5 * (double)draw;
            for (int i = 0; i < j->options.n_variables; i++)
                fill(j, i, base, values);
            for (int i = 0; draw == 1 && i < j->options.n_variables; i++) {
                if (strcmp(j->variables[i].name, "gap") == 0)
                    values[j->variables[i].offset] = NAN;
            }
            leap_trace_stats stats = {-base,     base + 0.25,  base + 0.5,    base + 0.75,
                                      draw % 10, chain + draw, draw % 4 == 3, 0};
            leap_trace_append(j->trace, chain, values, &stats, &j->err);
        }
    }
    free(values);
}

static int64_t count_kept(const job *j)
{
    return is_mode(j, "more") ? j->options.n_draws - 2 : 0;
}

static leap_status create(job *j)
{
    static char program[100000] = "// \xCE\xB8 \xE9\n"; /* UTF-8, Latin-1, and over 64 KiB */
    memset(program + strlen(program), ' ', sizeof program - strlen(program) - 1);
    const leap_attribute attributes[] = {
        {.name = "program", .text = program},
        {.name = "note", .text = ""},
        {.name = "seed", .integer = 1},
    };
    leap_trace_options options = j->options;
    options.attributes = attributes;
    options.n_attributes = LEAP_COUNT(attributes);
    options.continues = is_mode(j, "more");
    options.n_kept = count_kept(j);
    if (is_mode(j, "quota"))
        limit_files(200000);
    leap_status status = LEAP_OK;
    if (leap_comm_rank(j->world) == 0)
        status = leap_output_claim_acquire(&j->claim, options.path, !is_mode(j, "new"), &j->err);
    status = leap_comm_agree(j->world, status, &j->err);
    return status == LEAP_OK ? leap_trace_create(j->world, &options, &j->trace, &j->err) : status;
}

static leap_status run(job *j)
{
    leap_status status = create(j);
    if (status != LEAP_OK)
        return status;
    int64_t n_draws = j->options.n_draws, half = (count_kept(j) + n_draws) / 2;
    append(j, count_kept(j), half, is_mode(j, "hold"));
    CHECK(leap_trace_commit(j->trace, false, &j->err) == LEAP_OK);
    if (is_mode(j, "hold")) {
        printf("%d\n", (int)getpid());
        fflush(stdout);
        sleep(100);
    }
    if (is_mode(j, "moved") && leap_comm_rank(j->world) == 0)
        replace_trace(j->options.path);
    if (is_mode(j, "fail") && leap_comm_rank(j->world) == leap_comm_size(j->world) - 1)
        limit_files(0);
    append(j, half, n_draws - is_mode(j, "short"), -is_mode(j, "short"));
    const leap_attribute closing[] = {
        {.name = "seed", .integer = INT64_MAX},
        {.name = "rows", .list = (const int64_t[]){3, 4}, .n_list = 2},
    };
    return leap_trace_close(j->trace, closing, LEAP_COUNT(closing), NULL, &j->err);
}

int main(int argc, char **argv)
{
    job j = {.world = begin_world()};
    parse(&j, argc, argv);
    leap_status status = run(&j);
    leap_output_claim_release(&j.claim);
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    if (leap_comm_rank(j.world) == 0 && status != LEAP_OK)
        fprintf(stderr, "%s\n", j.err.message);
    else if (leap_comm_rank(j.world) == 0)
        printf("%ld\n", usage.ru_maxrss);
    end_world(j.world);
    return (int)status;
}
