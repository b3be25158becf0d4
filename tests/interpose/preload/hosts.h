// The ways in which unspool becomes a guest in a program.
#ifndef UNSPOOL_TESTS_INTERPOSE_PRELOAD_HOSTS_H_
#define UNSPOOL_TESTS_INTERPOSE_PRELOAD_HOSTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/command.h"

namespace unspool::test {

// What to put before a command.
inline std::vector<std::string> UnderRun() {
  return {UnspoolPath(), "run", "--"};
}

inline std::vector<std::string> UnderRecord(const std::string& event = "cpu") {
  return {UnspoolPath(), "record", "-F", "5000",
          "-e",          event,    "-o", MakeFolder() + "/a.pb.gz",
          "--"};
}

// Through env, since the command refuses a program that it cannot serve.
inline std::vector<std::string> UnderHeapProfile() {
  return {UnspoolPath(), "record",     "-e",
          "heap",        "--interval", "1",
          "--merge",     "-o",         MakeFolder() + "/a.pb.gz",
          "env"};
}

inline Outcome RunUnder(std::vector<std::string> launcher,
                        const std::vector<std::string>& command,
                        const std::vector<std::string>& variables = {}) {
  launcher.insert(launcher.end(), command.begin(), command.end());
  return RunCommand(launcher, {.variables = variables, .timeout_seconds = 30});
}

// As a shell, and so the launcher, tells it.
inline int ShellStatus(const Outcome& outcome) {
  return outcome.status < 0 ? 128 - outcome.status : outcome.status;
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_INTERPOSE_PRELOAD_HOSTS_H_
