#include "mpi/comm.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/console.h"
#include "mpi/native.h"

struct leap_comm {
    MPI_Comm native;
    int rank, size;
};

/* MPI counts are ints, so longer arrays travel in pieces. */
enum { PIECE = 1 << 27 };

/* The ranks that a failure without agreement must end. */
static MPI_Comm joined = MPI_COMM_NULL;

_Noreturn void leap_comm_abort(const char *message)
{
    leap_comm_report(message);
    leap_comm_end_job();
}

void leap_comm_report(const char *message)
{
    int rank = 0;
    if (joined != MPI_COMM_NULL)
        MPI_Comm_rank(joined, &rank);
    fprintf(leap_messages(), "error on rank %d: %s\n", rank, message);
}

_Noreturn void leap_comm_end_job(void)
{
    if (joined != MPI_COMM_NULL)
        MPI_Abort(joined, LEAP_FAILED);
    abort();
}

void leap_comm_check(int code)
{
    if (code == MPI_SUCCESS)
        return;
    char message[MPI_MAX_ERROR_STRING] = "communication failed";
    int length = 0;
    MPI_Error_string(code, message, &length);
    leap_comm_abort(message);
}

leap_comm *leap_comm_create_alone(void)
{
    leap_comm *comm = malloc(sizeof *comm);
    if (!comm)
        leap_comm_abort("out of memory");
    *comm = (leap_comm){MPI_COMM_NULL, .size = 1};
    return comm;
}

static leap_comm *wrap(MPI_Comm native)
{
    leap_comm *comm = leap_comm_create_alone();
    comm->native = native;
    leap_comm_check(MPI_Comm_set_errhandler(native, MPI_ERRORS_RETURN));
    leap_comm_check(MPI_Comm_rank(native, &comm->rank));
    leap_comm_check(MPI_Comm_size(native, &comm->size));
    return comm;
}

leap_status leap_comm_join(MPI_Comm given, leap_comm **out, leap_error *err)
{
    *out = NULL;
    int has_begun = 0, has_ended = 0, is_inter = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (!has_begun || has_ended)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "a communicator needs MPI, which %s",
                         has_ended ? "has been finalised" : "has not been initialised");
    MPI_Comm own = MPI_COMM_NULL;
    if (MPI_Comm_test_inter(given, &is_inter) != MPI_SUCCESS || is_inter ||
        MPI_Comm_dup(given, &own) != MPI_SUCCESS)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the communicator is not an intracommunicator that can be duplicated");
    joined = own;
    *out = wrap(own);
    return LEAP_OK;
}

void leap_comm_leave(leap_comm *world)
{
    leap_comm_destroy(world);
    joined = MPI_COMM_NULL;
}

leap_comm *leap_comm_split(leap_comm *comm, int colour)
{
    MPI_Comm part = MPI_COMM_NULL;
    leap_comm_check(MPI_Comm_split(comm->native, colour, comm->rank, &part));
    return wrap(part);
}

leap_comm *leap_comm_select(leap_comm *comm, int first, int stride, int count)
{
    int range[][3] = {{first, first + (count - 1) * stride, stride}};
    MPI_Group all, chosen;
    MPI_Comm part = MPI_COMM_NULL;
    leap_comm_check(MPI_Comm_group(comm->native, &all));
    leap_comm_check(MPI_Group_range_incl(all, 1, range, &chosen));
    leap_comm_check(MPI_Comm_create(comm->native, chosen, &part));
    leap_comm_check(MPI_Group_free(&chosen));
    leap_comm_check(MPI_Group_free(&all));
    return wrap(part);
}

bool leap_comm_are_alike(leap_comm *comm, uint64_t digest)
{
    int64_t extremes[] = {(int64_t)digest, (int64_t)~digest};
    leap_comm_max_int64(comm, extremes, LEAP_COUNT(extremes));
    return extremes[0] == ~extremes[1];
}

leap_comm *leap_comm_split_unlike(leap_comm *comm, uint64_t digest)
{
    if (leap_comm_are_alike(comm, digest))
        return NULL;
    /* A colour holds only 31 bits, so the next ones take another turn. */
    leap_comm *coarse = leap_comm_split(comm, (int)(digest & INT32_MAX));
    leap_comm *fine = leap_comm_split_unlike(coarse, digest >> 31);
    if (!fine)
        return coarse;
    leap_comm_destroy(coarse);
    return fine;
}

leap_comm *leap_comm_split_node(leap_comm *comm)
{
    MPI_Comm part = MPI_COMM_NULL;
    leap_comm_check(
        MPI_Comm_split_type(comm->native, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &part));
    return wrap(part);
}

void leap_comm_destroy(leap_comm *comm)
{
    if (!comm)
        return;
    if (comm->native != MPI_COMM_NULL)
        leap_comm_check(MPI_Comm_free(&comm->native));
    free(comm);
}

int leap_comm_rank(const leap_comm *comm)
{
    return comm->rank;
}

int leap_comm_size(const leap_comm *comm)
{
    return comm->size;
}

