/* The card, its errors and the emulator's own reports. */
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>
#include <vector>

#include "tests/emulator/emulator.h"

const char *emulator::running;
cudaError_t emulator::last_error;

void emulator::die(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("emulator: ", stderr);
    vfprintf(stderr, format, args);
    va_end(args);
    fprintf(stderr, " (in %s)\n", running ? running : "host code");
    _exit(FAULT_STATUS);
}

int64_t emulator::setting(const char *name, int64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoll(text, nullptr, 10) : otherwise;
}

namespace {

int current_card;

std::vector<int> visible_cards() {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    std::istringstream list(visible ? visible : "0");
    std::vector<int> cards;
    for (std::string word; std::getline(list, word, ',');) cards.push_back(atoi(word.c_str()));
    return cards;
}

cudaError_t check_card(int device) {
    return device >= 0 && (size_t)device < visible_cards().size() ? cudaSuccess : cudaErrorInvalidDevice;
}

} // namespace

int emulator::card_number() { return visible_cards().at((size_t)current_card); }

cudaError_t cudaGetDeviceCount(int *count) {
    if (visible_cards().empty()) return cudaErrorNoDevice;
    *count = (int)visible_cards().size();
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    if (check_card(device) == cudaSuccess) current_card = device;
    return check_card(device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *prop, int device) {
    *prop = {};
    if (check_card(device) == cudaSuccess) memcpy(&prop->uuid, &visible_cards()[(size_t)device], sizeof(int));
    return check_card(device);
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attr, int device) {
    if (attr != cudaDevAttrComputeCapabilityMajor && attr != cudaDevAttrComputeCapabilityMinor)
        return cudaErrorInvalidValue;
    *value = attr == cudaDevAttrComputeCapabilityMajor ? (int)emulator::setting("EMULATOR_MAJOR", 9) : 0;
    return check_card(device);
}

cudaError_t cudaGetLastError() { return std::exchange(emulator::last_error, cudaSuccess); }

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorStreamCaptureUnjoined: return "capturing stream has unjoined work";
    default: return "invalid argument";
    }
}
