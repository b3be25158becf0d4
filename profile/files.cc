#include "profile/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "profile/flame_graph.h"
#include "profile/folded.h"
#include "profile/gzip.h"
#include "profile/pprof.h"

namespace unspool::profile {
namespace {

struct Format {
  std::string_view extension;
  std::string (*write)(const Profile&);
};

constexpr Format kFormats[] = {{".pb.gz", WritePprof},
                               {".folded", WriteFolded},
                               {".html", WriteFlameGraph}};

const Format* FormatOf(std::string_view path) {
  const auto* found = std::ranges::find_if(kFormats, [&](const Format& format) {
    return path.ends_with(format.extension);
  });
  return found != std::end(kFormats) ? found : nullptr;
}

absl::Status CannotWrite(const std::string& path, int error = errno) {
  return absl::ErrnoToStatus(error, "cannot write '" + path + "'");
}

// Writes a new file beside `path`, and either moves it there or removes it.
absl::Status WriteBeside(const std::string& path, std::string_view bytes,
                         bool is_kept) {
  // A link stays a link.
  std::error_code unused;
  const std::filesystem::path target =
      std::filesystem::is_symlink(path, unused)
          ? std::filesystem::weakly_canonical(path, unused)
          : std::filesystem::path(path);
  if (struct stat status; stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode))
      return absl::FailedPreconditionError("cannot write '" + path +
                                           "': it is not a regular file");
    if (access(path.c_str(), W_OK) != 0) return CannotWrite(path);
  } else if (errno != ENOENT) {
    return CannotWrite(path);
  }
  const std::string part =
      target.parent_path() / (".unspool-" + std::to_string(getpid()) + ".part");
  std::FILE* file = std::fopen(part.c_str(), "wxe");
  if (file == nullptr) return CannotWrite(path);
  absl::Status status;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size())
    status = CannotWrite(path);
  if (std::fclose(file) != 0) status.Update(CannotWrite(path));
  if (status.ok() && is_kept && std::rename(part.c_str(), target.c_str()) != 0)
    status = CannotWrite(path);
  if (!status.ok() || !is_kept) unlink(part.c_str());
  return status;
}

}  // namespace

absl::Status CheckOutputPath(const std::string& path) {
  if (FormatOf(path) == nullptr)
    return absl::InvalidArgumentError("'" + path +
                                      "' must end in .pb.gz, .folded or .html");
  return WriteBeside(path, "test", false);
}

absl::Status Save(const Profile& profile, const std::string& path) {
  const Format* format = FormatOf(path);
  return format != nullptr ? WriteBeside(path, format->write(profile), true)
                           : CheckOutputPath(path);
}

std::string TaggedPath(const std::string& path, const std::string& tag) {
  const Format* format = FormatOf(path);
  return std::string(path).insert(
      path.size() - (format != nullptr ? format->extension.size() : 0),
      "." + tag);
}

absl::StatusOr<Profile> Parse(std::string_view bytes) {
  if (bytes.starts_with("<!DOCTYPE html>"))
    return absl::InvalidArgumentError(
        "a flame graph cannot be read back; keep the .pb.gz");
  if (bytes.starts_with("PERFILE2"))
    return absl::InvalidArgumentError(
        "it is perf's own format, not pprof or folded stacks");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    return absl::InvalidArgumentError("it is UTF-16; save it as UTF-8");
  // Every pprof profile has an empty string, whose size is a NUL.
  return IsGzip(bytes) || bytes.find('\0') != std::string_view::npos
             ? ReadPprof(bytes)
             : ReadFolded(bytes);
}

}  // namespace unspool::profile
