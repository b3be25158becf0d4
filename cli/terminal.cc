#include "cli/terminal.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/utf8.h"

namespace unspool::cli {

std::string Printable(std::string_view text) {
  static constexpr char kDigits[] = "0123456789abcdef";
  std::string printable;
  while (!text.empty()) {
    const Utf8Character next = FirstCharacter(text);
    if (next.size > 0 && !IsControl(next.code)) {
      printable += text.substr(0, next.size);
      text.remove_prefix(next.size);
      continue;
    }
    const auto byte = static_cast<uint8_t>(text[0]);
    printable += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    text.remove_prefix(1);
  }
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
