#include "mpi/nccl.h"

#ifdef LEAP_WITH_NCCL

#include <assert.h>
#include <nccl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "base/dynload.h"
#include "mpi/native.h"

/* Each is in NCCL from 2.14 on. */
#define NCCL_FUNCTIONS(X)     \
    X(ncclGetErrorString)     \
    X(ncclGetLastError)       \
    X(ncclGetUniqueId)        \
    X(ncclCommInitRankConfig) \
    X(ncclCommGetAsyncError)  \
    X(ncclAllReduce)          \
    X(ncclCommFinalize)       \
    X(ncclCommDestroy)        \
    X(ncclCommAbort)

enum { USUAL_TIMEOUT_S = 600, ABORT_S = 2, PEER_ABORT_S = ABORT_S + 6 };

struct leap_nccl {
    NCCL_FUNCTIONS(LEAP_DYNLOAD_MEMBER)
    ncclComm_t comm;
    double timeout_s;
};

static leap_status check(const leap_nccl *nccl, ncclResult_t result, const char *call,
                         leap_error *err)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return LEAP_OK;
    const char *detail = nccl->ncclGetLastError(nccl->comm);
    return LEAP_FAIL(err, LEAP_BAD_INPUT, "%s failed: %s%s%s", call,
                     nccl->ncclGetErrorString(result), detail && *detail ? ": " : "",
                     detail ? detail : "");
}

/* The state of the communicator, on which the call has been under way for so long. */
static leap_status ask_state(const leap_nccl *nccl, const char *call, double waited_s,
                             bool *is_busy, leap_error *err)
{
    ncclResult_t state = ncclSuccess;
    leap_status st =
        check(nccl, nccl->ncclCommGetAsyncError(nccl->comm, &state), "ncclCommGetAsyncError", err);
    if (st == LEAP_OK)
        st = check(nccl, state, call, err);
    if (st == LEAP_OK && waited_s > nccl->timeout_s)
        st = LEAP_FAIL(err, LEAP_BAD_INPUT,
                       "%s has not ended in %g seconds (LEAPSHARD_NCCL_TIMEOUT), so another rank "
                       "must be dead or stuck",
                       call, nccl->timeout_s);
    *is_busy = st == LEAP_OK && state == ncclInProgress;
    return st;
}

/* A call on a non-blocking communicator may go on in NCCL's own thread. Until it has ended, neither
 * the communicator nor the call's stream may be used. */
static leap_status finish(const leap_nccl *nccl, ncclResult_t result, const char *call,
                          leap_error *err)
{
    leap_status st = check(nccl, result, call, err);
    const double begin_s = MPI_Wtime();
    for (bool is_busy = result == ncclInProgress; is_busy; sched_yield())
        st = ask_state(nccl, call, MPI_Wtime() - begin_s, &is_busy, err);
    return st;
}

static void *run_abort(void *context)
{
    const leap_nccl *nccl = context;
    const ncclResult_t result = nccl->ncclCommAbort(nccl->comm);
    return result == ncclSuccess || result == ncclInProgress ? context : NULL;
}

/* ncclCommAbort waits for every graph that holds a sum to be destroyed, which may be never. */
static bool stop(leap_nccl *nccl)
{
    if (!nccl || !nccl->comm)
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += ABORT_S;
    pthread_t thread;
    void *stopped = NULL;
    return pthread_create(&thread, NULL, run_abort, nccl) == 0 &&
           pthread_timedjoin_np(thread, &stopped, &deadline) == 0 && stopped;
}

_Noreturn void leap_nccl_abort(leap_nccl *nccl, const char *message)
{
    /* A peer that failed knows the cause. Give it time to report that and end the job first. */
    ncclResult_t state = ncclSuccess;
    if (nccl && nccl->comm && nccl->ncclCommGetAsyncError(nccl->comm, &state) == ncclSuccess &&
        state == ncclRemoteError) {
        struct timespec left = {.tv_sec = PEER_ABORT_S};
        while (nanosleep(&left, &left) != 0)
            continue;
    }
    leap_comm_report(message);
    stop(nccl);
    leap_comm_end_job();
}

static leap_status open_library(leap_nccl *nccl, leap_error *err)
{
#define ENTRY(name) LEAP_DYNLOAD_ENTRY(leap_nccl, name)
    static const leap_dynload_entry entries[] = {NCCL_FUNCTIONS(ENTRY)};
    const char *timeout = getenv("LEAPSHARD_NCCL_TIMEOUT");
    char *end = "";
    nccl->timeout_s = timeout && *timeout ? strtod(timeout, &end) : USUAL_TIMEOUT_S;
    if (*end || !(nccl->timeout_s > 0.0))
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "LEAPSHARD_NCCL_TIMEOUT is \"%s\", not a number of seconds", timeout);
    /* Sums inside an NVSwitch may round differently from one call to the next. */
    setenv("NCCL_NVLS_ENABLE", "0", 0);
    /* NCCL would register a captured sum's buffer with the network. That asks for memory from its
     * own allocator, and for every rank to succeed in it. */
    setenv("NCCL_GRAPH_REGISTER", "0", 0);
    void *library = leap_dynload_open_cuda("libnccl.so.2", err);
    if (!library)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "no NCCL: %s", err->message);
    const char *missing = leap_dynload_bind(library, entries, LEAP_COUNT(entries), nccl);
    return missing ? LEAP_FAIL(err, LEAP_BAD_INPUT,
                               "NCCL is too old: it lacks %s, and 2.14 is needed", missing)
                   : LEAP_OK;
}

