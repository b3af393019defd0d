/* Streams and events. */
#include <algorithm>

#include "driver.h"

using namespace sim;

namespace
{
struct Event {
    Shared<Context> context;
    bool is_timed;
    /* Its last record, in a stream or else in a capture. */
    Point point;
    Shared<double> time_s;
    Shared<Capture> capture;
    Capture::Frontier ancestors;
};
using Streams = Handles<CUstream, Stream, CUDA_ERROR_INVALID_HANDLE>;
using Events = Handles<CUevent, Event, CUDA_ERROR_INVALID_HANDLE>;

double device_time_s(const Context &context)
{
    const long long kernel_us = setting("LEAP_SIM_KERNEL_US", -1);
    return kernel_us < 0 ? now_s() : 1e-6 * double(kernel_us) * double(context.n_kernels_run);
}

Shared<const Work> time_stamp(const Shared<double> &time_s)
{
    auto work = std::make_shared<Work>();
    work->task = [time_s](Context &context) {
        *time_s = device_time_s(context);
        return Outcome::done;
    };
    return work;
}

/* What the host awaits when it waits for a stream. */
Point awaited(CUstream handle)
{
    const Shared<Stream> stream = stream_of(handle);
    if (stream->capture)
        invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                   "a capturing stream cannot be awaited or queried");
    return end_of(stream);
}

Shared<Event> uncaptured(CUevent handle)
{
    Shared<Event> event = Events::get(handle);
    event->context->check();
    if (event->capture)
        invalidate(*event->capture, CUDA_ERROR_CAPTURED_EVENT,
                   "the event was last recorded in a capture");
    return event;
}

/* The stream joins the event's capture, if it is not in it yet. */
void wait_in_capture(Stream &stream, const Event &event)
{
    Capture &capture = *event.capture;
    require(!capture.has_ended, CUDA_ERROR_INVALID_VALUE,
            "the event belongs to a capture that has ended");
    if (&stream == stream.context->legacy_stream.get())
        invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                   "the legacy stream cannot join a capture");
    if (stream.capture && stream.capture != event.capture)
        invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures would merge");
    stream.capture = event.capture;
    Capture::Frontier &ancestors = capture.ancestors[&stream];
    for (const auto &[other, index] : event.ancestors)
        ancestors[other] = std::max(ancestors[other], index);
}
} // namespace

Shared<Stream> sim::stream_of(CUstream handle)
{
    if (handle && handle != CU_STREAM_LEGACY) {
        Shared<Stream> stream = Streams::get(handle);
        stream->context->check();
        return stream;
    }
    /* Any use of the legacy stream first waits for the blocking streams. */
    Shared<Stream> stream = current_context()->legacy_stream;
    require_no_implicit_capture(*stream);
    for (const auto &other : stream->context->streams) {
        if (other != stream && other->is_blocking && !other->items.empty()) {
            enqueue(stream, time_stamp(std::make_shared<double>()));
            break;
        }
    }
    return stream;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    return call([&] {
        require(Flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE, "unknown flags");
        auto stream = std::make_shared<Stream>();
        stream->context = current_context();
        stream->is_blocking = Flags == CU_STREAM_DEFAULT;
        stream->context->streams.push_back(stream);
        given(phStream) = Streams::add(stream);
    });
}

CUresult cuStreamDestroy(CUstream hStream)
{
    return call([&] {
        Streams::get(hStream)->context->check();
        Streams::remove(hStream);
    });
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return call([&] { synchronise(awaited(hStream)); });
}

CUresult cuStreamQuery(CUstream hStream)
{
    return call([&] { poll(awaited(hStream)); });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    return call([&] {
        require(Flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
        const Shared<Stream> stream = stream_of(hStream);
        const Event &event = *Events::get(hEvent);
        Capture *capture = live_capture(*stream);
        if (event.capture)
            wait_in_capture(*stream, event);
        else if (capture && event.point.stream)
            invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                       "a capture waits for work outside it");
        else if (!capture)
            enqueue(stream, time_stamp(std::make_shared<double>()), {event.point});
    });
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    return call([&] {
        require(Flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING),
                CUDA_ERROR_INVALID_VALUE, "unknown flags");
        auto event = std::make_shared<Event>();
        event->context = current_context();
        event->is_timed = !(Flags & CU_EVENT_DISABLE_TIMING);
        given(phEvent) = Events::add(event);
    });
}

CUresult cuEventDestroy(CUevent hEvent)
{
    return call([&] {
        Events::get(hEvent)->context->check();
        Events::remove(hEvent);
    });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    return call([&] {
        const Shared<Stream> stream = stream_of(hStream);
        Event &event = *Events::get(hEvent);
        require(event.context == stream->context, CUDA_ERROR_INVALID_HANDLE,
                "the event is of another context");
        Capture *capture = live_capture(*stream);
        event.capture = stream->capture;
        if (capture) {
            event.ancestors = capture->ancestors[stream.get()];
            return;
        }
        event.time_s = std::make_shared<double>();
        enqueue(stream, time_stamp(event.time_s));
        event.point = end_of(stream);
    });
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    return call([&] { synchronise(Point(uncaptured(hEvent)->point)); });
}

CUresult cuEventQuery(CUevent hEvent)
{
    return call([&] { poll(Point(uncaptured(hEvent)->point)); });
}

/* The driver has this under two symbols. */
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    return call([&] {
        const Shared<Event> start = uncaptured(hStart), end = uncaptured(hEnd);
        require(start->is_timed && end->is_timed, CUDA_ERROR_INVALID_HANDLE,
                "an event has no timing");
        require(start->time_s && end->time_s, CUDA_ERROR_INVALID_HANDLE,
                "an event was never recorded");
        require(start->point.is_reached() && end->point.is_reached(), CUDA_ERROR_NOT_READY, "");
        given(pMilliseconds) = float(1e3 * (*end->time_s - *start->time_s));
    });
}

extern "C" CUresult cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    return cuEventElapsedTime(pMilliseconds, hStart, hEnd);
}
