#include "cli/record/calls.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os/clock.h"
#include "base/os/sandbox.h"
#include "base/text/escaping.h"
#include "cli/program_file.h"
#include "interpose/preload/variables.h"
#include "profile/calls/uprobes.h"
#include "remote/proc/proc_folder.h"

namespace unspool::cli {
namespace {

using profile::CallTarget;

// What our own loader prints for ldd. It maps the files, and runs none of them.
std::string ListLibraries(const std::string& program) {
  Dl_info loader = {};
  File output;
  output.Adopt(memfd_create("libraries", MFD_CLOEXEC));
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0)
    return "";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, output.descriptor(), stream);
  const char* const arguments[] = {loader.dli_fname, "--list", program.c_str(),
                                   nullptr};
  if (pid_t child = 0; posix_spawn(&child, loader.dli_fname, &actions, nullptr,
                                   const_cast<char**>(arguments), environ) == 0)
    waitpid(child, nullptr, 0);
  posix_spawn_file_actions_destroy(&actions);
  std::string text(output.extent().size(), '\0');
  return output.Read(0, text.data(), text.size()) ? text : "";
}

}  // namespace

void CallOptions::AddTo(Usage& usage) {
  usage.options.insert(
      usage.options.end(),
      {{"--include", "REGEX", &included_,
        "For calls: count the functions that match. May be repeated."},
       {"--exclude", "REGEX", &excluded_,
        "For calls: leave these out, also if included."},
       {"--dry-run", "", &is_dry_run_,
        "For calls: run nothing, and list what would be counted."}});
}

absl::StatusOr<Plan> CallOptions::Complete(
    Plan plan, const SamplerWish& wish,
    const symbolize::Options& symbols) const {
  if (included_.empty())
    return absl::InvalidArgumentError("-e calls needs --include");
  if (wish.has_kernel || wish.name == "inside")
    return absl::InvalidArgumentError(
        "-e calls cannot go with --kernel or --sampler inside");
  auto filter = profile::FunctionFilter::Make(included_, excluded_);
  if (!filter.ok()) return filter.status();
  // This event only tells what the processes load.
  plan.outside = {.perf_config = PERF_COUNT_SW_DUMMY,
                  .period_ns = plan.config.period_ns,
                  .has_traps = true};
  if (absl::Status status = TryOutsideSampler("calls", *plan.outside);
      !status.ok())
    return status;
  if (profile::Uprobes().is_allowed()) {
    plan.calls = {*std::move(filter), profile::Trap::kUprobe, symbols};
    plan.sampler = "outside, by uprobes";
    return plan;
  }
  if (const int error = profile::EventRings(*plan.outside).TryBreakpoint())
    return absl::UnimplementedError(
        absl::StrCat("cannot count calls: uprobes need root, and breakpoints "
                     "need Linux 5.13 "
                     "and a CPU that lends them (",
                     std::strerror(error), ")"));
  plan.calls = {*std::move(filter), profile::Trap::kBreakpoint, symbols};
  plan.sampler = "outside, by 4 breakpoints at most, since uprobes need root";
  return plan;
}

void PrepareCallsLaunch(const std::string& socket_path, bool lacks_glibc,
                        Launch& launch) {
  launch.first_library = "libunspool_loads.so";
  launch.is_held = lacks_glibc;
  launch.variables.push_back(absl::StrCat(
      preload::kLoadsVariable, "=", SeccompFilterCount(), " ", socket_path));
}

std::vector<std::string> FilesOfProgram(const std::string& path) {
  std::vector<std::string> paths;
  const auto add = [&](const std::string& file) {
    std::error_code error;
    if (std::string real = std::filesystem::canonical(file, error); !error)
      paths.push_back(std::move(real));
  };
  add(ExecutableOf(path));
  if (paths.empty() || FindSamplingObstacle(path)) return paths;
  // "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)".
  for (std::string line : std::vector<std::string>(
           absl::StrSplit(ListLibraries(paths[0]), '\n'))) {
    const size_t arrow = line.find(" => ");
    line.erase(0, arrow != std::string::npos ? arrow + 4
                                             : line.find_first_not_of('\t'));
    if (const size_t end = line.rfind(" (0x");
        end != std::string::npos && line.find('/') < end)
      add(line.substr(0, end));
  }
  return paths;
}

std::vector<std::string> FilesOfProcess(pid_t process) {
  const remote::ProcFolder folder = remote::ProcFolder(process).OfLiveThread();
  std::vector<std::string> paths = {folder.ReadLink("exe")};
  for (const remote::Mapping& mapping : folder.Mappings()) {
    if (mapping.is_executable && mapping.path.starts_with('/') &&
        std::ranges::count(paths, mapping.path) == 0)
      paths.push_back(mapping.path);
  }
  return paths;
}

bool ListCallTargets(const Plan& plan, std::vector<std::string> paths) {
  if (!paths.empty()) std::sort(paths.begin() + 1, paths.end());
  const size_t limit = MaxTargetsOf(plan.calls->trap);
  size_t room = limit;
  std::string text = "Sampler: " + plan.sampler + "\n";
  for (const std::string& path : paths) {
    profile::FileTargets found =
        FindCallTargets({path}, *plan.calls, symbolize::Detail::kDebugInfo);
    found.Fit(room);
    if (found.targets.empty() && !found.is_stripped) continue;
    absl::StrAppend(&text, Escaped(path), "\n");
    for (const CallTarget& target : found.targets) {
      const bool is_counted = target.fate == CallTarget::kCounted;
      absl::StrAppend(&text, is_counted ? "  yes  " : "  no   ",
                      Escaped(target.name));
      if (!is_counted) absl::StrAppend(&text, ": ", DescribeFate(target.fate));
      text += is_counted && target.is_also_inlined
                  ? ": but not where it is inlined\n"
                  : "\n";
    }
    if (found.is_stripped)
      text += "  no   its private functions: no symbol, since it is stripped\n";
  }
  absl::StrAppend(
      &text, limit - room, limit - room == 1 ? " function" : " functions",
      " will be counted, and any that match in what is loaded later.\n");
  std::fputs(text.c_str(), stdout);
  return room != limit;
}

}  // namespace unspool::cli
