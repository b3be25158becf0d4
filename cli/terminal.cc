#include "cli/terminal.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>

#include "base/text/escaping.h"

namespace unspool::cli {

void Say(std::string_view message) {
  std::fprintf(stderr, "unspool: %s\n", Escaped(message).c_str());
}

int Fail(std::string_view message, int exit_status) {
  Say(message);
  return exit_status;
}

int Fail(const absl::Status& status, int exit_status) {
  return Fail(std::string(status.message()), exit_status);
}

int FinishOutput(int exit_status) {
  errno = 0;
  if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return exit_status;
  std::string message = "cannot write to standard output";
  if (errno != 0) message.append(": ").append(std::strerror(errno));
  std::clearerr(stdout);
  return Fail(message, exit_status == 0 ? 1 : exit_status);
}

}  // namespace unspool::cli
