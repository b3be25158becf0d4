#include "cli/program_file.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_split.h"
#include "base/cpu.h"
#include "base/os/file.h"
#include "elf/image.h"

namespace unspool::cli {
namespace {

// The kernel's limits for scripts.
constexpr int kMaxInterpreters = 5;
constexpr size_t kFirstLineSize = 256;

absl::Status CheckRunnable(const std::string& path) {
  const std::string action = "cannot run '" + path + "'";
  struct stat status;
  if (stat(path.c_str(), &status) != 0 ||
      faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) != 0) {
    return absl::ErrnoToStatus(errno, action);
  }
  if (S_ISREG(status.st_mode)) return absl::OkStatus();
  return absl::PermissionDeniedError(action + ": it is not a regular file");
}

std::string FirstBytes(const File& file) {
  std::string bytes(std::min<uint64_t>(file.extent().size(), kFirstLineSize),
                    '\0');
  return file.Read(0, bytes.data(), bytes.size()) ? bytes : "";
}

std::string InterpreterIn(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t", 2), line.size()));
  return std::string(line.substr(0, line.find_first_of(" \t\n")));
}

// The loader ignores LD_PRELOAD in a process that gains privileges.
const char* GainedPrivilege(const std::string& path) {
  struct stat status;
  struct statvfs mount;
  if (stat(path.c_str(), &status) != 0 || statvfs(path.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0 ||
      prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) {
    return nullptr;
  }
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) {
    return "is setuid";
  }
  if ((status.st_mode & S_ISGID) != 0 && (status.st_mode & S_IXGRP) != 0 &&
      status.st_gid != getgid()) {
    return "is setgid";
  }
  if (getuid() != 0 &&
      getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
    return "has file capabilities";
  }
  return nullptr;
}

// Why a dynamic program does not have glibc, or null.
const char* LackOfGlibc(const elf::Image& image,
                        const Elf64_Phdr& interpreter) {
  std::string name(std::min<size_t>(interpreter.p_filesz, kFirstLineSize),
                   '\0');
  if (image.bytes().Read(interpreter.p_offset, name.data(), name.size()) &&
      name.find("/ld-musl-") != std::string::npos)
    return "uses musl";
  const std::optional<Elf64_Phdr> dynamic = image.FindSegment(PT_DYNAMIC);
  Elf64_Dyn entry = {};
  for (uint64_t at = 0; dynamic && at < dynamic->p_filesz &&
                        image.bytes().Read(dynamic->p_offset + at, &entry);
       at += sizeof entry) {
    if (entry.d_tag == DT_NEEDED) return nullptr;
  }
  return "does not use the C library";
}

// With `needs_glibc`, for the sampler.
std::optional<SamplingObstacle> ElfObstacle(const File& file,
                                            std::string_view path,
                                            bool needs_glibc) {
  ByteSource bytes(file.extent(), MemoryReader::From(file));
  const auto image = elf::Image::Open(bytes, 0);
  if (!image || image->header().e_machine != cpu::kElfMachine)
    return SamplingObstacle{"is built for another CPU, or for 32 bits", true};
  if (path.substr(path.rfind('/') + 1).starts_with("ld-")) return std::nullopt;
  const std::optional<Elf64_Phdr> interpreter = image->FindSegment(PT_INTERP);
  const char* const reason = !interpreter  ? "is statically linked"
                             : needs_glibc ? LackOfGlibc(*image, *interpreter)
                                           : nullptr;
  return reason != nullptr ? std::optional(SamplingObstacle{reason})
                           : std::nullopt;
}

std::optional<SamplingObstacle> FindObstacle(const std::string& path,
                                             bool needs_glibc) {
  const std::string program = ExecutableOf(path);
  std::optional<SamplingObstacle> obstacle;
  if (const char* const privilege = GainedPrivilege(program)) {
    obstacle = {privilege, true};
  } else if (File file; file.Open(program.c_str()) == 0 &&
                        FirstBytes(file).starts_with(ELFMAG)) {
    obstacle = ElfObstacle(file, program, needs_glibc);
  }
  if (obstacle) obstacle->reason = "'" + program + "' " + obstacle->reason;
  return obstacle;
}

}  // namespace

std::string ExecutableOf(const std::string& path) {
  std::string program = path;
  for (int i = 0; i < kMaxInterpreters; ++i) {
    File file;
    const std::string start =
        file.Open(program.c_str()) == 0 ? FirstBytes(file) : "";
    if (!start.starts_with("#!")) break;
    program = InterpreterIn(start);
  }
  return program;
}

absl::StatusOr<std::string> FindProgram(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (absl::Status status = CheckRunnable(name); !status.ok()) return status;
    return name;
  }
  absl::Status failure =
      absl::NotFoundError("cannot run '" + name + "': it is not on PATH");
  if (name.empty()) return failure;
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : std::vector<std::string>(absl::StrSplit(
           folders != nullptr ? folders : "/bin:/usr/bin", ':'))) {
    std::string path = (folder.empty() ? "." : folder) + "/" + name;
    const absl::Status status = CheckRunnable(path);
    if (status.ok()) return path;
    if (absl::IsNotFound(failure) && access(path.c_str(), F_OK) == 0) {
      failure = status;
    }
  }
  return failure;
}

std::optional<std::string> PreloadObstacle(const std::string& path) {
  const std::optional<SamplingObstacle> obstacle = FindObstacle(path, false);
  return obstacle ? std::optional(obstacle->reason) : std::nullopt;
}

std::optional<SamplingObstacle> FindSamplingObstacle(const std::string& path) {
  return FindObstacle(path, true);
}

}  // namespace unspool::cli