MPI_Comm leap_comm_native(const leap_comm *comm)
{
    return comm->native;
}

leap_status leap_comm_agree(leap_comm *comm, leap_status status, leap_error *err)
{
    int64_t first = status == LEAP_OK ? comm->size : comm->rank;
    leap_comm_min_int64(comm, &first, 1);
    if (first == comm->size)
        return LEAP_OK;
    leap_comm_broadcast(comm, &status, sizeof status, (int)first);
    leap_comm_broadcast(comm, err, sizeof *err, (int)first);
    return status;
}

leap_status leap_comm_agree_on_first(leap_comm *comm, leap_status st, const int64_t *steps,
                                     size_t n_steps, leap_error *err)
{
    for (size_t i = 0; i < n_steps; i++) {
        /* A step may itself be as great as an int64_t can be. */
        const int64_t own = st == LEAP_OK ? INT64_MAX : steps[i] - 1;
        int64_t least = own;
        leap_comm_min_int64(comm, &least, 1);
        if (least == INT64_MAX)
            return LEAP_OK;
        st = own == least ? st : LEAP_OK;
    }
    return leap_comm_agree(comm, st, err);
}

static int piece_length(size_t count, size_t done)
{
    return count - done < PIECE ? (int)(count - done) : PIECE;
}

/* The values are 8 bytes each. */
static void reduce(leap_comm *comm, void *values, size_t count, MPI_Datatype type, MPI_Op op)
{
    if (comm->size == 1)
        return;
    for (size_t done = 0; done < count; done += PIECE)
        leap_comm_check(MPI_Allreduce(MPI_IN_PLACE, (char *)values + done * sizeof(int64_t),
                                      piece_length(count, done), type, op, comm->native));
}

void leap_comm_sum(leap_comm *comm, double *values, size_t count)
{
    reduce(comm, values, count, MPI_DOUBLE, MPI_SUM);
}

void leap_comm_sum_int64(leap_comm *comm, int64_t *values, size_t count)
{
    reduce(comm, values, count, MPI_INT64_T, MPI_SUM);
}

void leap_comm_min_int64(leap_comm *comm, int64_t *values, size_t count)
{
    reduce(comm, values, count, MPI_INT64_T, MPI_MIN);
}

void leap_comm_max_int64(leap_comm *comm, int64_t *values, size_t count)
{
    reduce(comm, values, count, MPI_INT64_T, MPI_MAX);
}

void leap_comm_barrier(leap_comm *comm)
{
    if (comm->size > 1)
        leap_comm_check(MPI_Barrier(comm->native));
}

void leap_comm_wait_idly(leap_comm *comm)
{
    enum { N_EAGER_TESTS = 16, NAP_NS = 2000000 };
    MPI_Request barrier = MPI_REQUEST_NULL;
    int is_complete = comm->size == 1;
    if (!is_complete)
        leap_comm_check(MPI_Ibarrier(comm->native, &barrier));
    for (int64_t test = 1; !is_complete; test++) {
        leap_comm_check(MPI_Test(&barrier, &is_complete, MPI_STATUS_IGNORE));
        if (!is_complete && test % N_EAGER_TESTS == 0)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

void leap_comm_broadcast(leap_comm *comm, void *bytes, size_t n_bytes, int root)
{
    for (size_t done = 0; comm->size > 1 && done < n_bytes; done += PIECE)
        leap_comm_check(MPI_Bcast((char *)bytes + done, piece_length(n_bytes, done), MPI_BYTE, root,
                                  comm->native));
}

void leap_comm_send(leap_comm *comm, const void *bytes, size_t n_bytes, int to)
{
    /* Synchronous, so that a rank with many senders need not hold all their messages. */
    for (size_t done = 0; done < n_bytes; done += PIECE)
        leap_comm_check(MPI_Ssend((const char *)bytes + done, piece_length(n_bytes, done), MPI_BYTE,
                                  to, 0, comm->native));
}

void leap_comm_receive(leap_comm *comm, void *bytes, size_t n_bytes, int from)
{
    for (size_t done = 0; done < n_bytes; done += PIECE)
        leap_comm_check(MPI_Recv((char *)bytes + done, piece_length(n_bytes, done), MPI_BYTE, from,
                                 0, comm->native, MPI_STATUS_IGNORE));
}

void leap_comm_gather_all(leap_comm *comm, const void *mine, size_t n_bytes, void *all)
{
    if (n_bytes > INT_MAX)
        leap_comm_abort("a message between ranks is too long");
    if (comm->size == 1)
        memmove(all, mine, n_bytes);
    else
        leap_comm_check(
            MPI_Allgather(mine, (int)n_bytes, MPI_BYTE, all, (int)n_bytes, MPI_BYTE, comm->native));
}

void leap_comm_gather(leap_comm *comm, const void *mine, int n_bytes, void *all)
{
    if (comm->size == 1)
        memmove(all, mine, (size_t)n_bytes);
    else
        leap_comm_check(
            MPI_Gather(mine, n_bytes, MPI_BYTE, all, n_bytes, MPI_BYTE, 0, comm->native));
}
