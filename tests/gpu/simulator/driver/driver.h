/* The inside of the stand-in for libcuda, which the stand-in for NCCL uses too. All of it is called
 * with the lock held, and fails by throwing a Refusal. */
#ifndef LEAP_SIMULATOR_DRIVER_H
#define LEAP_SIMULATOR_DRIVER_H

#include <cuda.h>
#include <deque>
#include <set>
#include <thread>

#include "../common/process.h"
#include "../common/protocol.h"

namespace sim
{
template <class T> using Shared = std::shared_ptr<T>;

struct Stream;
struct Capture;

struct Allocation {
    uint64_t address, size;
    bool is_pinned;
    char *bytes; /* the driver's own view of it; null once it is freed */
};

/* A device's primary context, from its first retain to its last release. */
struct Context {
    int device = 0; /* on the node, whatever is visible */
    CUcontext handle = nullptr;
    int n_retains = 0;
    pid_t process = 0;
    int socket = -1, memory_file = -1;
    CUresult sticky_error = CUDA_SUCCESS;
    std::map<uint64_t, Shared<Allocation>> allocations;
    uint64_t used_bytes = 0, n_kernels_run = 0;
    Shared<Stream> legacy_stream;
    std::vector<Shared<Stream>> streams; /* destroyed ones too, whose work goes on */

    Reply ask(Command command, uint64_t address, uint64_t size, const std::string &payload = "");
    /* Makes the error stick, and throws it. */
    [[noreturn]] void fail(int code, const std::string &message);
    void check() const;
};

/* A stream's first `position` pieces of work. */
struct Point {
    Shared<Stream> stream;
    uint64_t position = 0;
    bool is_reached() const;
};

enum class Outcome { done, blocked, hung };

/* One piece of work, which a graph may submit many times: a launch, or else a task. */
struct Work {
    Tally tally;
    std::string launch; /* as the device takes it */
    std::weak_ptr<void> module;
    std::function<Outcome(Context &)> task;
    std::function<void()> pause; /* waits a little for a blocked task, without the lock */
    Shared<Point> sequence; /* if set, work that shares it runs in order, on whatever streams */
};

struct Stream {
    struct Item {
        Shared<const Work> work;
        std::vector<Point> after;
    };
    Shared<Context> context;
    bool is_blocking = true;
    std::deque<Item> items;
    uint64_t n_done = 0, n_polled = 0;
    Shared<Capture> capture;
};

/* Nodes are kept in the order of their capture, which respects every dependency. */
struct Graph {
    Shared<Context> context;
    std::vector<Shared<const Work>> nodes;
};

struct Capture {
    using Frontier = std::map<Stream *, size_t>; /* each stream's nodes up to an index */
    Graph graph;
    Stream *origin;
    CUstreamCaptureMode mode;
    std::thread::id thread;
    bool is_invalid = false, has_ended = false;
    std::map<Stream *, Frontier> ancestors; /* of each member's next node */
};

/* device.cpp */
void require_initialised();
int attribute(CUdevice_attribute which);
int capability();
uint64_t memory_bytes();
/* The calling thread's, which has no sticky error. */
Shared<Context> current_context();

/* memory.cpp. A range must lie within one allocation, device or pinned. */
struct Range {
    Range(const Context &context, uint64_t address, uint64_t size);
    char *bytes(Context &context) const; /* faults if it has been freed since */
    Shared<Allocation> allocation;
    uint64_t offset;
};
void free_all(Context &context);

/* queue.cpp */
Point end_of(const Shared<Stream> &stream);
/* Adds work to the stream, or to its capture. */
void submit(const Shared<Stream> &stream, Work work);
void enqueue(const Shared<Stream> &stream, const Shared<const Work> &work,
             std::vector<Point> after = {});
/* Runs work up to the point, unless a collective keeps it waiting for long. */
bool try_to_reach(const Point &point);
void reach(const Point &point);
/* These three count a synchronisation. */
void synchronise(const Point &point);
void synchronise(Context &context);
void poll(const Point &point);

/* stream.cpp */
Shared<Stream> stream_of(CUstream handle);

/* graph.cpp */
/* For calls that a capture forbids unless it is relaxed. */
void require_safe_from_capture();
void require_no_implicit_capture(const Stream &stream);
[[noreturn]] void invalidate(Capture &capture, CUresult code, const char *message);
/* The stream's capture, if it has one, which must be valid. */
Capture *live_capture(const Stream &stream);

template <class T> T &given(T *pointer)
{
    require(pointer, CUDA_ERROR_INVALID_VALUE, "an argument is null");
    return *pointer;
}

/* An entry point that needs the driver initialised. */
CUresult call(const std::function<void()> &body, CUresult default_failure = CUDA_ERROR_UNKNOWN,
              const char *symbol = __builtin_FUNCTION());
} // namespace sim

#endif
