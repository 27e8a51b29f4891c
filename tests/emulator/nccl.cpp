/* NCCL among processes, with non-blocking communicators only. A group reaches its stream when ncclCommGetAsyncError has
 * reported it ready, and leaves it when all its letters have been taken, in both directions. So a send blocks until its
 * receive runs. Each letter is headed with its call, and calls that disagree are a fault. */
#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tests/emulator/emulator.h"
#include "tests/emulator/mail.h"

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

using namespace emulator;

namespace {

/* One direction of one call, with one peer. Calls that move no data there still send their heading. */
struct leg {
    std::string heading;
    int peer;
    bool is_collective;
    char *data;
    size_t bytes;
    bool is_added = false;
    std::string address = {};
};

struct party {
    std::string office;
    int size, rank;
    std::map<std::string, int64_t> letters[2]; /* How many it has taken, and sent, on each route. */
    ncclResult_t error = ncclSuccess;
    bool is_aborted = false;

    std::string next_address(const leg &l, bool sending) {
        std::string route = std::string(l.is_collective ? "-all-" : "-pair-") +
                            std::to_string(sending ? rank : l.peer) + "-" + std::to_string(sending ? l.peer : rank);
        return office + route + "-" + std::to_string(letters[sending][route]++);
    }
};

struct group {
    std::shared_ptr<party> members;
    cudaStream_t stream = nullptr;
    std::vector<leg> out, in;
    bool has_begun = false, is_stuck = false;
    size_t taken = 0;
    bool is_captured = false; /* As NCCL does, it looks at each call, not when the group ends. */

    void begin() {
        has_begun = true;
        for (leg &l : in) l.address = members->next_address(l, false);
        for (leg &l : out) {
            l.address = members->next_address(l, true);
            post(l.address, l.heading + "\n" + (l.bytes ? std::string(l.data, l.bytes) : ""));
        }
    }

    void deliver(const leg &l, const std::string &letter) const {
        std::string heading = letter.substr(0, letter.find('\n'));
        if (heading != l.heading)
            die("rank %d has %s, but rank %d has %s", members->rank, l.heading.c_str(), l.peer, heading.c_str());
        const char *payload = letter.data() + heading.size() + 1;
        if (l.bytes && !l.is_added) memcpy(l.data, payload, l.bytes);
        for (size_t at = 0; l.is_added && at < l.bytes; at += sizeof(float)) {
            float term;
            memcpy(&term, payload + at, sizeof term);
            *(float *)(l.data + at) += term;
        }
    }

    bool attempt() {
        if (!has_begun) begin();
        for (; taken < in.size(); taken++) {
            std::optional<std::string> letter = take(in[taken].address);
            if (!letter) return false;
            deliver(in[taken], *letter);
        }
        return std::all_of(out.begin(), out.end(), [](const leg &l) { return is_taken(l.address); });
    }

    bool attempt_on_stream() {
        static int64_t count;
        if (members->is_aborted) return true;
        if (!has_begun && !is_stuck) {
            if (++count == setting("EMULATOR_NCCL_FAIL_AT", 0)) members->error = ncclRemoteError;
            is_stuck = members->error != ncclSuccess || count == setting("EMULATOR_NCCL_HANG_AT", 0);
        }
        return !is_stuck && attempt();
    }
};

} // namespace

struct ncclComm {
    std::shared_ptr<party> members;
    std::function<bool()> in_progress; /* Gives true once the last call is complete. */
    bool is_finalized = false;
};

namespace {

const char *const pairwise = "a send or receive";
int depth;
ncclComm *grouped_comm;
group grouped;

void check_usable(const ncclComm *comm, const char *call) {
    if (comm->in_progress) die("%s before the communicator's last call was complete", call);
    if (comm->is_finalized) die("%s on a finalized communicator", call);
}

/* A graph runs the group many times, and each starts from a fresh copy. */
void launch(const group &planned) {
    enqueue_polled(planned.stream, "an NCCL group", [run = planned]() mutable { return run.attempt_on_stream(); });
}

ncclResult_t end_group() {
    if (!grouped_comm) return ncclSuccess;
    if (grouped.is_captured != is_capturing(grouped.stream)) die("a stream joined a capture within an NCCL group");
    std::exchange(grouped_comm, nullptr)->in_progress = [planned = std::exchange(grouped, {}), polls = 0]() mutable {
        if (++polls == 2) launch(planned);
        return polls == 2;
    };
    return ncclInProgress;
}

/* One call of a collective, a send or a receive. */
struct call {
    ncclComm *comm;
    std::string heading;
    size_t bytes;
    bool is_collective;

    call(const char *name, size_t count, ncclDataType_t type, int root, ncclComm *c, cudaStream_t stream)
        : comm(c), bytes(type == ncclFloat32 ? count * sizeof(float) : count), is_collective(name != pairwise) {
        check_usable(comm, name);
        if (type != ncclFloat32 && type != ncclUint8) die("%s: the emulator lacks this type", name);
        if (root < 0 || root >= comm->members->size) die("%s: there is no rank %d", name, root);
        if (grouped_comm && (grouped_comm != comm || grouped.stream != stream))
            die("%s: the emulator takes one communicator and one stream in a group", name);
        grouped_comm = comm;
        grouped.members = comm->members;
        grouped.stream = stream;
        grouped.is_captured = is_capturing(stream);
        heading = std::string(name) + " of " + std::to_string(bytes) + " bytes";
        if (is_collective) heading += " with root " + std::to_string(root);
    }

