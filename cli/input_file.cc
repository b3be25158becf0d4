#include "cli/input_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>

namespace unspool::cli {

absl::StatusOr<std::string> ReadInputFile(const std::string& path) {
  constexpr size_t kMaxSize = 1 << 30;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "re"), std::fclose);
  std::FILE* stream = path == "-" ? stdin : opened.get();
  if (stream == nullptr)
    return absl::ErrnoToStatus(errno, "cannot open " + NameOfInput(path));
  std::string contents;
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
