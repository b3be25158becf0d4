#include "cli/record/obstacles.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/program_file.h"
#include "profile/inside/trigger.h"

namespace unspool::cli {
namespace {

using profile::kSampleSignal;
using remote::ProcFolder;
using remote::ProcStatus;

bool Maps(const std::vector<remote::Mapping>& mappings, std::string_view name) {
  return std::ranges::any_of(mappings, [&](const auto& mapping) {
    return std::string_view(mapping.path)
        .substr(mapping.path.rfind('/') + 1)
        .starts_with(name);
  });
}

// Why the loader did not bring the sampler in.
std::string ObstacleOfProgram(const ProcFolder& process, bool is_forked) {
  const std::string program = process.ReadLink("exe");
  const std::vector<remote::Mapping> mappings = process.Mappings();
  if (program.empty() || mappings.empty()) return "";
  const bool is_preloaded = Maps(mappings, "libunspool");
  // The sampler's settings came along, whatever its environment is now.
  if (is_preloaded && is_forked) return "";
  if (Maps(mappings, "ld-musl-") || Maps(mappings, "libc.musl-") ||
      std::ranges::any_of(mappings, [](const auto& mapping) {
        return absl::StrContains(mapping.path, "musl/") &&
               mapping.path.ends_with("/libc.so");
      }))
    return "'" + program + "' uses musl, and the sampler needs glibc.";

  // The path may be of a deleted file, or of another root.
  const std::string link = process.PathOf("exe");
  std::error_code error;
  const bool is_at_path = std::filesystem::equivalent(program, link, error);
  if (const auto obstacle = PreloadObstacle(is_at_path ? program : link))
    return absl::StrReplaceAll(*obstacle, {{link, program}}) + ".";

  const std::string environment = '\0' + process.Read("environ");
  const auto lacks = [&](const std::string& name) {
    return environment.find('\0' + name + "=") == std::string::npos;
  };
  // A process that has ended meanwhile has no environment either.
  if (process.ReadLink("exe") != program) return "";
  for (const char* name : {"LD_PRELOAD", profile::kConfigVariable}) {
    if (lacks(name))
      return absl::StrCat("The environment of '", program, "' lacks ", name,
                          ".");
  }
  return "";
}

// Only root can see such a process's file.
bool HasGainedIds(const ProcStatus& status) {
  return std::ranges::any_of(std::array{"Uid", "Gid"}, [&](const char* field) {
    // The real ID comes first, and then the effective one.
    const std::vector<std::string_view> ids = status.Field(field);
    return ids.size() > 1 && ids[0] != ids[1];
  });
}

// Why a sampler could not reach the collector.
std::string ObstacleOfConnection(const ProcFolder& process,
                                 const profile::Config& config) {
  const ProcStatus status = process.Status();
  // The last is the ID by which files are opened.
  if (const auto user = status.Number("Uid");
      user && *user != geteuid() && *user != 0) {
    return absl::StrCat("It ran as another user (", *user,
                        "), who cannot reach the collector.");
  }
  const std::string socket = process.PathOf("root") + config.socket_path;
  if (access(socket.c_str(), F_OK) != 0 && errno == ENOENT &&
      !process.ReadLink("root").empty()) {
    return "It ran in a chroot or mount namespace that hides the collector's "
           "socket.";
  }
  const ProcStatus own = ProcFolder(getpid()).Status();
  for (const char* field : {"Seccomp", "Seccomp_filters"}) {
    if (status.Number(field) > own.Number(field))
      return "It ran in a sandbox, under a seccomp filter that the program "
             "installed.";
  }
  return "";
}

}  // namespace

std::string ObstacleOfProcess(const ProcFolder& process,
                              const profile::Config& config, Origin origin) {
  const std::optional<remote::ProcStat> stat = process.Stat();
  if (!stat) return "";
  const bool is_forked = stat->is_forked_without_exec;
  if (origin == Origin::kProfileStart && !is_forked)
    return "unspool_profile_start does not follow exec.";
  const ProcFolder live = process.OfLiveThread();
  std::string obstacle =
      origin == Origin::kPreloaded ? ObstacleOfProgram(live, is_forked) : "";
  if (obstacle.empty() && !is_forked && HasGainedIds(live.Status()))
    return "It ran a setuid or setgid program, which takes no preload.";
  if (obstacle.empty()) obstacle = ObstacleOfConnection(live, config);
  // One that is exiting shows no other obstacle, and no program either.
  if (obstacle.empty() && is_forked && !live.ReadLink("exe").empty()) {
    return "It was forked, but no sampler started in it, as happens after "
           "a raw clone.";
  }
  return obstacle;
}

std::string ObstacleOfSignal(const ProcStatus& thread) {
  // A thread that is exiting shows empty masks, and no other thread.
  if (thread.Number("Threads").value_or(0) == 0) return "";
  if (thread.HasSignal("SigCgt", kSampleSignal) == false)
    return ObstacleOfState(profile::kHandlerTaken);
  if (thread.HasSignal("SigBlk", kSampleSignal) == true) {
    return absl::StrCat("Signal ", kSampleSignal,
                        ", which takes the samples, was blocked.");
  }
  return "";
}

std::string ObstacleOfState(profile::ThreadState state) {
  switch (state) {
    case profile::kSampled:
      break;
    case profile::kNoTrigger:
      return "No perf event or timer could be had.";
    case profile::kOnFiber:
      return "A thread that is never seen on its own stack, as with fibers, "
             "cannot be signalled safely. Have it call "
             "unspool_profile_add_thread.";
    case profile::kOwnSignalStack:
      return "The program's own alternate signal stack cannot be shared.";
    case profile::kInSandbox:
      return "The program installed a seccomp filter that may kill for the "
             "sampler's system calls.";
    case profile::kHandlerTaken:
      return absl::StrCat("The program took away the handler of signal ",
                          kSampleSignal, ", which takes the samples.");
  }
  return "";
}

std::string ObstacleOfUnseenThread(Origin origin) {
  return origin == Origin::kPreloaded
             ? "The sampler does not see a thread start unless the program "
               "calls pthread_create, so it misses glibc's own threads and "
               "those from a raw clone."
             : "The sampler had not found the thread. Have it call "
               "unspool_profile_add_thread.";
}

}  // namespace unspool::cli