    /* NULL for no data. */
    leg leg_of(int peer, const void *data, size_t part) const {
        if (!data) return {heading, peer, is_collective, nullptr, 0};
        char *start = (char *)data + part * bytes;
        check_on_device(heading.c_str(), start, bytes);
        return {heading, peer, is_collective, start, bytes};
    }
    void send(int peer, const void *data, size_t part = 0) const { grouped.out.push_back(leg_of(peer, data, part)); }
    void receive(int peer, void *data, size_t part = 0) const { grouped.in.push_back(leg_of(peer, data, part)); }
    void sum_into(void *data, ncclDataType_t type, ncclRedOp_t op) const {
        if (type != ncclFloat32 || op != ncclSum) die("%s: the emulator only sums float32", heading.c_str());
        for (int peer = 0; peer < size(); peer++) {
            receive(peer, data);
            grouped.in.back().is_added = peer > 0;
        }
    }
    int size() const { return comm->members->size; }
    int rank() const { return comm->members->rank; }
    static ncclResult_t end() { return depth ? ncclSuccess : end_group(); }
};

ncclResult_t release(ncclComm *comm, const char *name) {
    forbid_with_graphs_of_peers(name);
    comm->members->is_aborted = true;
    delete comm;
    return ncclSuccess;
}

} // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
    std::string office = new_post_office();
    if (office.size() >= sizeof uniqueId->internal) die("TMPDIR is too long for an NCCL id");
    *uniqueId = {};
    office.copy(uniqueId->internal, office.size());
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank, ncclConfig_t *config) {
    if (config->blocking != 0) die("a blocking communicator, whose calls have no deadline");
    if (depth) die("the emulator takes no ncclCommInitRankConfig in a group");
    if (!commId.internal[0] || rank < 0 || rank >= nranks) return ncclInvalidArgument;
    auto members = std::make_shared<party>(party{commId.internal, nranks, rank, {}});
    auto cards = std::make_shared<std::vector<int>>((size_t)nranks, card_number());
    group meeting = {members, nullptr, {}, {}};
    std::string heading = "a communicator of " + std::to_string(nranks);
    for (int peer = 0; peer < nranks; peer++) {
        meeting.out.push_back({heading, peer, true, (char *)&cards->at((size_t)rank), sizeof(int)});
        meeting.in.push_back({heading, peer, true, (char *)&cards->at((size_t)peer), sizeof(int)});
    }
    *comm = new ncclComm{members, [=]() mutable {
                             if (!meeting.attempt()) return false;
                             if (std::count(cards->begin(), cards->end(), card_number()) > 1)
                                 die("two ranks of a communicator have the same GPU");
                             return true;
                         }};
    return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
    if (comm->in_progress && comm->in_progress()) comm->in_progress = nullptr;
    *asyncError = comm->in_progress ? ncclInProgress : comm->members->error;
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    check_usable(comm, "ncclCommFinalize");
    forbid_with_graphs_of_peers("ncclCommFinalize");
    comm->is_finalized = true;
    comm->in_progress = [polls = 0]() mutable { return ++polls == 2; };
    return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    if (!comm->is_finalized || comm->in_progress)
        die("ncclCommDestroy may block, as the communicator is not finalized");
    forbid_behind_peers("ncclCommDestroy");
    return release(comm, "ncclCommDestroy");
}

ncclResult_t ncclCommAbort(ncclComm_t comm) { return release(comm, "ncclCommAbort"); }

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclRemoteError ? "remote process exited or there was a network error" : "invalid argument";
}

const char *ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclGroupStart() {
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    if (depth == 0) return ncclInvalidUsage;
    return --depth ? ncclSuccess : end_group();
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    call c("ncclAllReduce", count, datatype, 0, comm, stream);
    for (int peer = 0; peer < c.size(); peer++) c.send(peer, sendbuff);
    c.sum_into(recvbuff, datatype, op);
    return call::end();
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    call c("ncclReduceScatter", recvcount, datatype, 0, comm, stream);
    for (int peer = 0; peer < c.size(); peer++) c.send(peer, sendbuff, (size_t)peer);
    c.sum_into(recvbuff, datatype, op);
    return call::end();
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                        int root, ncclComm_t comm, cudaStream_t stream) {
    call c("ncclReduce", count, datatype, root, comm, stream);
    for (int peer = 0; peer < c.size(); peer++) c.send(peer, peer == root ? sendbuff : nullptr);
    c.sum_into(c.rank() == root ? recvbuff : nullptr, datatype, op);
    return call::end();
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream) {
    call c("ncclAllGather", sendcount, datatype, 0, comm, stream);
    for (int peer = 0; peer < c.size(); peer++) {
        c.send(peer, sendbuff);
        c.receive(peer, recvbuff, (size_t)peer);
    }
    return call::end();
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    call c("ncclBroadcast", count, datatype, root, comm, stream);
    for (int peer = 0; peer < c.size(); peer++) {
        c.send(peer, c.rank() == root ? sendbuff : nullptr);
        c.receive(peer, peer == root ? recvbuff : nullptr);
    }
    return call::end();
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    call(pairwise, count, datatype, peer, comm, stream).send(peer, sendbuff);
    return call::end();
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    call(pairwise, count, datatype, peer, comm, stream).receive(peer, recvbuff);
    return call::end();
}
