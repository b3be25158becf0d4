// For the program that stays at its crash, so that it can be looked at from
// outside.
#include <unistd.h>

#include <csignal>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

void WaitAtCrash(int /*signal*/) {
  if (write(STDOUT_FILENO, "ready\n", 6) != 6) _exit(1);
  while (true) pause();
}

}  // namespace

void InstallHandler() { std::signal(SIGSEGV, WaitAtCrash); }
void PrepareThread() {}

}  // namespace unspool::test
