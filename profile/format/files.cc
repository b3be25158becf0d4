#include "profile/format/files.h"

#include <algorithm>

#include "profile/difference.h"
#include "profile/format/flame_graph.h"
#include "profile/format/folded.h"
#include "profile/format/gzip.h"
#include "profile/format/output_file.h"
#include "profile/format/pprof.h"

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

}  // namespace

absl::Status CheckOutputPath(const std::string& path) {
  if (FormatOf(path) == nullptr)
    return absl::InvalidArgumentError("'" + path +
                                      "' must end in .pb.gz, .folded or .html");
  return CheckReplaceable(path);
}

absl::Status Save(const Profile& profile, const std::string& path) {
  const Format* format = FormatOf(path);
  if (format == nullptr) return CheckOutputPath(path);
  if (format->write != WritePprof && profile.HasNegativeWeights()) {
    if (const auto beside = WithBaselineBeside(profile))
      return ReplaceFile(path, format->write(*beside));
    return absl::InvalidArgumentError(
        "cannot write '" + path +
        "': the profile has negative values, which only a .pb.gz can hold");
  }
  return ReplaceFile(path, format->write(profile));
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
  if (bytes.starts_with("2ELIFREP") || bytes.starts_with("PERFFILE"))
    return absl::InvalidArgumentError(
        "it is from a perf of another byte order, or of before 2012");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    return absl::InvalidArgumentError("it is UTF-16; save it as UTF-8");
  // Every pprof profile has an empty string, whose length is encoded as a NUL
  // byte.
  return IsGzip(bytes) || bytes.find('\0') != std::string_view::npos
             ? ReadPprof(bytes)
             : ReadFolded(bytes);
}

}  // namespace unspool::profile
