// Crashes after the process has changed what it can reach.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/crash/scenarios/scenario.h"
#include "tests/support/seccomp.h"

namespace unspool::test {
namespace {

void EnterJail() {
  const char* jail = std::getenv("JAIL");
  CheckCall(
      chroot(jail) == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(jail) == 0),
      "chroot");
}

SCENARIO(InJail) {
  InstallHandler();
  EnterJail();
  WriteToNull();
}

SCENARIO(InstalledInJail) {
  EnterJail();
  InstallHandler();
  WriteToNull();
}

SCENARIO(InOtherMountNamespace) {
  InstallHandler();
  CheckCall(
      unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0,
      "unshare");
  WriteToNull();
}

SCENARIO(AfterCommand) {
  InstallHandler();
  if (std::system(std::getenv("COMMAND")) == 0) WriteToNull();
}

// As when nobody has started a program that is setuid root.
SCENARIO(WithOtherRealUser) {
  constexpr uid_t kNobody = 65534;
  CheckCall(setresgid(kNobody, 0, 0) == 0 && setresuid(kNobody, 0, 0) == 0,
            "setresuid");
  InstallHandler();
  WriteToNull();
}

// Runs the scenario $NEXT under a filter that it inherits, as in a pod. The
// system call $CALL has the result $RESULT.
SCENARIO(InPod) {
  FilterSystemCall(std::atoi(std::getenv("CALL")),
                   std::strtoul(std::getenv("RESULT"), nullptr, 0));
  execl("/proc/self/exe", "in_pod", std::getenv("NEXT"), nullptr);
}

SCENARIO(InstalledInOwnSandbox) {
  FilterSystemCall(SYS_clone, SECCOMP_RET_KILL_PROCESS);
  InstallHandler();
  WriteToNull();
}

SCENARIO(DumpInOwnSandbox) {
  InstallHandler();
  FilterSystemCall(SYS_clone, SECCOMP_RET_KILL_PROCESS);
  raise(SIGUSR2);
}

}  // namespace
}  // namespace unspool::test
