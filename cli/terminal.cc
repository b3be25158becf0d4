#include "cli/terminal.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/text_writer.h"

namespace unspool::cli {

std::string Printable(std::string_view text) {
  std::string printable;
  TextWriter(&printable).Escaped(text);
  return printable;
}

void Say(std::string_view message) {
  std::fprintf(stderr, "unspool: %s\n", Printable(message).c_str());
}

int Fail(std::string_view message, int exit_status) {
  Say(message);
  return exit_status;
}

int FinishOutput(int exit_status) {
  errno = 0;
  if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return exit_status;
  std::string message = "cannot write to standard output";
  if (errno != 0) message.append(": ").append(std::strerror(errno));
  return Fail(message, exit_status == 0 ? 1 : exit_status);
}

}  // namespace unspool::cli
