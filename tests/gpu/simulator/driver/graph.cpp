/* Stream capture and graphs, by the rules that cuda.h gives at cuStreamBeginCapture,
 * cuThreadExchangeStreamCaptureMode and the CUDA_ERROR_STREAM_CAPTURE codes. */
#include "driver.h"

using namespace sim;

namespace
{
struct Executable {
    Graph graph;
    Tally tally;
    Point last_launch;
};
using Graphs = Handles<CUgraph, Graph, CUDA_ERROR_INVALID_VALUE>;
using Executables = Handles<CUgraphExec, Executable, CUDA_ERROR_INVALID_VALUE>;
using OpenCaptures = std::set<Shared<Capture>>;

bool is_joined(Capture &capture)
{
    Capture::Frontier &at_origin = capture.ancestors[capture.origin];
    for (auto &[member, ancestors] : capture.ancestors)
        if (at_origin[member] < ancestors[member])
            return false;
    return true;
}

Graph end_capture(Stream &stream)
{
    const Shared<Capture> capture = stream.capture;
    require(bool(capture), CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->origin != &stream)
        invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                   "the capture began in another stream");
    for (const auto &member : capture->ancestors)
        member.first->capture.reset();
    lasting<OpenCaptures>().erase(capture);
    capture->has_ended = true;
    Graph graph = std::move(capture->graph);
    require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                capture->thread == std::this_thread::get_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread");
    require(!capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
    require(is_joined(*capture), CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
            "a forked stream has not been joined");
    return graph;
}
} // namespace

void sim::invalidate(Capture &capture, CUresult code, const char *message)
{
    capture.is_invalid = true;
    throw Refusal{code, message};
}

Capture *sim::live_capture(const Stream &stream)
{
    require(!stream.capture || !stream.capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "");
    return stream.capture.get();
}

void sim::require_safe_from_capture()
{
    for (const auto &capture : lasting<OpenCaptures>()) {
        if (capture->graph.context->n_retains == 0)
            continue;
        if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
            (capture->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
             capture->thread == std::this_thread::get_id()))
            invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       "the call is unsafe during a capture");
    }
}

void sim::require_no_implicit_capture(const Stream &stream)
{
    for (const auto &other : stream.context->streams)
        if (other->is_blocking && other->capture)
            invalidate(*other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                       "the legacy stream is used while a blocking stream captures");
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    return call([&] {
        const Shared<Stream> stream = stream_of(hStream);
        require(stream != stream->context->legacy_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                "the legacy stream cannot capture");
        require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
        auto capture = std::make_shared<Capture>();
        capture->graph.context = stream->context;
        capture->origin = stream.get();
        capture->mode = mode;
        capture->thread = std::this_thread::get_id();
        capture->ancestors[stream.get()] = {};
        lasting<OpenCaptures>().insert(stream->capture = capture);
    });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    return call([&] {
        given(phGraph) = nullptr;
        *phGraph = Graphs::add(std::make_shared<Graph>(end_capture(*stream_of(hStream))));
    });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    return call([&] {
        current_context();
        require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
        auto executable = std::make_shared<Executable>();
        executable->graph = *Graphs::get(hGraph);
        for (const auto &node : executable->graph.nodes)
            executable->tally.add(node->tally);
        given(phGraphExec) = Executables::add(executable);
        count("graph_instantiations");
    });
}

/* Launches of one executable graph run one after another, on whatever streams. */
CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    return call([&] {
        const Shared<Stream> stream = stream_of(hStream);
        Executable &executable = *Executables::get(hGraphExec);
        if (stream->capture)
            invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       "a graph is launched into a capturing stream");
        require(executable.graph.context == stream->context, CUDA_ERROR_INVALID_VALUE,
                "the graph is of another context");
        for (const auto &node : executable.graph.nodes)
            enqueue(stream, node, {executable.last_launch});
        executable.last_launch = end_of(stream);
        count(executable.tally);
        count("graph_launches");
    });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return call([&] { Executables::remove(hGraphExec); });
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    return call([&] { Graphs::remove(hGraph); });
}
