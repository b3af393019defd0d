/* The report's account of where the ranks' time went. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/report/report_impl.h"

enum { MAX_RANKS = 1 << 24 };

/* A part gets its advice if it takes more than this share, of a run that is long enough to care. */
static const double large_share = 0.25, long_run_s = 5;

static const struct {
    const char *name, *meaning, *advice;
    int colour;
} PARTS[LEAP_N_TIMES] = {
    [LEAP_TIME_SETUP] = {"setup", "compiling, reading the data, finding starting points",
                         "A second run finds its program compiled, and <code>leapshard "
                         "convert</code> makes data quick to read.",
                         6},
    [LEAP_TIME_KERNEL] = {"kernel", "the log density and its gradient", NULL, 0},
    [LEAP_TIME_SAMPLER] = {"sampler", "trajectories and adaptation", NULL, 4},
    [LEAP_TIME_REDUCE] = {"all-reduce", "summing the shards",
                          "Fewer <code>--shards</code>, with more chains, would spend less on the "
                          "all-reduce.",
                          1},
    [LEAP_TIME_VALUES] = {"values", "transformed parameters and generated quantities",
                          "<code>--drop</code> spares computing variables that you do not need.",
                          2},
    [LEAP_TIME_OUTPUT] =
        {"I/O", "writing the trace and checkpoints",
         "<code>--drop</code> long variables or raise <code>--thin</code> to write "
         "less.",
         3},
    [LEAP_TIME_WAITING] = {"imbalance", "waiting for slower ranks",
                           "Ranks wait for each other. Look for a slow or shared node, for idle "
                           "ranks, or for a chain that takes many more steps than the others.",
                           5},
};

typedef struct {
    int64_t rank;
    double seconds[LEAP_N_TIMES], total;
} account;

static bool read_accounts(const leap_report *r, account *accounts, double *by_rank, int64_t n_ranks)
{
    for (leap_time_part part = 0; part < LEAP_N_TIMES; part++) {
        if (!leap_trace_reader_numbers(r->reader, leap_time_name(part), by_rank, n_ranks))
            return false;
        for (int64_t rank = 0; rank < n_ranks; rank++) {
            accounts[rank].rank = rank;
            accounts[rank].seconds[part] = by_rank[rank] / 1e6;
            accounts[rank].total += by_rank[rank] / 1e6;
        }
    }
    return true;
}

/* A group's slowest shard waits least in the all-reduce, so what others spend beyond that is a wait
 * for it. */
static void move_waits(account *group, int64_t n_shards)
{
    double least = INFINITY;
    for (int64_t i = 0; i < n_shards; i++)
        least = fmin(least, group[i].seconds[LEAP_TIME_REDUCE]);
    for (int64_t i = 0; i < n_shards; i++) {
        group[i].seconds[LEAP_TIME_WAITING] += group[i].seconds[LEAP_TIME_REDUCE] - least;
        group[i].seconds[LEAP_TIME_REDUCE] = least;
    }
}

static int compare_waits(const void *a, const void *b)
{
    const double left = ((const account *)a)->seconds[LEAP_TIME_WAITING];
    const double right = ((const account *)b)->seconds[LEAP_TIME_WAITING];
    return (left > right) - (left < right);
}

static void print_parts(FILE *stream, const account *accounts, int64_t n_ranks)
{
    account mean = {0};
    for (int64_t rank = 0; rank < n_ranks; rank++) {
        for (int part = 0; part < LEAP_N_TIMES; part++)
            mean.seconds[part] += accounts[rank].seconds[part] / (double)n_ranks;
        mean.total += accounts[rank].total / (double)n_ranks;
    }
    fputs("<div class=\"wide\"><table id=\"parts\" class=\"rows\"><thead><tr><th>part"
          "<th>seconds per rank<th>share<th><tbody>\n",
          stream);
    for (int part = 0; part < LEAP_N_TIMES; part++)
        fprintf(stream,
                "<tr><th><span class=\"key\"><i class=\"c%d\"></i>%s</span><td>%.3f<td>%.1f%%"
                "<td class=\"note\" style=\"text-align:left\">%s\n",
                PARTS[part].colour, PARTS[part].name, mean.seconds[part],
                100 * mean.seconds[part] / mean.total, PARTS[part].meaning);
    fputs("</table></div>\n", stream);
    for (int part = 0; part < LEAP_N_TIMES && mean.total > long_run_s; part++) {
        if (PARTS[part].advice && mean.seconds[part] > large_share * mean.total)
            fprintf(stream, "<p>%s</p>\n", PARTS[part].advice);
    }
}

