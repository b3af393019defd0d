/* The stand-in for NCCL: communicators, blocking or not, and all-reduces. */
#include <csignal>
#include <nccl.h>
#include <unistd.h>
#include <utility>

#include "../driver/driver.h"
#include "exchange.h"

using namespace sim;

namespace
{
struct Communicator {
    Communicator(const ncclUniqueId &id, int rank, int n_ranks)
        : exchange(id.internal, rank, n_ranks)
    {
    }
    Exchange exchange;
    Shared<Context> context;
    bool is_blocking = true, is_finalised = false, has_left = false, is_stalled = false;
    ncclResult_t error = ncclSuccess;
    /* A call in progress, which returns true when it is done. */
    std::function<bool()> job;
    int n_idle_polls = 0; /* before the job starts */
    bool has_reduced = false;
    Shared<Point> sequence = std::make_shared<Point>();
    Shared<int> graph_token = std::make_shared<int>(); /* each captured all-reduce holds it */
    /* Of the all-reduce that is running. */
    bool has_posted = false;
    size_t n_bytes_done = 0;
};
using Communicators = Handles<ncclComm_t, Communicator, ncclInvalidArgument>;

struct AllReduce {
    Range from, to;
    Exchange::Subject subject;
};

char last_error[512];

[[noreturn]] void refuse(ncclResult_t code, const std::string &message, bool is_violation)
{
    snprintf(last_error, sizeof last_error, "%s", message.c_str());
    throw Refusal{code, is_violation ? message : ""};
}

/* Gives a failure of the driver the code that NCCL has for all of them. */
template <class Body> auto using_cuda(const Body &body)
{
    try {
        return body();
    } catch (const Refusal &refusal) {
        refuse(ncclUnhandledCudaError,
               refusal.message.empty() ? "Cuda failure " + std::to_string(refusal.code)
                                       : refusal.message,
               !refusal.message.empty());
    }
}

/* Runs a step of the communicator's own, whose failure becomes its asynchronous error. */
template <class Body> void asynchronously(Communicator &comm, const Body &body)
{
    try {
        body();
    } catch (const Refusal &refusal) {
        comm.error = ncclResult_t(refusal.code);
        comm.job = nullptr;
        if (!refusal.message.empty())
            report_violation(refusal.message);
    }
}

template <class Visitor> void with_type(int type, const Visitor &visit)
{
    switch (type) {
    case ncclInt32: /* NOLINT(bugprone-branch-clone): the types differ */
        return visit(int32_t());
    case ncclInt64:
        return visit(int64_t());
    case ncclUint64:
        return visit(uint64_t());
    case ncclFloat32:
        return visit(float());
    case ncclFloat64:
        return visit(double());
    default:
        refuse(ncclInvalidArgument, "the data type is not simulated", true);
    }
}

size_t size_of(const Exchange::Subject &subject)
{
    size_t size = 0;
    with_type(subject.type, [&](auto zero) { size = subject.count * sizeof zero; });
    return size;
}

/* Every rank gets the same bits. As in a ring, the rank that goes first varies along the buffer. */
template <class T> void combine(const Exchange &exchange, int operation, T *results, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        for (int k = 0; k < exchange.size(); k++) {
            const int rank = int((i * exchange.size() / n + k) % exchange.size());
            const T value = reinterpret_cast<const T *>(exchange.bytes(rank))[i];
            results[i] = k == 0                 ? value
                         : operation == ncclSum ? results[i] + value
                         : operation == ncclMax ? std::max(results[i], value)
                                                : std::min(results[i], value);
        }
    }
}

void inject_failures(Communicator &comm)
{
    if (injected("death", 1))
        raise(SIGKILL);
    comm.is_stalled = injected("stall", 1);
    if (const int code = injected("async", ncclSystemError))
        refuse(ncclResult_t(code), "an injected failure of the network", false);
}

/* True once every rank has posted the same subject. */
bool have_met(Exchange &exchange)
{
    if (!exchange.is_complete()) {
        if (const int lost = exchange.lost_rank(); lost >= 0)
            refuse(ncclRemoteError, "connection closed by rank " + std::to_string(lost), false);
        return false;
    }
    for (int r = 0; r < exchange.size(); r++)
        if (memcmp(&exchange.subject(r), &exchange.subject(0), sizeof(Exchange::Subject)) != 0)
            refuse(ncclInvalidUsage,
                   "ranks 0 and " + std::to_string(r) + " disagree on a count, type or operation",
                   true);
    return true;
}

