// A thin C++17 layer over <unspool/unspool.h>. All of it is signal-safe.
#ifndef UNSPOOL_UNSPOOL_HPP_
#define UNSPOOL_UNSPOOL_HPP_

#include <ucontext.h>
#include <unspool/crash.h>
#include <unspool/unspool.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace unspool {

using Frame = unspool_frame;
using Registers = unspool_registers;

// Up to kCapacity frames, innermost first, held in the object itself.
//
//   unspool::Trace<64> trace;
//   trace.Capture();
//   for (const unspool::Frame& frame : trace) Use(frame.pc);
template <int kCapacity>
class Trace {
 public:
  static_assert(kCapacity > 0);

  // Always inlined, so that the first frame is the caller's at any -O level.
  [[gnu::always_inline]] void Capture(int skip = 0, unsigned options = 0) {
    result_ = unspool_capture(frames_, kCapacity, skip, options);
  }
  void CaptureContext(const void* ucontext, int skip = 0,
                      unsigned options = 0) {
    result_ =
        unspool_capture_context(ucontext, frames_, kCapacity, skip, options);
  }
  void CaptureRegisters(const Registers& registers, int skip = 0,
                        unsigned options = 0) {
    result_ = unspool_capture_registers(&registers, frames_, kCapacity, skip,
                                        options);
  }

  // Returns 0 or an errno value; see unspool_capture_thread.
  int CaptureThread(int thread_id, std::uint32_t timeout_ms) {
    result_ = {0, UNSPOOL_END_INVALID_ARGUMENT, 0};
    return unspool_capture_thread(thread_id, timeout_ms, frames_, kCapacity,
                                  &result_);
  }

  const Frame* begin() const { return frames_; }
  const Frame* end() const { return frames_ + result_.count; }
  std::size_t size() const { return static_cast<std::size_t>(result_.count); }
  bool empty() const { return result_.count == 0; }
  const Frame& operator[](std::size_t index) const { return frames_[index]; }

  // Whether the walk reached the root. If not, result() says why.
  bool complete() const { return result_.end == UNSPOOL_END_ROOT; }
  const unspool_result& result() const { return result_; }

 private:
  unspool_result result_ = {0, UNSPOOL_END_INVALID_ARGUMENT, 0};
  Frame frames_[kCapacity];
};

// A walk that is taken one frame at a time; see unspool_cursor.
//
//   unspool::Cursor cursor;
//   do Use(cursor.frame().pc); while (cursor.Step());
class Cursor {
 public:
  // Starts in the function that makes it.
  [[gnu::always_inline]] explicit Cursor(unsigned options = 0) {
    unspool_cursor_init(&cursor_, options);
  }
  explicit Cursor(const ucontext_t& context, unsigned options = 0) {
    unspool_cursor_init_context(&cursor_, &context, options);
  }
  explicit Cursor(const Registers& registers, unsigned options = 0) {
    unspool_cursor_init_registers(&cursor_, &registers, options);
  }

  const Frame& frame() const { return cursor_.frame; }
  bool Step() { return unspool_cursor_step(&cursor_) != 0; }
  // Once Step has returned false.
  unspool_end end() const { return static_cast<unspool_end>(cursor_.end); }

  // By DWARF number.
  std::optional<std::uintptr_t> Register(unsigned number) {
    std::uintptr_t value = 0;
    if (unspool_cursor_register(&cursor_, number, &value) == 0)
      return std::nullopt;
    return value;
  }

 private:
  unspool_cursor cursor_;
};

// The address to name a frame by: inside the call, for a return address.
inline std::uintptr_t LookupAddress(const Frame& frame) {
  return frame.is_return_address != 0 ? frame.pc - 1 : frame.pc;
}

// The module that holds an address; see unspool_locate.
template <std::size_t kPathCapacity = 512>
class Location {
 public:
  static_assert(kPathCapacity > 0);

  explicit Location(std::uintptr_t pc) {
    location_.size = sizeof location_;
    found_ = unspool_locate(pc, &location_, path_, kPathCapacity) == 0;
  }

  bool found() const { return found_; }
  std::uintptr_t offset() const { return location_.offset; }
  bool path_is_whole() const { return location_.path_length < kPathCapacity; }
  std::string_view path() const {
    return {path_, path_is_whole() ? location_.path_length : kPathCapacity - 1};
  }
  const std::uint8_t* build_id() const { return location_.build_id; }
  std::size_t build_id_size() const { return location_.build_id_size; }

 private:
  unspool_location location_ = {};
  bool found_;
  char path_[kPathCapacity];
};

}  // namespace unspool

#endif  // UNSPOOL_UNSPOOL_HPP_