static void print_ranks(FILE *stream, account *accounts, int64_t n_ranks)
{
    if (n_ranks > LEAP_REPORT_LINES) {
        qsort(accounts, (size_t)n_ranks, sizeof *accounts, compare_waits);
        fprintf(stream, "<p class=\"note\">Of %s ranks, those that waited least and most.</p>\n",
                leap_html_count(n_ranks).text);
    }
    fputs("<div class=\"wide\"><table id=\"ranks\">\n", stream);
    for (int64_t i = 0; i < n_ranks; i++) {
        if (i >= LEAP_REPORT_LINES / 2 && i < n_ranks - LEAP_REPORT_LINES / 2)
            continue;
        fprintf(stream, "<tr><th>rank %d<td><div class=\"bar\">", (int)accounts[i].rank);
        for (int part = 0; part < LEAP_N_TIMES; part++)
            fprintf(stream, "<i class=\"c%d\" style=\"width:%.2f%%\" title=\"%s: %.3f s\"></i>",
                    PARTS[part].colour, 100 * accounts[i].seconds[part] / accounts[i].total,
                    PARTS[part].name, accounts[i].seconds[part]);
        fprintf(stream, "</div><td>%.2f s\n", accounts[i].total);
    }
    fputs("</table></div>\n", stream);
}

static void print_accounts(const leap_report *r, account *accounts, int64_t n_ranks)
{
    const int64_t n_shards = leap_trace_reader_integer(r->reader, "shards");
    for (int64_t first = 0; n_shards > 0 && n_shards <= n_ranks - first; first += n_shards)
        move_waits(accounts + first, n_shards);
    char *device = leap_trace_reader_text(r->reader, "device");
    fprintf(
        r->stream,
        "<p class=\"note\">In the job that last wrote the trace, warm-up included.%s</p>\n",
        device && strcmp(device, "cuda") == 0
            ? " A GPU runs its steps unseen, so the kernel's time includes the sampler's and the "
              "all-reduce's."
            : "");
    free(device);
    print_parts(r->stream, accounts, n_ranks);
    print_ranks(r->stream, accounts, n_ranks);
}

bool leap_report_time(const leap_report *r)
{
    const int64_t n_ranks = leap_trace_reader_integer(r->reader, "ranks");
    if (n_ranks < 1 || n_ranks > MAX_RANKS)
        return true;
    account *accounts = calloc((size_t)n_ranks, sizeof *accounts);
    double *by_rank = calloc((size_t)n_ranks, sizeof *by_rank);
    const bool has_memory = accounts && by_rank;
    const leap_trace_state state = leap_trace_reader_state(r->reader);
    fputs("<section id=\"time\"><h2>Where the time went</h2>\n", r->stream);
    /* An open trace may still have the times of the job before. */
    if (state == LEAP_TRACE_LIVE || state == LEAP_TRACE_KILLED)
        fputs("<p class=\"note\">A run stores its times when it finishes or stops.</p>\n",
              r->stream);
    else if (has_memory && read_accounts(r, accounts, by_rank, n_ranks))
        print_accounts(r, accounts, n_ranks);
    else
        fputs("<p class=\"note\">This trace does not say.</p>\n", r->stream);
    fputs("</section>\n", r->stream);
    free(accounts);
    free(by_rank);
    return has_memory;
}
