/* Letters between processes, as files in $TMPDIR. Taking one removes it, and that is how its sender knows. */
#pragma once

#include <optional>
#include <string>

namespace emulator {

/* A prefix for addresses, which no other call or process gets. */
std::string new_post_office();
void post(const std::string &address, const std::string &letter);
std::optional<std::string> take(const std::string &address);
bool is_taken(const std::string &address);

} // namespace emulator