/* Collective, and agreed. The ranks poll together, so that none waits for one that has failed. */
static leap_status join(leap_nccl *nccl, leap_comm *group, ncclUniqueId id, leap_error *err)
{
    const char *call = "ncclCommInitRankConfig";
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    leap_status st = check(nccl,
                           nccl->ncclCommInitRankConfig(&nccl->comm, leap_comm_size(group), id,
                                                        leap_comm_rank(group), &config),
                           call, err);
    const double begin_s = MPI_Wtime();
    for (;;) {
        bool is_busy = false;
        if (st == LEAP_OK)
            st = ask_state(nccl, call, MPI_Wtime() - begin_s, &is_busy, err);
        st = leap_comm_agree(group, st, err);
        int64_t is_any_busy = is_busy;
        leap_comm_max_int64(group, &is_any_busy, 1);
        if (st != LEAP_OK || !is_any_busy)
            return st;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

leap_status leap_nccl_create(leap_comm *group, leap_nccl **out, leap_error *err)
{
    leap_nccl *nccl = calloc(1, sizeof *nccl);
    if (!nccl)
        leap_comm_abort("out of memory");
    ncclUniqueId id = {{0}};
    leap_status st = open_library(nccl, err);
    if (st == LEAP_OK && leap_comm_rank(group) == 0)
        st = check(nccl, nccl->ncclGetUniqueId(&id), "ncclGetUniqueId", err);
    st = leap_comm_agree(group, st, err);
    if (st == LEAP_OK) {
        assert(nccl->ncclCommInitRankConfig);
        leap_comm_broadcast(group, &id, sizeof id, 0);
        st = join(nccl, group, id, err);
    }
    if (st != LEAP_OK) {
        if (!stop(nccl))
            leap_comm_abort(err->message);
        free(nccl);
        nccl = NULL;
    }
    *out = nccl;
    return st;
}

void leap_nccl_destroy(leap_nccl *nccl)
{
    if (!nccl)
        return;
    leap_error err;
    if (finish(nccl, nccl->ncclCommFinalize(nccl->comm), "ncclCommFinalize", &err) != LEAP_OK)
        leap_nccl_abort(nccl, err.message);
    ncclComm_t comm = nccl->comm;
    nccl->comm = NULL;
    if (check(nccl, nccl->ncclCommDestroy(comm), "ncclCommDestroy", &err) != LEAP_OK)
        leap_comm_abort(err.message);
    free(nccl);
}

void leap_nccl_sum(leap_nccl *nccl, uint64_t values, size_t count, struct CUstream_st *stream)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers */
    void *address = (void *)(uintptr_t)values;
    const ncclResult_t result =
        nccl->ncclAllReduce(address, address, count, ncclDouble, ncclSum, nccl->comm, stream);
    leap_error err;
    if (finish(nccl, result, "ncclAllReduce", &err) != LEAP_OK)
        leap_nccl_abort(nccl, err.message);
}

void leap_nccl_watch(leap_nccl *nccl, double waited_s)
{
    bool is_busy = false;
    leap_error err;
    if (ask_state(nccl, "NCCL's all-reduce", waited_s, &is_busy, &err) != LEAP_OK)
        leap_nccl_abort(nccl, err.message);
}

#else

#define ABSENT "this leapshard was built without NCCL's header, nccl.h"

leap_status leap_nccl_create(leap_comm *group, leap_nccl **out, leap_error *err)
{
    (void)group;
    *out = NULL;
    return LEAP_FAIL(err, LEAP_BAD_INPUT, ABSENT);
}

void leap_nccl_destroy(leap_nccl *nccl)
{
    (void)nccl;
}

void leap_nccl_sum(leap_nccl *nccl, uint64_t values, size_t count, struct CUstream_st *stream)
{
    (void)values;
    (void)count;
    (void)stream;
    leap_nccl_abort(nccl, ABSENT);
}

void leap_nccl_watch(leap_nccl *nccl, double waited_s)
{
    (void)waited_s;
    leap_nccl_abort(nccl, ABSENT);
}

_Noreturn void leap_nccl_abort(leap_nccl *nccl, const char *message)
{
    (void)nccl;
    leap_comm_abort(message);
}

#endif
