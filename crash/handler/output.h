// Writes to a descriptor that may be closed, broken or never read. SIGPIPE must
// be blocked. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_OUTPUT_H_
#define UNSPOOL_CRASH_HANDLER_OUTPUT_H_

#include <climits>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "crash/handler/destination.h"

namespace unspool::crash {

class Output {
 public:
  // For a file that we have opened.
  explicit Output(int descriptor) : descriptor_(descriptor) {}

  // For a descriptor of the program's, which another thread may reuse at any
  // time.
  explicit Output(const Destination& destination)
      : descriptor_(destination.descriptor()), destination_(destination) {}

  // As TextWriter needs it.
  void append(std::string_view text);

  // Returns 0, or the errno value after which all was dropped.
  int Flush();

 private:
  void Write(size_t size);

  int descriptor_;
  std::optional<Destination> destination_;
  int error_ = 0;
  int64_t waited_ms_ = 0;
  size_t size_ = 0;
  // A pipe that polls writable takes this much whole, and without blocking.
  char buffer_[PIPE_BUF];
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_OUTPUT_H_
