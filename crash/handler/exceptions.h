// The exception that std::terminate was called for. Signal-safe, but for the
// two calls into the C++ runtime, which need a Guard.
#ifndef UNSPOOL_CRASH_HANDLER_EXCEPTIONS_H_
#define UNSPOOL_CRASH_HANDLER_EXCEPTIONS_H_

#include <unspool/unspool.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "crash/gather/report_builder.h"

namespace unspool::crash {

class ExceptionReader {
 public:
  explicit ExceptionReader(ReportBuilder& builder) : builder_(builder) {}

  // If the first thread is in std::terminate, says so in `fault`, and adds the
  // exceptions with their types and throw sites. Call it on that thread.
  void Find(Fault& fault, std::span<unspool_frame> scratch);

  // Calls what() of one of them.
  void AskForMessage(size_t index);

 private:
  static constexpr size_t kMaxNesting = 8;

  void AddWithNested(uint64_t object, std::span<unspool_frame> scratch);

  ReportBuilder& builder_;
  // Where each has its std::exception, or 0.
  uint64_t standard_parts_[kMaxNesting] = {};
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_EXCEPTIONS_H_
