// Follows what processes load, and sets the kernel's traps on the chosen
// functions. Each hit is a sample of the outside sampler.
#ifndef UNSPOOL_PROFILE_CALLS_COUNTER_H_
#define UNSPOOL_PROFILE_CALLS_COUNTER_H_

#include <sys/types.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "profile/calls/targets.h"
#include "profile/calls/uprobes.h"
#include "profile/outside/code_file.h"
#include "profile/outside/sampler.h"

namespace unspool::profile {

class CallCounter {
 public:
  // `sampler` must outlive this.
  CallCounter(CallChoice choice, OutsideSampler& sampler)
      : choice_(std::move(choice)), sampler_(sampler) {}

  // For all records, in order. Returns false for a sample that is of no chosen
  // function, as when other code has come to lie under a breakpoint.
  bool Add(const PerfRecord& record);
  void EndProcess(pid_t id);

  // The process has not run the code that it has loaded, or the recording only
  // now begins. All records up to now must have been added.
  void SetTraps(pid_t id);
  // For code that was loaded so long ago, with no call of SetTraps since.
  void SetOverdueTraps(int64_t age_ns);

  // Removes all traps for good.
  void Stop();
  // On what was not counted. Call it after the last record.
  std::vector<std::string> Notes() const;

 private:
  // Events on the threads of a process, which its later threads and children
  // inherit.
  struct Traps {
    ~Traps() { Close(); }
    void Close();

    uint64_t& hit_count;
    std::list<File> events = {};
    uint64_t time = 0;
    // Of breakpoints.
    std::vector<uint64_t> addresses = {};
  };

  struct KnownFile {
    std::shared_ptr<const CodeFile> file;
    uint64_t version;
    FileTargets found = {};
    // Of its uprobes, once they are defined.
    std::optional<uint64_t> tracepoint = {};
  };

  // Code with a function that can be counted.
  struct Load {
    KnownFile* known;
    remote::Mapping mapping;
    uint64_t time;
    // Null until they are set.
    std::shared_ptr<Traps> traps = nullptr;
    bool is_late = false;
  };

  struct Process {
    std::string program;
    std::vector<Load> loads;
    // These hold for every mapping of the file, also after exec.
    std::map<const KnownFile*, std::shared_ptr<Traps>> uprobes;
  };

  KnownFile* Examine(pid_t id, const remote::Mapping& mapping);
  void OnMap(const PerfRecord& record, const remote::Mapping& mapping);
  void OnFork(const PerfRecord& record, pid_t parent);
  void EndImage(Process& process);
  void NoteIfLate(const Load& load);
  void SetMissingTraps(pid_t id, Process& process);
  std::vector<CallTrap> PlanBreakpoints(const Process& process,
                                        const Load& load);
  std::vector<CallTrap> PlanUprobes(KnownFile& known);
  std::shared_ptr<Traps> Open(pid_t id, const std::vector<CallTrap>& plan,
                              const std::string& path);
  void NoteUncounted(const FileTargets& found);

  CallChoice choice_;
  OutsideSampler& sampler_;
  uint64_t hit_count_ = 0;
  uint64_t sample_count_ = 0;
  bool is_stopped_ = false;
  bool has_match_ = false;
  std::set<std::string> notes_;
  std::map<CallTarget::Fate, std::set<std::string>> uncounted_;
  CodeFiles files_;
  // By device and inode, as uprobes are. The last is the present version.
  std::map<std::pair<dev_t, ino_t>, std::list<KnownFile>> known_;
  size_t uprobe_room_ = MaxTargetsOf(Trap::kUprobe);
  // Before the processes, whose events must go first.
  std::optional<Uprobes> uprobes_;
  std::map<pid_t, Process> processes_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_CALLS_COUNTER_H_
