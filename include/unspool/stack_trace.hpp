// A stack as a value, to keep in an error or a log record. C++17.
//
//   struct Error {
//     std::string message;
//     unspool::StackTrace trace = unspool::StackTrace::Current();
//   };
//
//   catch (...) { std::cerr << unspool::StackTrace::ThrowSite(); }
//
// Printing needs libunspool_symbolize. The rest needs only the core.
#ifndef UNSPOOL_STACK_TRACE_HPP_
#define UNSPOOL_STACK_TRACE_HPP_

#include <unspool/symbolize.h>
#include <unspool/unspool.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace unspool {

// Four bytes: a stack ID. Equal stacks are equal values.
class StackTrace {
 public:
  constexpr StackTrace() = default;
  constexpr explicit StackTrace(unspool_stack_id id) : id_(id) {}

  // The caller's stack. Signal-safe.
  // NOLINTNEXTLINE(readability-redundant-inline-specifier): `artificial` asks.
  [[gnu::always_inline, gnu::artificial]] static inline StackTrace Current() {
    const StackTrace trace(unspool_current_stack());
    // A tail call would take the caller off the stack.
    __asm__ volatile("");
    return trace;
  }

  // Where the exception was first thrown; see unspool_throw_site.
  static StackTrace ThrowSite(
      const std::exception_ptr& exception = std::current_exception()) {
    // In libstdc++ and libc++, it is a pointer to the thrown object.
    const void* object = nullptr;
    static_assert(sizeof exception == sizeof object);
    std::memcpy(static_cast<void*>(&object),
                static_cast<const void*>(&exception), sizeof object);
    return StackTrace(unspool_throw_site(object));
  }

  constexpr unspool_stack_id id() const { return id_; }
  constexpr bool empty() const { return id_ == 0; }

  // As PrintStack prints it. A frame whose code has gone since has no name.
  std::string ToString() const {
    const int count = unspool_stack_frames(id_, nullptr, nullptr, 0);
    if (count == 0) return "";
    std::vector<unspool_frame> frames(static_cast<std::size_t>(count));
    std::vector<unspool_frame> afterwards = frames;
    const unspool_result result =
        unspool_stack_trace(id_, frames.data(), count);
    // Another thread may replace code while it is being named. Each round gives
    // up a frame.
    while (true) {
      const std::unique_ptr<char, void (*)(void*)> text(
          unspool_format_trace(nullptr, frames.data(), result), std::free);
      unspool_stack_trace(id_, afterwards.data(), count);
      bool has_changed = false;
      for (std::size_t i = 0; i < frames.size(); ++i) {
        if (afterwards[i].method == UNSPOOL_METHOD_UNLOADED)
          has_changed |=
              std::exchange(frames[i].method, afterwards[i].method) !=
              afterwards[i].method;
      }
      if (!has_changed) return text != nullptr ? text.get() : "";
    }
  }

  friend constexpr bool operator==(StackTrace a, StackTrace b) {
    return a.id_ == b.id_;
  }
  friend constexpr bool operator!=(StackTrace a, StackTrace b) {
    return a.id_ != b.id_;
  }
  // An order for containers, which means nothing else.
  friend constexpr bool operator<(StackTrace a, StackTrace b) {
    return a.id_ < b.id_;
  }

  friend std::ostream& operator<<(std::ostream& out, StackTrace trace) {
    return out << trace.ToString();
  }

  // For absl::StrCat and absl::StrFormat, from abseil 20230125 on.
  template <typename Sink>
  friend void AbslStringify(Sink& sink, StackTrace trace) {
    sink.Append(trace.ToString());
  }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, StackTrace trace) {
    return Hash::combine(std::move(hash), trace.id_);
  }

 private:
  unspool_stack_id id_ = 0;
};

}  // namespace unspool

template <>
struct std::hash<unspool::StackTrace> {
  std::size_t operator()(unspool::StackTrace trace) const noexcept {
    return trace.id();
  }
};

#endif  // UNSPOOL_STACK_TRACE_HPP_
