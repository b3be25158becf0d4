// Follows processes through the kernel's records, which come in order of time,
// and gives each one's samples to its builder.
#ifndef UNSPOOL_PROFILE_OUTSIDE_REPLAY_H_
#define UNSPOOL_PROFILE_OUTSIDE_REPLAY_H_

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/collect/builder.h"
#include "profile/outside/code_file.h"
#include "profile/outside/kernel_symbols.h"
#include "profile/outside/perf_record.h"
#include "profile/outside/process_image.h"
#include "profile/outside/stack_describer.h"

namespace unspool::profile {

// What there is to go by where the processes are gone.
struct SavedRecording {
  // Raw bytes, by path.
  const std::map<std::string, std::string>* build_ids;
  // Where else its files may be.
  std::vector<std::string> folders;
  time_t end;
  // Root may have recorded anyone.
  uid_t owner;
  // Whether its times are those of a jitdump.
  bool has_monotonic_clock;
};

class Replay {
 public:
  struct Options {
    // Empty if the records are live.
    std::optional<SavedRecording> saved = {};
    // Earlier samples are left out.
    uint64_t begin_time = 0;
    bool roots_at_programs = false;
    bool tells_running_from_waiting = false;
    bool touches_memory = false;
  };

  struct Sink {
    // The builder must last until the process's end.
    std::function<Builder&(pid_t process)> builder_of;
    // As it begins, and each time that it has another program.
    std::function<void(pid_t process, const std::string& program)> on_program;
    std::function<void(pid_t process)> on_end;
  };

  Replay(Options options, Sink sink)
      : options_(std::move(options)), sink_(std::move(sink)) {}

  // Call it before each batch of live records.
  void ForgetMemory() { ++epoch_; }
  void Add(const PerfRecord& record);

  // How many threads have ended with no sample.
  uint64_t short_threads() const { return short_threads_; }

 private:
  struct Thread {
    std::string name = {};
    DescribedStack last_run = {};
    DescribedStack last_wait = {};
    bool has_sample = false;
  };

  struct Process {
    ProcessImage image;
    absl::flat_hash_map<uint32_t, Thread> threads = {};
    // Null until its first sample.
    Builder* builder = nullptr;
    // Whether the builder has been told of this image.
    bool is_introduced = false;
    // And the epoch in which it was measured.
    std::pair<uint64_t, uint64_t> perf_map_size = {};
    bool has_perf_map = false;
  };

  Process& ProcessOf(const PerfRecord& record);
  Builder& BuilderOf(pid_t id, Process& process);
  uid_t OwnerOf(pid_t id) const;
  void OnFork(const PerfRecord& record, const PerfRecord::Fork& fork);
  void OnName(const PerfRecord& record, const PerfRecord::Name& name);
  void OnMap(pid_t id, Process& process, const PerfRecord::Map& map);
  void OnExit(const PerfRecord& record);
  void OnSample(const PerfRecord& record, const PerfRecord::Sample& sample);
  void OnWaited(const PerfRecord& record, const PerfRecord::Waited& waited);
  StackDescriber DescriberFor(const PerfRecord& record, bool needs_space,
                              DescribedStack& stack);
  const KernelSymbols* SymbolsOfKernel(CodeTable& code);
  SampleRecord Summarise(const PerfRecord& record, const DescribedStack& stack,
                         uint64_t weight);

  Options options_;
  Sink sink_;
  CodeFiles files_;
  std::map<pid_t, Process> processes_;
  uint64_t epoch_ = 1;
  uint64_t epoch_of_loss_ = 0;
  uint64_t short_threads_ = 0;
  std::optional<KernelSymbols> kernel_symbols_;
  // Why they cannot be used, or "".
  std::string kernel_problem_;
  // What perf has recorded of the kernel: a symbol's name after the path, and
  // its address as the offset.
  remote::Mapping kernel_text_;
};

// The records that a process which is running already would have caused.
std::vector<PerfRecord> DescribeRunning(pid_t process);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_REPLAY_H_
