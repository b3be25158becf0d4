#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <list>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "cli/stack/foreign_perf_map.h"
#include "cli/stack/targets.h"
#include "cli/symbolize/isolated_symbolizer.h"
#include "elf/vdso.h"
#include "remote/proc/module_file.h"
#include "remote/proc/proc_folder.h"
#include "remote/proc/process_stop.h"

namespace unspool::cli {
namespace {

// Whatever can be known while the process runs, so that its stop is short.
class ProcessImage {
 public:
  ProcessImage(pid_t process, const remote::ProcFolder& folder)
      : mappings_(folder.Mappings()), space_(MemoryReader::From(memory_)) {
    memory_.Open(folder.PathOf("mem").c_str());
    for (const remote::MappedModule& mapped :
         FindMappedModules(mappings_, MemoryReader::From(memory_)))
      AddModule(process, mapped);
    if (std::ranges::any_of(mappings_, [](const remote::Mapping& each) {
          return each.is_executable && each.inode == 0 &&
                 !each.path.starts_with("[v");
        }))
      space_.PrepareForGeneratedCode();
  }

  remote::RemoteSpace& space() { return space_; }

  // False if the process has opened or closed a library since, or called exec.
  bool HasModulesOf(const std::vector<remote::Mapping>& mappings) const {
    const auto code_files = [](std::vector<remote::Mapping> all) {
      std::erase_if(all, [](const remote::Mapping& each) {
        return !each.is_executable || each.inode == 0;
      });
      return all;
    };
    uint8_t byte = 0;
    return code_files(mappings_) == code_files(mappings) &&
           (modules_.empty() ||
            memory_.Read(modules_[0].mapped.header(), &byte, 1));
  }

  void ListModules(StackReport& report) const {
    for (const auto& [mapped, source] : modules_)
      report.AddModule(mapped, PathOf(mapped.mapping), source);
  }

 private:
  struct Module {
    remote::MappedModule mapped;
    std::optional<symbolize::ModuleSource> source;
  };

  void AddModule(pid_t process, const remote::MappedModule& mapped) {
    const bool is_vdso = mapped.mapping.path == elf::kVdsoName;
    const auto source =
        is_vdso ? SourceOfVdso(mapped, MemoryReader::From(memory_))
                : files_
                      .emplace_back(process,
                                    remote::LoadedModule{
                                        PathOf(mapped.mapping), mapped.build_id,
                                        0, mapped.header(), mapped.mapping})
                      .Source();
    // With no file, its memory still has the CFI.
    if ((source && !is_vdso &&
         space_.AddModule(mapped.header(), source->path) == 0) ||
        space_.AddModule(mapped.header(), "") == 0)
      modules_.push_back({mapped, source});
  }

  File memory_;
  std::vector<remote::Mapping> mappings_;
  remote::RemoteSpace space_;
  std::list<remote::ModuleFile> files_;
  std::vector<Module> modules_;
};

class ProcessReporter {
 public:
  ProcessReporter(pid_t process, bool explains)
      : process_(process),
        folder_(remote::ProcFolder(process).OfLiveThread()),
        status_(remote::ProcFolder(process).Status()),
        start_ns_(remote::ProcFolder(process)
                      .Stat()
                      .value_or(remote::ProcStat{})
                      .start_ns),
        explains_(explains),
        image_(std::in_place, process, folder_) {}

  const remote::ProcFolder& folder() const { return folder_; }

  // While they are stopped.
  void Walk(std::span<const remote::ProcessThread> threads) {
    const auto stopped = std::ranges::find_if(
        threads, [](const auto& each) { return each.registers.has_value(); });
    if (stopped != threads.end()) folder_ = remote::ProcFolder(stopped->id);
    std::vector<remote::Mapping> mappings = folder_.Mappings();
    if (!image_->HasModulesOf(mappings)) image_.emplace(process_, folder_);
    image_->space().ForgetMemory();
    StackReport& report = report_.emplace(image_->space(), std::move(mappings),
                                          threads.size(), explains_);
    image_->ListModules(report);
    using State = crash::Thread::State;
    for (const remote::ProcessThread& thread : threads) {
      const State state = thread.registers    ? State::kAnswered
                          : thread.has_exited ? State::kExited
                                              : State::kNotStopped;
      crash::Thread& listed = report.AddThread(thread.id, thread.name, state);
      if (thread.registers) report.Walk(*thread.registers, listed);
    }
    report.CopyGeneratedNames();
    report.report().program = report.builder().arena.Keep(
        PathOf({.addresses = {}, .path = folder_.ReadLink("exe")}));
    // It names its map by the ID that it has in its own namespace.
    perf_map_.emplace(
        folder_.PathOf("root/tmp"), status_.Number("NSpid").value_or(process_),
        status_.Number("Uid").value_or(0), start_ns_ / kSecond - 1, INT64_MAX);
  }

  // Null if the process had ended.
  const crash::Report* Finish(const SymbolLookup& find) {
    if (!report_ || !perf_map_) return nullptr;
    crash::Report& report = report_->report();
    if (std::ranges::all_of(report.threads, [](const crash::Thread& each) {
          return each.state == crash::Thread::State::kExited;
        }))
      return nullptr;
    report.process_id = process_;
    report.time = std::time(nullptr);
    perf_map_->Name(*report_);
    report_->NameFromSymbols(find);
    return &report;
  }

 private:
  pid_t process_;
  remote::ProcFolder folder_;
  remote::ProcStatus status_;
  int64_t start_ns_;
  bool explains_;
  std::optional<ProcessImage> image_;
  std::optional<StackReport> report_;
  std::optional<ForeignPerfMap> perf_map_;
};

}  // namespace

absl::Status ReportProcess(pid_t process, StackOptions options) {
  const absl::StatusOr<pid_t> found = remote::FindProcess(process);
  if (!found.ok()) return found.status();
  process = *found;
  ProcessReporter reporter(process, options.explains);
  const std::string debug_folder =
      reporter.folder().PathOf("root/usr/lib/debug");
  if (std::error_code error;
      std::filesystem::is_directory(debug_folder, error) &&
      !std::filesystem::equivalent(debug_folder, "/usr/lib/debug", error))
    options.symbols.debug_directories.push_back(debug_folder);

  if (absl::Status status = remote::WhileStopped(
          process, [&](auto threads) { reporter.Walk(threads); });
      !status.ok())
    return status;
  IsolatedSymbolizer symbolizer(options.symbols);
  const crash::Report* report = reporter.Finish([&](const Request& request) {
    return symbolizer.Find(request, options.detail);
  });
  if (report == nullptr)
    return absl::NotFoundError(absl::StrCat("process ", process, " has ended"));
  options.print(*report);
  return absl::OkStatus();
}

}  // namespace unspool::cli
