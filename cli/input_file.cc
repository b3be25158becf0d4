#include "cli/input_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>

namespace unspool::cli {

absl::StatusOr<InputStream> OpenInputFile(const std::string& path) {
  if (path == "-")
    return InputStream(stdin, [](std::FILE* /*stream*/) { return 0; });
  InputStream stream(std::fopen(path.c_str(), "re"), std::fclose);
  if (stream == nullptr)
    return absl::ErrnoToStatus(errno, "cannot open " + NameOfInput(path));
  return stream;
}

absl::StatusOr<std::string> ReadInputFile(const std::string& path) {
  const absl::StatusOr<InputStream> stream = OpenInputFile(path);
  return stream.ok() ? ReadRest(stream->get(), path, "") : stream.status();
}

absl::StatusOr<std::string> ReadRest(std::FILE* stream, const std::string& path,
                                     std::string contents) {
  constexpr size_t kMaxSize = 1 << 30;
  char buffer[1 << 16];
  while (const size_t size = std::fread(buffer, 1, sizeof buffer, stream)) {
    if (contents.size() + size > kMaxSize)
      return absl::OutOfRangeError(NameOfInput(path) +
                                   " is over the limit of 1 GiB");
    contents.append(buffer, size);
  }
  if (std::ferror(stream))
    return absl::ErrnoToStatus(errno, "cannot read " + NameOfInput(path));
  return contents;
}

std::string NameOfInput(const std::string& path) {
  return path == "-" ? "standard input" : "'" + path + "'";
}

}  // namespace unspool::cli
