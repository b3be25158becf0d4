// The one way that a stack is shown to people. Signal-safe.
//
// Of a run of library calls, it shows the one that the user's code made, and
// counts the others. The innermost call always shows.
#ifndef UNSPOOL_BASE_TEXT_STACK_WRITER_H_
#define UNSPOOL_BASE_TEXT_STACK_WRITER_H_

#include <cstddef>
#include <string_view>

#include "base/text/frame_line.h"

namespace unspool {

// How a line that stands for folded calls ends.
inline constexpr std::string_view kFoldEnd = " calls ...";

class StackWriter {
 public:
  StackWriter(TextWriter& out, TextStyle style) : out_(out), style_(style) {}

  // What it refers to must last until the next Flush.
  void Add(const FrameLine& frame);

  // Writes what is held back. If that leads to the root, none of it is news.
  void Flush(bool is_at_root = false);

 private:
  struct Call {
    FrameLine frame;
    size_t index = 0;
  };

  // Of the run that is held back.
  enum class Caller : uint8_t { kUser, kLandmark, kNone };

  void Release(Caller caller);
  void WriteExcerpt(std::string_view excerpt, uint32_t line);

  TextWriter& out_;
  TextStyle style_;
  bool is_innermost_ = true;
  bool has_user_code_ = false;
  // The run of library calls so far, and its two ends.
  size_t held_count_ = 0;
  Call first_held_;
  Call last_held_;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_STACK_WRITER_H_
