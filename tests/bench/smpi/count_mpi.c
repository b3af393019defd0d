/* Stands before SMPI, to count the running rank's messages and to give it the simulated clock. A
 * collective counts as the messages of a tree or of recursive doubling, on its busiest rank. At its
 * end each rank adds a line to the file that LEAP_SMPI_COUNTS names. */
#include <dlfcn.h>
#include <hdf5.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/bench/smpi/counters.h"

enum { MAX_RANKS = 1 << 14, MAX_SUMMED = 64, SUM_TAG = 77 };

/* SMPI's own non-blocking collectives have every rank send to every other. This is recursive
 * doubling, for a number of ranks that is a power of two. */
typedef struct {
    MPI_Comm comm;
    int distance, count;
    int64_t *sums, sent[MAX_SUMMED], received[MAX_SUMMED];
    MPI_Request requests[2];
} pending_sum;

static leap_usage usages[MAX_RANKS];
static pending_sum pending[MAX_RANKS];
static double now_s;

int smpi_nanosleep(const struct timespec *duration, struct timespec *left);

static void count(int64_t n_messages, int64_t n_bytes)
{
    leap_running->n_messages += n_messages;
    leap_running->message_bytes += n_bytes;
}

static int64_t bytes_of(int n_items, MPI_Datatype type)
{
    int size = 0;
    PMPI_Type_size(type, &size);
    return (int64_t)n_items * size;
}

static int64_t size_of(MPI_Comm comm)
{
    int size = 0;
    PMPI_Comm_size(comm, &size);
    return size;
}

/* In each round a rank sends, receives, or does both. */
static void count_rounds(MPI_Comm comm, int64_t n_each, int64_t n_bytes)
{
    for (int64_t reached = 1; reached < size_of(comm); reached *= 2) {
        count(n_each, n_each * n_bytes);
        leap_running->n_in_trees += n_each;
        leap_running->tree_bytes += n_each * n_bytes;
    }
}

#define RETURN_SIMULATED(call)   \
    int result = MPI_SUCCESS;    \
    LEAP_SIMULATE(result, call); \
    return result

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    /* HDF5 was built for another MPI, which it leaves alone if that has not begun. */
    H5dont_atexit();
    H5open();
    const int result = PMPI_Init_thread(argc, argv, required, provided);
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    leap_running = &usages[rank];
    return result;
}

int MPI_Finalize(void)
{
    const leap_usage *u = leap_running;
    leap_running = NULL;
    const char *path = getenv("LEAP_SMPI_COUNTS");
    FILE *stream = path ? fopen(path, "ae") : NULL;
    if (stream) {
        const int64_t counts[] = {u->peak_bytes,
                                  u->n_messages,
                                  u->message_bytes,
                                  u->n_file_operations,
                                  u->file_bytes,
                                  u->n_in_trees,
                                  u->tree_bytes,
                                  u->n_messages - u->n_in_trees,
                                  u->message_bytes - u->tree_bytes};
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
            fprintf(stream, " %" PRId64, counts[i]);
        fputc('\n', stream);
        fclose(stream);
    }
    return PMPI_Finalize();
}

double omp_get_wtime(void)
{
    if (leap_running)
        LEAP_SIMULATE(now_s, PMPI_Wtime());
    return now_s;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
int nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (!leap_running)
        return ((__typeof__(&nanosleep))dlsym(RTLD_NEXT, "nanosleep"))(duration, left);
    RETURN_SIMULATED(smpi_nanosleep(duration, left));
}

int MPI_Allreduce(const void *sent, void *received, int n_items, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    count_rounds(comm, 2, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Allreduce(sent, received, n_items, type, op, comm));
}

int MPI_Exscan(const void *sent, void *received, int n_items, MPI_Datatype type, MPI_Op op,
               MPI_Comm comm)
{
    count_rounds(comm, 2, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Exscan(sent, received, n_items, type, op, comm));
}

int MPI_Bcast(void *values, int n_items, MPI_Datatype type, int root, MPI_Comm comm)
{
    count_rounds(comm, 1, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Bcast(values, n_items, type, root, comm));
}

int MPI_Barrier(MPI_Comm comm)
{
    count_rounds(comm, 2, 0);
    RETURN_SIMULATED(PMPI_Barrier(comm));
}

int MPI_Allgather(const void *sent, int n_sent, MPI_Datatype sent_type, void *received,
                  int n_received, MPI_Datatype type, MPI_Comm comm)
{
    count_rounds(comm, 2, 0);
    count(0, 2 * (size_of(comm) - 1) * bytes_of(n_received, type));
    RETURN_SIMULATED(PMPI_Allgather(sent, n_sent, sent_type, received, n_received, type, comm));
}

int MPI_Gather(const void *sent, int n_sent, MPI_Datatype sent_type, void *received, int n_received,
               MPI_Datatype type, int root, MPI_Comm comm)
{
    count_rounds(comm, 1, 0);
    count(0, (size_of(comm) - 1) * bytes_of(n_sent, sent_type));
    RETURN_SIMULATED(PMPI_Gather(sent, n_sent, sent_type, received, n_received, type, root, comm));
}