/* Takes the all-reduce as far as the other ranks allow. True when it is done. */
bool run_rounds(Communicator &comm, const Exchange::Subject &subject, const char *from, char *to)
{
    if (!comm.has_posted && comm.n_bytes_done == 0)
        inject_failures(comm);
    for (const size_t size = size_of(subject); comm.n_bytes_done < size;) {
        const size_t n = std::min(size - comm.n_bytes_done, Exchange::round_bytes);
        if (comm.is_stalled)
            return false;
        if (!comm.has_posted)
            comm.exchange.post(subject, from + comm.n_bytes_done, n);
        comm.has_posted = !have_met(comm.exchange);
        if (comm.has_posted)
            return false;
        with_type(subject.type, [&](auto zero) {
            auto *results = reinterpret_cast<decltype(zero) *>(to + comm.n_bytes_done);
            combine(comm.exchange, subject.operation, results, n / sizeof zero);
        });
        comm.n_bytes_done += n;
    }
    comm.n_bytes_done = 0;
    return true;
}

Outcome run(Communicator &comm, const AllReduce &reduce, Context &context)
{
    char *from = reduce.from.bytes(context), *to = reduce.to.bytes(context);
    if (comm.has_left) { /* aborted */
        poison(to, size_of(reduce.subject));
        return Outcome::done;
    }
    bool is_done = false;
    if (!comm.error && !comm.is_stalled)
        asynchronously(comm, [&] { is_done = run_rounds(comm, reduce.subject, from, to); });
    return is_done                         ? Outcome::done
           : comm.error || comm.is_stalled ? Outcome::hung
                                           : Outcome::blocked;
}

void submit_reduce(const Shared<Communicator> &comm, const AllReduce &reduce,
                   const Shared<Stream> &stream)
{
    Work work;
    work.tally.counts = {{"all_reduces", 1}, {"all_reduce_bytes", size_of(reduce.subject)}};
    work.task = [comm, reduce, token = stream->capture ? comm->graph_token : nullptr](
                    Context &context) { return run(*comm, reduce, context); };
    work.pause = [comm] {
        comm->error || comm->is_stalled ? void(usleep(1000)) : comm->exchange.pause();
    };
    work.sequence = comm->sequence;
    using_cuda([&] { submit(stream, std::move(work)); });
}

/* A GPU works while its host is busy elsewhere. So a peer that has waited a while for this rank's
 * part of an all-reduce is a reason to run deferred work. */
void serve_peers(const Shared<Communicator> &comm)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    for (uint64_t awaited_round = 0;;) {
        usleep(10000);
        const std::lock_guard<std::mutex> guard(state_lock());
        if (comm->has_left || comm->error || comm->is_stalled)
            return;
        const uint64_t last = awaited_round;
        awaited_round = comm->exchange.is_awaited() ? comm->exchange.n_rounds() : 0;
        try {
            if (awaited_round && awaited_round == last)
                try_to_reach(Point(*comm->sequence));
        } catch (const Refusal &) { /* the context keeps the error for its next call */
            return;
        }
    }
}

void step(Communicator &comm)
{
    if (const std::function<bool()> job = comm.job)
        asynchronously(comm, [&] {
            if (job())
                comm.job = nullptr;
        });
}

/* A blocking communicator finishes the job. Any other leaves it to ncclCommGetAsyncError. */
void start(Communicator &comm, std::function<bool()> job, int n_idle_polls)
{
    comm.job = std::move(job);
    comm.n_idle_polls = n_idle_polls;
    require(comm.is_blocking, ncclInProgress, "");
    for (step(comm); comm.job; step(comm))
        unlocked([&] { comm.exchange.pause(); });
    require(!comm.error, comm.error, "");
}

bool have_joined(Exchange &exchange)
{
    if (!have_met(exchange))
        return false;
    for (int r = 0; r < exchange.size(); r++)
        for (int other = 0; other < r; other++)
            if (memcmp(exchange.bytes(r), exchange.bytes(other), sizeof(int)) == 0)
                refuse(ncclInvalidUsage,
                       "Duplicate GPU detected : rank " + std::to_string(other) + " and rank " +
                           std::to_string(r) + " both on one CUDA device",
                       true);
    return true;
}

void create(ncclComm_t *handle, int n_ranks, ncclUniqueId id, int rank, bool is_blocking)
{
    require(handle && n_ranks <= Exchange::max_ranks && rank >= 0 && rank < n_ranks,
            ncclInvalidArgument, "invalid rank or size");
    *handle = nullptr;
    id.internal[sizeof id.internal - 1] = '\0';
    const Shared<Context> context = using_cuda(current_context);
    const auto comm = std::make_shared<Communicator>(id, rank, n_ranks);
    comm->context = context;
    comm->is_blocking = is_blocking;
    comm->exchange.post({uint64_t(n_ranks), 0, 0}, &context->device, sizeof(int));
    if (!is_blocking)
        *handle = Communicators::add(comm);
    std::thread(serve_peers, comm).detach();
    start(
        *comm, [&exchange = comm->exchange] { return have_joined(exchange); }, 1);
    *handle = Communicators::add(comm);
}

