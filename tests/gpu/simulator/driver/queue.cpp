/* Deferred work. A wait runs what the awaited point depends on. */
#include <algorithm>

#include "driver.h"

namespace sim
{
namespace
{
/* What keeps a point from being reached. */
struct Obstacle {
    Outcome outcome = Outcome::done;
    Shared<const Work> work;
    Point point;
};

/* Sends the launches at the stream's head to the device in one request. */
void run_launches(Stream &stream, uint64_t limit)
{
    Context &context = *stream.context;
    std::string launches;
    do {
        const Work &work = *stream.items.front().work;
        if (work.module.expired())
            context.fail(CUDA_ERROR_LAUNCH_FAILED,
                         "a graph launches a kernel whose module is unloaded");
        if (const int code = injected("kernel", CUDA_ERROR_ILLEGAL_ADDRESS)) {
            context.ask(Command::run, 0, 0, launches);
            context.fail(code, "");
        }
        launches += work.launch;
        context.n_kernels_run++;
        stream.items.pop_front();
    } while (++stream.n_done < limit && !stream.items.front().work->task &&
             stream.items.front().after.empty());
    context.ask(Command::run, 0, 0, launches);
}

Obstacle advance(const Point &point)
{
    if (!point.stream)
        return {};
    Stream &stream = *point.stream;
    stream.context->check();
    while (!point.is_reached()) {
        for (const Point &earlier : stream.items.front().after)
            if (Obstacle obstacle = advance(earlier); obstacle.work)
                return obstacle;
        const Shared<const Work> work = stream.items.front().work;
        if (!work->task) {
            run_launches(stream, point.position);
            continue;
        }
        if (const Outcome outcome = work->task(*stream.context); outcome != Outcome::done)
            return {outcome, work, {point.stream, stream.n_done}};
        stream.items.pop_front();
        stream.n_done++;
    }
    return {};
}

/* Hardware may finish other streams before the awaited one. With an even seed, they do. */
void let_others_overtake(const Point &point)
{
    if (point.is_reached() || setting("LEAP_SIM_SEED", 1) % 2)
        return;
    for (const auto &other : point.stream->context->streams)
        if (other != point.stream)
            advance(end_of(other));
}

/* Gives up when one obstacle has lasted for patience_s, and returns it. */
Obstacle advance_patiently(const Point &point, double patience_s)
{
    let_others_overtake(point);
    Point last;
    for (double since = 0;;) {
        Obstacle obstacle = advance(point);
        if (obstacle.point.stream != last.stream || obstacle.point.position != last.position)
            since = now_s();
        if (!obstacle.work || now_s() - since > patience_s)
            return obstacle;
        last = obstacle.point;
        unlocked(obstacle.work->pause);
    }
}

/* The legacy stream and the blocking streams wait for each other. */
void add_implicit_order(const Shared<Stream> &stream, std::vector<Point> &after)
{
    const Context &context = *stream->context;
    if (stream == context.legacy_stream) {
        require_no_implicit_capture(*stream);
        for (const auto &other : context.streams)
            if (other->is_blocking)
                after.push_back(end_of(other));
    } else if (stream->is_blocking) {
        after.push_back(end_of(context.legacy_stream));
    }
}
} // namespace

bool Point::is_reached() const
{
    return !stream || stream->n_done >= position;
}

Point end_of(const Shared<Stream> &stream)
{
    return {stream, stream->n_done + stream->items.size()};
}

void enqueue(const Shared<Stream> &stream, const Shared<const Work> &work, std::vector<Point> after)
{
    add_implicit_order(stream, after);
    if (work->sequence)
        after.push_back(*work->sequence);
    const auto is_needless = [&](const Point &p) { return p.is_reached() || p.stream == stream; };
    after.erase(std::remove_if(after.begin(), after.end(), is_needless), after.end());
    stream->items.push_back({work, std::move(after)});
    if (work->sequence)
        *work->sequence = end_of(stream);
}

void submit(const Shared<Stream> &stream, Work work)
{
    const auto shared = std::make_shared<const Work>(std::move(work));
    if (Capture *capture = live_capture(*stream)) {
        capture->graph.nodes.push_back(shared);
        capture->ancestors[stream.get()][stream.get()] = capture->graph.nodes.size();
    } else {
        enqueue(stream, shared);
        count(shared->tally);
    }
}

bool try_to_reach(const Point &point)
{
    return !advance_patiently(point, 0.02).work;
}

void reach(const Point &point)
{
    for (bool was_hung = false;;) {
        const Obstacle obstacle = advance_patiently(point, hang_s() / 2);
        if (!obstacle.work)
            return;
        if (was_hung && obstacle.outcome == Outcome::hung)
            end_hung_process("a blocking wait for an all-reduce that has failed");
        was_hung = obstacle.outcome == Outcome::hung;
    }
}

void synchronise(const Point &point)
{
    require_safe_from_capture();
    count("synchronisations");
    reach(point);
}

/* The newest stream goes first, as that is the order that its author least expects. */
void synchronise(Context &context)
{
    for (const auto &stream : context.streams)
        if (stream->capture)
            invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       "the context is synchronised during a capture");
    count("synchronisations");
    for (size_t i = context.streams.size(); i-- > 0;)
        reach(end_of(context.streams[i]));
}

/* The first poll of pending work finds it pending. */
void poll(const Point &point)
{
    require_safe_from_capture();
    if (!point.is_reached() && point.stream->n_polled < point.position) {
        point.stream->context->check();
        point.stream->n_polled = point.position;
        throw Refusal{CUDA_ERROR_NOT_READY, ""};
    }
    require(try_to_reach(point), CUDA_ERROR_NOT_READY, "");
    count("synchronisations");
}
} // namespace sim