/* The ranks gather their colours and keys. */
int MPI_Comm_split(MPI_Comm comm, int colour, int key, MPI_Comm *out)
{
    count_rounds(comm, 4, 0);
    count(0, 2 * (size_of(comm) - 1) * bytes_of(2, MPI_INT));
    RETURN_SIMULATED(PMPI_Comm_split(comm, colour, key, out));
}

/* In these three, the ranks only agree on a number for the result. */
int MPI_Comm_split_type(MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm *out)
{
    count_rounds(comm, 2, sizeof(int));
    RETURN_SIMULATED(PMPI_Comm_split_type(comm, kind, key, info, out));
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *out)
{
    count_rounds(comm, 2, sizeof(int));
    RETURN_SIMULATED(PMPI_Comm_create(comm, group, out));
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *out)
{
    count_rounds(comm, 2, sizeof(int));
    RETURN_SIMULATED(PMPI_Comm_dup(comm, out));
}

/* These send nothing, but the simulator's memory is not the rank's. */
int MPI_Comm_free(MPI_Comm *comm)
{
    RETURN_SIMULATED(PMPI_Comm_free(comm));
}

int MPI_Group_range_incl(MPI_Group group, int n_ranges, int ranges[][3], MPI_Group *out)
{
    RETURN_SIMULATED(PMPI_Group_range_incl(group, n_ranges, ranges, out));
}

int MPI_Group_free(MPI_Group *group)
{
    RETURN_SIMULATED(PMPI_Group_free(group));
}

int MPI_Ssend(const void *values, int n_items, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    count(1, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Ssend(values, n_items, type, to, tag, comm));
}

int MPI_Recv(void *values, int n_items, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    count(1, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Recv(values, n_items, type, from, tag, comm, status));
}

int MPI_Sendrecv(const void *sent, int n_sent, MPI_Datatype sent_type, int to, int sent_tag,
                 void *received, int n_received, MPI_Datatype type, int from, int tag,
                 MPI_Comm comm, MPI_Status *status)
{
    count((to != MPI_PROC_NULL) + (from != MPI_PROC_NULL),
          bytes_of(n_sent, sent_type) + bytes_of(n_received, type));
    RETURN_SIMULATED(PMPI_Sendrecv(sent, n_sent, sent_type, to, sent_tag, received, n_received,
                                   type, from, tag, comm, status));
}

int MPI_Isend(const void *values, int n_items, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    count(1, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Isend(values, n_items, type, to, tag, comm, request));
}

int MPI_Irecv(void *values, int n_items, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    count(1, bytes_of(n_items, type));
    RETURN_SIMULATED(PMPI_Irecv(values, n_items, type, from, tag, comm, request));
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    RETURN_SIMULATED(PMPI_Wait(request, status));
}

/* Takes the sum as far as it can go without waiting. */
static bool advance(pending_sum *p)
{
    int rank = 0, is_done = 1;
    PMPI_Comm_rank(p->comm, &rank);
    for (; p->distance < size_of(p->comm); p->distance *= 2) {
        if (p->requests[1] == MPI_REQUEST_NULL) {
            for (int i = 0; i < p->count; i++)
                p->sent[i] = p->sums[i];
            PMPI_Isend(p->sent, p->count, MPI_INT64_T, rank ^ p->distance, SUM_TAG, p->comm,
                       &p->requests[0]);
            PMPI_Irecv(p->received, p->count, MPI_INT64_T, rank ^ p->distance, SUM_TAG, p->comm,
                       &p->requests[1]);
        }
        PMPI_Test(&p->requests[1], &is_done, MPI_STATUS_IGNORE);
        if (!is_done)
            return false;
        PMPI_Wait(&p->requests[0], MPI_STATUS_IGNORE);
        for (int i = 0; i < p->count; i++)
            p->sums[i] += p->received[i];
    }
    return true;
}

/* Only a sum of int64_t, in place. */
int MPI_Iallreduce(const void *sent, void *received, int n_items, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    if (sent != MPI_IN_PLACE || type != MPI_INT64_T || op != MPI_SUM || n_items > MAX_SUMMED)
        abort();
    count_rounds(comm, 2, bytes_of(n_items, type));
    pending_sum *p = &pending[leap_running - usages];
    *p =
        (pending_sum){comm, 1, n_items, received, .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    *request = (MPI_Request)p;
    return MPI_SUCCESS;
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    return MPI_Iallreduce(MPI_IN_PLACE, NULL, 0, MPI_INT64_T, MPI_SUM, comm, request);
}

int MPI_Test(MPI_Request *request, int *is_complete, MPI_Status *status)
{
    (void)status;
    LEAP_SIMULATE(*is_complete, advance((pending_sum *)*request));
    if (*is_complete)
        *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
