// What the crash handler asks of its helper process. Signal-safe.
//
// A program may be linked with an older unspool than the command that it finds,
// so this never changes: a new protocol gets a new subcommand.
//
// A number is 8 bytes, little-endian. A string is its size and then its bytes.
//
//   request:  path, build ID, other path, image: strings, as in ModuleSource
//             a count, and that many addresses
//   reply:    for each address a count, and that many places:
//               function, file: strings
//               line, column, discriminator: numbers
//             a string that says what was missing, or is empty
#ifndef UNSPOOL_CRASH_FORMAT_HELPER_PROTOCOL_H_
#define UNSPOOL_CRASH_FORMAT_HELPER_PROTOCOL_H_

#include <cstdint>
#include <string_view>

#include "base/text/text_writer.h"

namespace unspool::crash {

// Reads requests from standard input, and writes replies to standard output.
inline constexpr char kHelperSubcommand[] = "crash-helper-1";

inline void PutNumber(TextWriter& out, uint64_t number) {
  out.Put({reinterpret_cast<const char*>(&number), sizeof number});
}

inline void PutString(TextWriter& out, std::string_view text) {
  PutNumber(out, text.size());
  out.Put(text);
}

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_HELPER_PROTOCOL_H_
