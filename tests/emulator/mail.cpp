#include "tests/emulator/mail.h"

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/emulator/emulator.h"

std::string emulator::new_post_office() {
    auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    return std::filesystem::temp_directory_path() / ("nccl-" + std::to_string(getpid()) + "-" + std::to_string(now));
}

void emulator::post(const std::string &address, const std::string &letter) {
    std::string draft = address + ".draft";
    if (!(std::ofstream(draft, std::ios::binary) << letter << std::flush) || rename(draft.c_str(), address.c_str()))
        die("cannot write %s", address.c_str());
}

std::optional<std::string> emulator::take(const std::string &address) {
    std::ifstream file(address, std::ios::binary);
    if (!file) return {};
    std::ostringstream letter;
    letter << file.rdbuf();
    unlink(address.c_str());
    return letter.str();
}

bool emulator::is_taken(const std::string &address) { return access(address.c_str(), F_OK) != 0; }
