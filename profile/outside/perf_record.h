// The records of perf_event_open, as <linux/perf_event.h> describes them. The
// kernel's rings and perf.data have the same. They are not trusted.
#ifndef UNSPOOL_PROFILE_OUTSIDE_PERF_RECORD_H_
#define UNSPOOL_PROFILE_OUTSIDE_PERF_RECORD_H_

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cfi/registers.h"
#include "remote/mapping.h"

namespace unspool::profile {

// A thread's registers, and its stack from sp upwards.
struct Snapshot {
  cfi::Registers registers;
  std::string stack = {};
  // Whether more of the stack may lie beyond.
  bool is_full = false;
};

struct PerfRecord {
  struct Sample {
    uint64_t weight = 0;
    uint64_t data_address = 0;
    // Innermost first. The first of each is no return address.
    std::vector<uint64_t> kernel_chain = {};
    std::vector<uint64_t> user_chain = {};
    std::optional<Snapshot> snapshot = {};
    // It should have had a snapshot.
    bool lacks_user_stack = false;
  };
  struct Map {
    remote::Mapping mapping;
    // Raw bytes, or empty.
    std::string build_id = {};
    bool is_in_kernel = false;
  };
  struct Name {
    std::string name;
    bool is_exec = false;
  };
  struct Fork {
    uint32_t parent_process = 0;
    uint32_t parent_thread = 0;
    // False if perf made it up, for a process that was running already.
    bool copies_mappings = true;
  };
  struct Exit {};
  struct Loss {
    uint64_t count = 0;
  };
  enum class Switch : uint8_t { kIn, kBlocked, kPreempted };

  // These two are ours. The thread was seen to wait here.
  struct WaitSeen {
    Snapshot snapshot;
  };
  struct Waited {
    // Where it was last seen to wait, nobody knows where, or where it last ran.
    enum Kind : uint8_t { kAsSeen, kUnseen, kForCpu };

    Kind kind;
    uint64_t nanoseconds;
  };

  // Roughly, with what it holds on the heap.
  size_t size() const;

  uint64_t time = 0;
  uint32_t process = 0;
  uint32_t thread = 0;
  // The first is for all that we have no use for.
  std::variant<std::monostate, Sample, Map, Name, Fork, Exit, Loss, Switch,
               WaitSeen, Waited>
      body = {};
};

// For perf_event_attr::sample_regs_user: all that have a DWARF number.
uint64_t GeneralRegisterMask();

// `bytes` follow the header. Empty if they end too soon.
std::optional<PerfRecord> ParseRecord(const perf_event_attr& event,
                                      const perf_event_header& header,
                                      std::string_view bytes);

// Which event a record is of, where they are laid out like `any`. 0 if it does
// not say.
uint64_t EventIdOf(const perf_event_attr& any, const perf_event_header& header,
                   std::string_view bytes);

// Keeps the order of those with equal times. Takes out and returns the ones up
// to `time`.
std::vector<PerfRecord> TakeUntil(std::vector<PerfRecord>& records,
                                  uint64_t time);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_PERF_RECORD_H_
