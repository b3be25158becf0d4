#include "profile/calls/counter.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "base/os/mapped_file.h"
#include "remote/proc/proc_folder.h"

namespace unspool::profile {
namespace {

bool IsCounted(const CallTarget& target) {
  return target.fate == CallTarget::kCounted;
}

bool IsInMapping(const CallTarget& target, const remote::Mapping& mapping) {
  return target.file_offset - mapping.offset < mapping.addresses.size();
}

uint64_t FileStartOf(const remote::Mapping& mapping) {
  return mapping.addresses.start - mapping.offset;
}

}  // namespace

void CallCounter::Traps::Close() {
  for (const File& event : events) {
    ioctl(event.descriptor(), PERF_EVENT_IOC_DISABLE, 0);
    if (uint64_t hits = 0; read(event.descriptor(), &hits, sizeof hits) > 0)
      hit_count += hits;
  }
  events.clear();
}

void CallCounter::NoteUncounted(const FileTargets& found) {
  for (const CallTarget& target : found.targets) {
    if (!IsCounted(target) && target.fate != CallTarget::kExcluded &&
        target.fate != CallTarget::kPartOfAnother)
      uncounted_[target.fate].insert(target.name);
  }
}

CallCounter::KnownFile* CallCounter::Examine(pid_t id,
                                             const remote::Mapping& mapping) {
  const std::shared_ptr<const CodeFile> file = files_.OfProcess(id, mapping);
  // The vDSO is no file to set a trap in, and nor is a copy from memory.
  if (file == nullptr || file->path().starts_with('[')) return nullptr;
  const auto* const held =
      std::get_if<std::shared_ptr<const remote::ModuleFile>>(&file->contents());
  const auto source = held != nullptr ? (*held)->Source() : std::nullopt;
  struct stat status = {};
  if (!source || stat(file->OpenablePath().c_str(), &status) != 0) {
    notes_.insert("No calls in '" + file->path() +
                  "' were counted, since the file was not found.");
    return nullptr;
  }
  std::list<KnownFile>& versions = known_[{status.st_dev, status.st_ino}];
  const uint64_t version = StampOf(status);
  if (!versions.empty() && versions.back().version == version)
    return &versions.back();
  if (!versions.empty() && versions.back().tracepoint) {
    for (auto& [other, process] : processes_) {
      if (const auto old = process.uprobes.extract(&versions.back()))
        old.mapped()->Close();
    }
    notes_.insert(
        "Calls in '" + file->path() +
        "' may be missing, since it was overwritten while it was probed.");
  }
  KnownFile& known = versions.emplace_back(KnownFile{file, version});
  known.found = FindCallTargets(*source, choice_, symbolize::Detail::kSymbols);
  has_match_ |= std::ranges::any_of(known.found.targets, IsCounted);
  NoteUncounted(known.found);
  return &known;
}

void CallCounter::NoteIfLate(const Load& load) {
  if (load.traps != nullptr && !load.is_late) return;
  notes_.insert("Early calls in '" + load.known->file->path() +
                "' may be missing, since a process that loaded it could not be "
                "made to wait.");
}

void CallCounter::OnMap(const PerfRecord& record,
                        const remote::Mapping& mapping) {
  const auto id = static_cast<pid_t>(record.process);
  Process& process = processes_[id];
  KnownFile* const known = Examine(id, mapping);
  if (known != nullptr && process.program.empty())
    process.program = mapping.path;
  bool is_watched = false;
  std::erase_if(process.loads, [&](const Load& load) {
    // A program may move its own code, or change what may be done with it.
    if (load.mapping.addresses.Intersection(mapping.addresses).empty() ||
        (known == nullptr && load.mapping.path == process.program))
      return false;
    if (load.known == known &&
        FileStartOf(load.mapping) == FileStartOf(mapping))
      return !(is_watched = true);
    NoteIfLate(load);
    return true;
  });
  if (known == nullptr || is_watched ||
      std::ranges::none_of(known->found.targets, [&](const CallTarget& target) {
        return IsCounted(target) && IsInMapping(target, mapping);
      }))
    return;
  Load& load = process.loads.emplace_back(Load{known, mapping, record.time});
  if (const auto set = process.uprobes.find(known);
      set != process.uprobes.end()) {
    load.traps = set->second;
    load.is_late = load.traps->time > record.time;
  }
}

void CallCounter::OnFork(const PerfRecord& record, pid_t parent) {
  const auto id = static_cast<pid_t>(record.process);
  EndProcess(id);
  const auto found = processes_.find(parent);
  if (found == processes_.end()) return;
  Process& child = processes_[id] = found->second;
  for (Load& load : child.loads) {
    if (load.traps != nullptr && load.traps->time > record.time)
      load.traps = nullptr;
  }
  std::erase_if(child.uprobes, [&](const auto& entry) {
    return entry.second->time > record.time;
  });
}

void CallCounter::EndImage(Process& process) {
  for (const Load& load : process.loads) NoteIfLate(load);
  process.loads.clear();
  process.program.clear();
}

void CallCounter::EndProcess(pid_t id) {
  if (auto ended = processes_.extract(id)) EndImage(ended.mapped());
}

bool CallCounter::Add(const PerfRecord& record) {
  const auto id = static_cast<pid_t>(record.process);
  if (const auto* const sample =
          std::get_if<PerfRecord::Sample>(&record.body)) {
    ++sample_count_;
    if (choice_.trap == Trap::kUprobe || !sample->snapshot) return true;
    return std::ranges::any_of(processes_[id].loads, [&](const Load& load) {
      return load.traps != nullptr &&
             std::ranges::count(load.traps->addresses,
                                sample->snapshot->registers.pc()) != 0;
    });
  }
  if (const auto* const map = std::get_if<PerfRecord::Map>(&record.body)) {
    if (map->mapping.is_executable && !is_stopped_) OnMap(record, map->mapping);
  } else if (const auto* const fork =
                 std::get_if<PerfRecord::Fork>(&record.body)) {
    if (fork->parent_process != record.process)
      OnFork(record, static_cast<pid_t>(fork->parent_process));
  } else if (const auto* const name =
                 std::get_if<PerfRecord::Name>(&record.body)) {
    if (name->is_exec) EndImage(processes_[id]);
  }
  return true;
}

std::vector<CallTrap> CallCounter::PlanBreakpoints(const Process& process,
                                                   const Load& load) {
  size_t room = MaxTargetsOf(Trap::kBreakpoint);
  for (const Load& other : process.loads)
    room -= other.traps != nullptr ? other.traps->addresses.size() : 0;
  FileTargets found = load.known->found;
  std::erase_if(found.targets, [&](const CallTarget& target) {
    return !IsCounted(target) || !IsInMapping(target, load.mapping);
  });
  found.Fit(room);
  NoteUncounted(found);
  std::vector<CallTrap> plan;
  for (const CallTarget& target : found.targets) {
    if (IsCounted(target))
      plan.push_back(
          {.address = FileStartOf(load.mapping) + target.file_offset});
  }
  return plan;
}

std::vector<CallTrap> CallCounter::PlanUprobes(KnownFile& known) {
  if (known.tracepoint) return {{.tracepoint = *known.tracepoint}};
  known.found.Fit(uprobe_room_);
  NoteUncounted(known.found);
  std::vector<uint64_t> offsets;
  for (const CallTarget& target : known.found.targets) {
    if (IsCounted(target)) offsets.push_back(target.file_offset);
  }
  if (offsets.empty()) return {};
  if (!uprobes_) uprobes_.emplace();
  known.tracepoint = uprobes_->Define(known.file->OpenablePath(), offsets);
  if (known.tracepoint) return PlanUprobes(known);
  notes_.insert(absl::StrCat("No calls in '", known.file->path(),
                             "' were counted, since no uprobe could be set: ",
                             std::strerror(errno), "."));
  known.found.targets.clear();
  return {};
}

// A thread that starts meanwhile may or may not inherit the events, and must
// not get them twice. So then all are opened anew.
std::shared_ptr<CallCounter::Traps> CallCounter::Open(
    pid_t id, const std::vector<CallTrap>& plan, const std::string& path) {
  constexpr int kMaxAttempts = 8;
  const remote::ProcFolder folder(id);
  for (int attempt = 1;; ++attempt) {
    std::shared_ptr<Traps> traps(new Traps{hit_count_});
    std::vector<pid_t> threads = folder.Threads();
    for (const CallTrap& trap : plan) {
      if (trap.address != 0) traps->addresses.push_back(trap.address);
      for (const pid_t thread : threads) {
        if (const int error = sampler_.SetTrap(trap, thread, traps->events);
            error != 0 && error != ESRCH)
          notes_.insert(
              absl::StrCat("Calls in '", path,
                           "' are missing, since a trap could not be set: ",
                           error == ENOSPC ? "the breakpoints are taken"
                                           : std::strerror(error),
                           "."));
      }
    }
    traps->time = FastNanoseconds();
    // A thread inherits a moment before it is listed.
    if (threads.size() > 1)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::ranges::sort(threads);
    if (plan.empty() ||
        std::ranges::all_of(folder.Threads(), [&](pid_t thread) {
          return std::ranges::binary_search(threads, thread);
        }))
      return traps;
    if (attempt < kMaxAttempts) continue;
    notes_.insert("Calls in '" + path +
                  "' may be missing, since threads started all the while that "
                  "its traps were set.");
    return traps;
  }
}

void CallCounter::SetMissingTraps(pid_t id, Process& process) {
  const auto lacks_traps = [](const Load& load) {
    return load.traps == nullptr;
  };
  if (is_stopped_ || std::ranges::none_of(process.loads, lacks_traps)) return;
  // The kernel does not tell of munmap.
  const std::vector<remote::Mapping> present =
      remote::ProcFolder(id).OfLiveThread().Mappings();
  if (present.empty()) return;
  std::erase_if(process.loads, [&](const Load& load) {
    const bool is_gone =
        std::ranges::none_of(present, [&](const auto& mapping) {
          return mapping.is_executable &&
                 mapping.addresses.Contains(load.mapping.addresses.start);
        });
    if (is_gone) NoteIfLate(load);
    return is_gone;
  });
  // As --dry-run lists them.
  std::ranges::sort(process.loads, {}, [&](const Load& load) {
    return std::pair(load.mapping.path != process.program, load.mapping.path);
  });
  for (Load& load : process.loads) {
    if (!lacks_traps(load)) continue;
    const std::string& path = load.known->file->path();
    load.is_late = true;
    if (choice_.trap == Trap::kBreakpoint) {
      load.traps = Open(id, PlanBreakpoints(process, load), path);
      continue;
    }
    std::shared_ptr<Traps>& set = process.uprobes[load.known];
    if (set == nullptr) set = Open(id, PlanUprobes(*load.known), path);
    load.traps = set;
  }
}

void CallCounter::SetTraps(pid_t id) {
  const auto found = processes_.find(id);
  if (found == processes_.end()) return;
  SetMissingTraps(id, found->second);
  for (Load& load : found->second.loads) load.is_late = false;
}

void CallCounter::SetOverdueTraps(int64_t age_ns) {
  const uint64_t due = FastNanoseconds() - age_ns;
  for (auto& [id, process] : processes_) {
    if (std::ranges::any_of(process.loads, [&](const Load& load) {
          return load.traps == nullptr && load.time <= due;
        }))
      SetMissingTraps(id, process);
  }
}

void CallCounter::Stop() {
  is_stopped_ = true;
  for (auto& [id, process] : processes_) {
    // Their addresses are still needed for the last samples.
    for (const Load& load : process.loads) {
      NoteIfLate(load);
      if (load.traps != nullptr) load.traps->Close();
    }
    for (const auto& [known, traps] : process.uprobes) traps->Close();
  }
  uprobes_.reset();
}

std::vector<std::string> CallCounter::Notes() const {
  std::vector<std::string> notes(notes_.begin(), notes_.end());
  if (hit_count_ > sample_count_)
    notes.insert(notes.begin(),
                 absl::StrCat(hit_count_ - sample_count_, " of ", hit_count_,
                              " calls were lost, since they came faster than "
                              "they were read."));
  for (const auto& [fate, names] : uncounted_) {
    notes.push_back(absl::StrCat(
        *names.begin(),
        names.size() > 1 ? absl::StrCat(" and ", names.size() - 1, " more were")
                         : " was",
        " not counted: ", DescribeFate(fate), "."));
  }
  if (!has_match_)
    notes.emplace_back(
        "No function that can be counted matched. --dry-run says why.");
  return notes;
}

}  // namespace unspool::profile
