/* Streams, events, copies and graphs. Work runs as late as it may. */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "tests/emulator/device_code.h"
#include "tests/emulator/emulator.h"

using namespace emulator;

namespace {

struct task {
    const char *name;
    std::function<bool()> attempt;
    bool needs_peers = false;
};

/* A task, or else a wait for the first `count` nodes that the graph has on `awaited`. */
struct node {
    CUstream_st *stream;
    task work;
    CUstream_st *awaited = nullptr;
    uint64_t count = 0;
};

} // namespace

struct CUgraph_st {
    CUstream_st *origin;
    int64_t number;
    std::vector<node> nodes;
    std::map<CUstream_st *, uint64_t> counts, joined; /* Of each stream's nodes: all, and those the origin awaits. */

    void add(node added) {
        counts[added.stream]++;
        nodes.push_back(std::move(added));
    }
    bool needs_peers() const {
        return std::any_of(nodes.begin(), nodes.end(), [](const node &n) { return n.work.needs_peers; });
    }
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
    std::deque<task> waiting;
    uint64_t added = 0, done = 0;
    CUgraph_st *capture = nullptr;
};

struct CUevent_st {
    CUstream_st *stream = nullptr;
    uint64_t place = 0;
    std::shared_ptr<std::chrono::steady_clock::time_point> time; /* Only if it was made with timing. */
    int64_t capture = 0;                                         /* The number of the graph that it was recorded in. */
};

namespace {

std::set<CUstream_st *> streams;
int64_t launches, graph_launches, waits, captures, tasks_of_peers, graphs_of_peers;
cudaError_t poisoned; /* Like the real error, it never clears. */

/* False if it is held up by other processes. */
bool advance(CUstream_st *stream, uint64_t place) {
    while (streams.count(stream) && stream->done < place) {
        task &next = stream->waiting.front();
        running = next.name;
        if (!poisoned && !next.attempt()) return false;
        tasks_of_peers -= next.needs_peers;
        stream->waiting.pop_front();
        stream->done++;
    }
    return true;
}

bool run_up_to(CUstream_st *stream, uint64_t place) {
    if (!streams.count(stream) || stream->done >= place) return true;
    bool may_go_on = true;
    if (setting("EMULATOR_EAGER", 0))
        for (CUstream_st *other : streams) may_go_on = (other == stream || advance(other, other->added)) && may_go_on;
    if (may_go_on) advance(stream, place);
    running = "a kernel or copy";
    close_memory();
    running = nullptr;
    return stream->done >= place;
}

void block_until(const char *call, CUstream_st *stream, uint64_t place) {
    forbid_in_capture(call);
    if (!run_up_to(stream, place)) forbid_behind_peers(call);
}

void add_task(CUstream_st *stream, task added) {
    if (!streams.count(stream)) die("%s is on the default stream, or on one that is gone", added.name);
    if (stream->capture) {
        stream->capture->add({stream, std::move(added)});
        return;
    }
    tasks_of_peers += added.needs_peers;
    stream->waiting.push_back(std::move(added));
    stream->added++;
}

void add_wait(CUstream_st *stream, CUstream_st *awaited, uint64_t place) {
    add_task(stream, {"a wait", [=] { return advance(awaited, place); }});
}

/* Waiting for an event of a capture draws the stream into that capture. */
void capture_wait(CUstream_st *stream, const CUevent_st &event) {
    CUgraph_st *graph = event.capture ? event.stream->capture : nullptr;
    if (!graph || graph->number != event.capture) die("a wait for an event crosses the edge of a capture");
    stream->capture = graph;
    graph->add({stream, {"a wait", nullptr}, event.stream, event.place});
    if (stream == graph->origin) graph->joined[event.stream] = std::max(graph->joined[event.stream], event.place);
}

} // namespace

void emulator::enqueue(cudaStream_t stream, const char *name, std::function<void()> work) {
    add_task(stream, {name, [work = std::move(work)] {
                          work();
                          return true;
                      }});
}

void emulator::enqueue_polled(cudaStream_t stream, const char *name, std::function<bool()> attempt) {
    add_task(stream, {name, std::move(attempt), true});
}

void emulator::forbid_behind_peers(const char *call) {
    if (tasks_of_peers) die("%s may block behind NCCL's work, with no deadline", call);
}

void emulator::forbid_with_graphs_of_peers(const char *call) {
    if (graphs_of_peers) die("%s would wait for ever for a CUDA graph to be destroyed", call);
}

bool emulator::is_capturing(cudaStream_t stream) { return stream->capture; }

void emulator::forbid_in_capture(const char *call) {
    for (const CUstream_st *stream : streams)
        if (stream->capture) die("%s during a capture", call);
}