Shared<Communicator> ready(ncclComm_t handle)
{
    Shared<Communicator> comm = Communicators::get(handle);
    if (comm->job)
        refuse(ncclInvalidArgument, "the communicator is used while a call is in progress", true);
    require(!comm->error, comm->error, "");
    return comm;
}

/* NCCL waits for the graphs that hold its work to be destroyed, even in an abort. */
void leave(ncclComm_t handle)
{
    const Shared<Communicator> comm = Communicators::get(handle);
    Communicators::remove(handle);
    comm->has_left = true;
    comm->job = nullptr;
    comm->exchange.leave();
    if (comm->context->sticky_error)
        return;
    using_cuda([&] { reach(Point(*comm->sequence)); });
    for (const double start_s = now_s(); comm->graph_token.use_count() > 1;) {
        if (now_s() - start_s > hang_s())
            end_hung_process("a communicator waits for the graphs that use it to be destroyed");
        unlocked([] { usleep(1000); });
    }
}

ncclResult_t call_nccl(const std::function<void()> &body, const char *symbol = __builtin_FUNCTION())
{
    return ncclResult_t(enter(symbol, ncclSystemError, body));
}
} // namespace

const char *ncclGetErrorString(ncclResult_t result)
{
    constexpr const char *descriptions[] = {"no error",
                                            "unhandled cuda error",
                                            "unhandled system error",
                                            "internal error",
                                            "invalid argument",
                                            "invalid usage",
                                            "remote process exited or there was a network error",
                                            "NCCL operation in progress"};
    return size_t(result) < std::size(descriptions) ? descriptions[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t /* comm */)
{
    return last_error;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    return call_nccl([&] {
        *uniqueId = {};
        Exchange::create().copy(uniqueId->internal, sizeof uniqueId->internal - 1);
    });
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    return call_nccl([&] { create(comm, nranks, commId, rank, true); });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    return call_nccl([&] {
        require(!config || config->magic == 0xcafebeef, ncclInvalidArgument,
                "the configuration is not from NCCL_CONFIG_INITIALIZER");
        create(comm, nranks, commId, rank, !config || config->blocking != 0);
    });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    return call_nccl([&] {
        const Shared<Communicator> polled = Communicators::get(comm);
        if (polled->n_idle_polls > 0)
            polled->n_idle_polls--;
        else
            step(*polled);
        *asyncError = polled->job ? ncclInProgress : polled->error;
    });
}

/* On a non-blocking communicator, the work is on the stream only once the state is ncclSuccess. */
ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    return call_nccl([&] {
        const Shared<Communicator> used = ready(comm);
        require(!used->is_finalised, ncclInvalidArgument, "the communicator is finalised");
        require(op == ncclSum || op == ncclMax || op == ncclMin, ncclInvalidArgument,
                "the operation is not simulated");
        const Shared<Stream> queue = using_cuda([&] { return stream_of(stream); });
        require(queue->context == used->context, ncclInvalidArgument,
                "the stream is of another device");
        const Exchange::Subject subject = {count, datatype, op};
        const size_t size = size_of(subject);
        if (size == 0)
            return;
        const auto range = [&](const void *buffer) {
            return using_cuda([&] { return Range(*used->context, uint64_t(buffer), size); });
        };
        const AllReduce reduce = {range(sendbuff), range(recvbuff), subject};
        const auto job = [=] {
            submit_reduce(used, reduce, queue);
            return true;
        };
        start(*used, job, !std::exchange(used->has_reduced, true));
    });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    return call_nccl([&] {
        const Shared<Communicator> held = ready(comm);
        Communicator &ending = *held;
        require(!std::exchange(ending.is_finalised, true), ncclInvalidArgument,
                "the communicator is finalised");
        start(
            ending,
            [last = *ending.sequence] { return using_cuda([&] { return try_to_reach(last); }); },
            1);
    });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    return call_nccl([&] {
        if (!comm)
            return;
        const Shared<Communicator> ending = ready(comm);
        if (!ending->context->sticky_error)
            using_cuda([&] { reach(Point(*ending->sequence)); });
        leave(comm);
    });
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    return call_nccl([&] {
        if (comm)
            leave(comm);
    });
}
