// A perf event on one thread, and its records. Signal-safe.
//
// It keeps no descriptor, which the program might close or run out of. The
// event lives on through its mapping, which fork and exec both drop.
#ifndef UNSPOOL_PROFILE_INSIDE_PERF_EVENT_H_
#define UNSPOOL_PROFILE_INSIDE_PERF_EVENT_H_

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/memory/checked_memory.h"

namespace unspool::profile {

class PerfEvent {
 public:
  // The first words of a sample record, in the order of its sample_type.
  using Sample = std::array<uint64_t, 3>;

  // It counts only in user code. Each sample sends the thread `signal`, unless
  // that is 0. After `sample_limit` it stops, unless that is 0.
  // Returns 0 or an errno value, and then leaves the old event as it was. The
  // program's signals must be blocked.
  int Open(perf_event_attr attributes, uint32_t thread, int signal,
           int sample_limit);
  void Close();

  bool is_open() const { return header_ != nullptr; }
  bool has_records() const { return is_open() && Head() != header_->data_tail; }

  // Calls visit(Sample) for those that have come since the last call.
  template <typename Visitor>
  void TakeSamples(Visitor visit) {
    if (!is_open()) return;
    const uint64_t head = Head();
    for (uint64_t position = header_->data_tail;
         position < head && head - position <= header_->data_size;) {
      // A perf_event_header: type, flags and size.
      const uint64_t first = WordAt(position);
      if (static_cast<uint32_t>(first) == PERF_RECORD_SAMPLE) {
        visit(Sample{WordAt(position + 8), WordAt(position + 16),
                     WordAt(position + 24)});
      }
      position += std::max<uint64_t>(first >> 48, 8);
    }
    // Lets the kernel reuse the records.
    std::atomic_ref(header_->data_tail).store(head, std::memory_order_release);
  }

 private:
  // Pairs with the kernel's release of the records.
  uint64_t Head() const {
    return std::atomic_ref(header_->data_head).load(std::memory_order_acquire);
  }

  uint64_t WordAt(uint64_t position) const {
    return LoadWord(reinterpret_cast<uint64_t>(header_) + header_->data_offset +
                    (position & (header_->data_size - 1)));
  }

  perf_event_mmap_page* header_ = nullptr;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_PERF_EVENT_H_