void emulator::launch(const char *name, unsigned blocks, unsigned threads, cudaStream_t stream,
                      std::function<void()> body) {
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024) {
        last_error = cudaErrorInvalidConfiguration;
        return;
    }
    launches++;
    enqueue(stream, name, [blocks, threads, body = std::move(body)] {
        static int64_t count;
        if (++count == setting("EMULATOR_FAIL_AT", 0)) poisoned = cudaErrorIllegalAddress;
        if (!setting("EMULATOR_IDLE", 0)) run_grid(blocks, threads, body);
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    if (flags != cudaStreamNonBlocking) die("a stream that waits for the default one");
    streams.insert(*pStream = new CUstream_st);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int) {
    return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority) {
    *leastPriority = *greatestPriority = 0;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    block_until("cudaStreamDestroy", stream, stream->added);
    streams.erase(stream);
    delete stream;
    if (streams.empty() && setting("EMULATOR_COUNTS", 0))
        fprintf(stderr, "emulator: %ld kernel launches, %ld graph launches, %ld waits, %ld products\n", (long)launches,
                (long)graph_launches, (long)waits, (long)products);
    return poisoned;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    waits += stream->done < stream->added;
    block_until("cudaStreamSynchronize", stream, stream->added);
    return poisoned;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    forbid_in_capture("cudaStreamQuery");
    return run_up_to(stream, stream->added) ? poisoned : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() {
    for (CUstream_st *stream : streams) cudaStreamSynchronize(stream);
    return poisoned;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    *event = new CUevent_st;
    if (!(flags & cudaEventDisableTiming)) (*event)->time = std::make_shared<std::chrono::steady_clock::time_point>();
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (stream->capture && !event->time) {
        *event = {stream, stream->capture->counts[stream], nullptr, stream->capture->number};
        return poisoned;
    }
    forbid_in_capture("cudaEventRecord");
    if (event->time) enqueue(stream, "an event", [time = event->time] { *time = std::chrono::steady_clock::now(); });
    *event = {stream, stream->added, event->time};
    return poisoned;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    for (cudaEvent_t event : {start, end}) {
        if (!event->time || !event->stream) return cudaErrorInvalidResourceHandle;
        if (event->stream->done < event->place) return cudaErrorNotReady;
    }
    *ms = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
    return poisoned;
}

/* A wait that leaves later work in the stream does not let a real GPU fall idle, so it is not counted. */
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    if (event->capture) return cudaErrorCapturedEvent;
    waits += event->stream && event->place == event->stream->added && event->stream->done < event->place;
    block_until("cudaEventSynchronize", event->stream, event->place);
    return poisoned;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    forbid_in_capture("cudaEventQuery");
    if (event->capture) return cudaErrorCapturedEvent;
    return run_up_to(event->stream, event->place) ? poisoned : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    if (stream->capture || event->capture)
        capture_wait(stream, *event);
    else
        add_wait(stream, event->stream, event->place);
    return poisoned;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
    if (kind != cudaMemcpyDeviceToHost) check_on_device("the target of a copy", dst, count);
    if (kind != cudaMemcpyHostToDevice) check_on_device("the source of a copy", src, count);
    if (kind != cudaMemcpyDeviceToDevice && !is_pinned(kind == cudaMemcpyHostToDevice ? src : dst, count))
        die("a copy of pageable memory, which may make the host wait");
    if (kind == cudaMemcpyDeviceToHost || !setting("EMULATOR_IDLE", 0))
        enqueue(stream, "a copy", [=] { memcpy(dst, src, count); });
    return poisoned;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    check_on_device("cudaMemsetAsync", devPtr, count);
    if (value || !setting("EMULATOR_TAIL", 0))
        enqueue(stream, "cudaMemsetAsync", [=] { memset(devPtr, value, count); });
    return poisoned;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    if (!streams.count(stream) || stream->capture) return cudaErrorInvalidValue;
    stream->capture = new CUgraph_st{stream, ++captures, {}, {}, {}};
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    std::unique_ptr<CUgraph_st> graph(std::exchange(stream->capture, nullptr));
    *pGraph = nullptr;
    if (!graph) return cudaErrorInvalidValue;
    bool is_joined = true;
    for (auto [member, count] : graph->counts) {
        member->capture = nullptr;
        is_joined = is_joined && (member == stream || graph->joined[member] == count);
    }
    if (!is_joined) return cudaErrorStreamCaptureUnjoined;
    *pGraph = graph.release();
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long) {
    *pGraphExec = new CUgraphExec_st{*graph};
    graphs_of_peers += graph->needs_peers();
    return cudaSuccess;
}

/* Its branches run on the streams that they were captured from. */
cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    if (stream != graphExec->origin) die("a graph is launched on another stream than it came from");
    graph_launches++;
    std::map<CUstream_st *, uint64_t> before;
    for (const auto &entry : graphExec->counts) before[entry.first] = entry.first->added;
    for (const node &n : graphExec->nodes) {
        if (n.awaited)
            add_wait(n.stream, n.awaited, before[n.awaited] + n.count);
        else
            add_task(n.stream, n.work);
    }
    return poisoned;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    graphs_of_peers -= graphExec->needs_peers();
    delete graphExec;
    return cudaSuccess;
}
