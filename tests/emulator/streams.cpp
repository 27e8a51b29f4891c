/* Streams, events, copies and graphs. Work runs as late as it may. */
#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "tests/emulator/device_code.h"
#include "tests/emulator/emulator.h"

using namespace emulator;

namespace {

struct task {
    const char *name;
    std::function<void()> work;
};

} // namespace

struct CUgraph_st {
    std::vector<task> tasks;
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
};

namespace {

std::set<CUstream_st *> streams;
int64_t launches, graph_launches, waits;
cudaError_t poisoned; /* Like the real error, it never clears. */

void run_up_to(CUstream_st *stream, uint64_t place) {
    static int depth;
    if (!streams.count(stream) || stream->done >= place) return;
    depth++;
    while (stream->done < place) {
        task next = std::move(stream->waiting.front());
        stream->waiting.pop_front();
        stream->done++;
        running = next.name;
        if (!poisoned) next.work();
    }
    if (--depth > 0) return;
    running = "a kernel or copy";
    close_memory();
    running = nullptr;
}

} // namespace

void emulator::enqueue(cudaStream_t stream, const char *name, std::function<void()> work) {
    if (!streams.count(stream)) die("%s is on the default stream, or on one that is gone", name);
    if (stream->capture) {
        stream->capture->tasks.push_back({name, std::move(work)});
        return;
    }
    stream->waiting.push_back({name, std::move(work)});
    stream->added++;
}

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
        run_grid(blocks, threads, body);
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    if (flags != cudaStreamNonBlocking) die("a stream that waits for the default one");
    streams.insert(*pStream = new CUstream_st);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    run_up_to(stream, stream->added);
    streams.erase(stream);
    delete stream;
    if (streams.empty() && setting("EMULATOR_COUNTS", 0))
        fprintf(stderr, "emulator: %ld kernel launches, %ld graph launches, %ld waits\n", (long)launches,
                (long)graph_launches, (long)waits);
    return poisoned;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    forbid_in_capture("cudaStreamSynchronize");
    waits += stream->done < stream->added;
    run_up_to(stream, stream->added);
    return poisoned;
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
    forbid_in_capture("cudaEventSynchronize");
    waits += event->stream && event->place == event->stream->added && event->stream->done < event->place;
    run_up_to(event->stream, event->place);
    return poisoned;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    enqueue(stream, "a wait", [recorded = *event] { run_up_to(recorded.stream, recorded.place); });
    return poisoned;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
    if (kind != cudaMemcpyDeviceToHost) check_on_device("the target of a copy", dst, count);
    if (kind != cudaMemcpyHostToDevice) check_on_device("the source of a copy", src, count);
    if (kind != cudaMemcpyDeviceToDevice && !is_pinned(kind == cudaMemcpyHostToDevice ? src : dst, count))
        die("a copy of pageable memory, which may make the host wait");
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
    stream->capture = new CUgraph_st;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    *pGraph = stream->capture;
    stream->capture = nullptr;
    return *pGraph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long) {
    *pGraphExec = new CUgraphExec_st{*graph};
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    graph_launches++;
    for (const task &t : graphExec->tasks) enqueue(stream, t.name, t.work);
    return poisoned;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    delete graphExec;
    return cudaSuccess;
}
