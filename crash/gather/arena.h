// The memory of one report, which is never the heap. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_ARENA_H_
#define UNSPOOL_CRASH_GATHER_ARENA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/address_range.h"
#include "base/text/text_writer.h"

namespace unspool::crash {

class Arena {
 public:
  // `memory` is aligned for any type.
  explicit Arena(std::span<char> memory) : free_(memory) {}

  // Whether a request has ever failed.
  bool ran_out() const { return ran_out_; }

  // Leaves the pages untouched. Empty if there is no room.
  template <typename T>
  std::span<T> Reserve(size_t count) {
    if (count > free_.size() / sizeof(T)) {
      ran_out_ = true;
      return {};
    }
    T* start = reinterpret_cast<T*>(free_.data());
    free_ = free_.subspan(std::min(
        free_.size(), AlignUp(count * sizeof(T), alignof(std::max_align_t))));
    return {start, count};
  }

  template <typename T>
  std::span<T> Make(size_t count) {
    const std::span<T> items = Reserve<T>(count);
    std::uninitialized_value_construct(items.begin(), items.end());
    return items;
  }

  // A copy with a NUL after it. Empty if there is no room.
  std::string_view Keep(std::string_view text) {
    const std::span<char> copy = Reserve<char>(text.size() + 1);
    if (copy.empty()) return "";
    *std::ranges::copy(text, copy.data()).out = '\0';
    return {copy.data(), text.size()};
  }

  // Keeps what write(TextWriter&) writes, up to a path's length or so.
  template <typename Write>
  std::string_view Compose(Write write) {
    char storage[5000];
    BoundedText text(storage);
    TextWriter out(&text);
    write(out);
    out.Flush();
    return Keep(text.view());
  }

 private:
  std::span<char> free_;
  bool ran_out_ = false;
};

// Grows `items` by one within `room`, where it starts. Null if that is full.
template <typename T>
T* Append(std::span<T>& items, std::span<T> room, const T& item) {
  if (items.size() >= room.size()) return nullptr;
  T* added = std::construct_at(&room[items.size()], item);
  items = room.first(items.size() + 1);
  return added;
}

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_ARENA_H_
