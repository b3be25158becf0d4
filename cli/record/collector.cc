#include "cli/record/collector.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "base/escaping.h"
#include "cli/terminal.h"
#include "profile/files.h"
#include "profile/summary.h"

namespace unspool::cli {
namespace {

constexpr size_t kMaxChildrenShown = 3;
// MADV_POPULATE_WRITE, from Linux 5.14.
constexpr int kPopulateForWriting = 23;

std::string ProgramOf(pid_t process) {
  std::error_code error;
  return std::filesystem::read_symlink(absl::StrCat("/proc/", process, "/exe"),
                                       error);
}

// For one that ended before it could be asked: the module of the first root.
std::string GuessProgram(const profile::Profile& profile) {
  for (const profile::Sample& sample : profile.samples) {
    const profile::Location& root = profile.locations[sample.locations.back()];
    if (root.mapping &&
        profile.mappings[*root.mapping].path.find(".so") == std::string::npos)
      return profile.mappings[*root.mapping].path;
  }
  return "";
}

}  // namespace

bool IsRunning(pid_t process) {
  if (kill(process, 0) != 0 && errno == ESRCH) return false;
  // Its first thread is a zombie too while others run on.
  std::ifstream status(absl::StrCat("/proc/", process, "/status"));
  bool is_zombie = false;
  for (std::string line; std::getline(status, line);) {
    is_zombie |= line.starts_with("State:\tZ");
    if (line.starts_with("Threads:"))
      return !is_zombie || line != "Threads:\t1";
  }
  return true;
}

Collector::Collector(Plan plan, std::unique_ptr<Listener> listener,
                     const symbolize::Options& options)
    : plan_(std::move(plan)),
      listener_(std::move(listener)),
      symbolizer_(options) {
  listener_->path().copy(plan_.config.socket_path,
                         sizeof plan_.config.socket_path - 1);
}

std::string Collector::ConfigText() const {
  char text[profile::Config::kMaxTextSize];
  return plan_.config.Print(text);
}

void Collector::SetMainProcess(pid_t process) {
  main_process_ = process;
  ProcessOf(process);
  // Each process may hold its perf map open here.
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

Collector::Process& Collector::ProcessOf(pid_t id) {
  Process& process = processes_[id];
  if (process.builder == nullptr) {
    process.builder = std::make_unique<profile::Builder>(
        plan_.blank, id, plan_.config.touches_memory != 0);
    process.start_ns = Nanoseconds(CLOCK_REALTIME);
  }
  return process;
}

void Collector::Drain(Process& process) {
  const bool was_unused = process.position == 0;
  const auto add = [&](profile::RecordType type, std::string_view bytes) {
    process.builder->Add(type, bytes);
  };
  if (process.ring != nullptr && !process.ring->Read(process.position, add)) {
    process.ring = nullptr;
    process.position = 0;
    process.builder->AddNote(
        "The program wrote over its samples, so the later ones are missing.");
  }
  // Here and not in the handler, and only for a process that lives to be
  // sampled.
  if (was_unused && process.position != 0)
    madvise(process.ring.get(), sizeof(profile::Ring), kPopulateForWriting);
}

void Collector::CloseRing(Process& process) {
  Drain(process);
  if (process.ring == nullptr) return;
  const profile::Ring::Counters& counters = process.ring->counters();
  profile::Statistics& statistics = process.builder->statistics();
  statistics.lost_samples += counters.lost_samples;
  statistics.missed_threads += counters.missed_threads;
  statistics.timer_threads += counters.timer_threads;
  process.ring = nullptr;
  process.position = 0;
}

void Collector::Write(pid_t id, Process& process) {
  CloseRing(process);
  const bool is_main = id == main_process_;
  if (!is_main && !process.builder->has_samples()) return;
  const int64_t end_ns = Nanoseconds(CLOCK_REALTIME);
  std::set<std::string> problems;
  profile::Profile profile =
      process.builder->Finish([&](const symbolize::ModuleSource& source,
                                  const std::vector<uint64_t>& addresses) {
        // This can take seconds, and the others go on.
        for (auto& [other_id, other] : processes_) Drain(other);
        symbolize::Answer answer = symbolizer_.Find({source, addresses});
        if (!answer.problem.ok()) problems.emplace(answer.problem.message());
        return std::move(answer.places);
      });
  for (const std::string& problem : problems)
    profile.notes.push_back("Names or lines may be missing: " + problem + ".");
  profile.program =
      !process.program.empty() ? process.program : GuessProgram(profile);
  profile.start_ns = process.start_ns;
  profile.duration_ns = end_ns - process.start_ns;

  const int earlier = is_main ? 0 : file_counts_[id]++;
  const std::string path =
      is_main ? plan_.output_path
              : profile::TaggedPath(plan_.output_path,
                                    earlier == 0
                                        ? absl::StrCat(id)
                                        : absl::StrCat(id, "-", earlier + 1));
  const absl::Status saved = profile::Save(profile, path);
  result_.status.Update(saved);
  if (!saved.ok()) return;
  const std::string title =
      is_main ? path
              : path + ", of the child process " +
                    std::filesystem::path(profile.program).filename().string();
  const std::string summary =
      "unspool: wrote " + Escaped(title) + "\n" +
      profile::Summarise(profile, process.builder->statistics());
  if (is_main) {
    result_.summary = summary;
    return;
  }
  ++child_count_;
  largest_children_.emplace(profile.TotalCount(), summary);
  if (largest_children_.size() > kMaxChildrenShown)
    largest_children_.erase(std::prev(largest_children_.end()));
}

std::unique_ptr<File> Collector::Poll() {
  // Before the visits are taken, so that none of a dead process is still to
  // come.
  std::vector<pid_t> ended;
  for (const auto& [id, process] : processes_) {
    if (id != main_process_ && kill(id, 0) != 0 && errno == ESRCH)
      ended.push_back(id);
  }
  std::unique_ptr<File> asker;
  // A program that forks without end must not keep the rings from being read.
  constexpr int kMaxVisits = 8192;
  for (int i = 0; i < kMaxVisits; ++i) {
    std::optional<Visit> visit = listener_->Next();
    if (!visit) break;
    if (visit->message == profile::kFinish && visit->process == main_process_)
      asker = std::move(visit->connection);
    if (visit->ring == nullptr) continue;
    Process& process = ProcessOf(visit->process);
    CloseRing(process);
    process.ring = visit->ring;
    process.program = ProgramOf(visit->process);
  }
  for (auto& [id, process] : processes_) Drain(process);
  for (const pid_t id : ended) {
    Write(id, processes_[id]);
    processes_.erase(id);
  }
  return asker;
}

Collector::Result Collector::Finish() {
  Poll();
  size_t running = 0;
  for (auto& [id, process] : processes_) {
    running += id != main_process_ && IsRunning(id);
    CloseRing(process);
  }
  listener_ = nullptr;
  for (auto& [id, process] : processes_) Write(id, process);
  for (const auto& [count, summary] : largest_children_)
    result_.summary += summary;
  if (child_count_ > largest_children_.size()) {
    absl::StrAppend(&result_.summary, "unspool: wrote ",
                    child_count_ - largest_children_.size(), " more as ",
                    Escaped(profile::TaggedPath(plan_.output_path, "PID")),
                    "\n");
  }
  if (running != 0)
    absl::StrAppend(&result_.summary, "unspool: ", running,
                    " child processes run on, and are sampled no more\n");
  return result_;
}

}  // namespace unspool::cli
