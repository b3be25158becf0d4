// For the program that calls unspool, with options from the environment.
#include <pthread.h>
#include <unistd.h>
#include <unspool/crash.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

unsigned NumberIn(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoul(text, nullptr, 0) : 0;
}

unspool_crash_options Options() {
  return {sizeof(unspool_crash_options),
          NumberIn("FLAGS"),
          static_cast<int>(NumberIn("DESCRIPTOR")),
          std::getenv("DIRECTORY"),
          std::getenv("HELPER"),
          NumberIn("TIMEOUT_MS"),
          static_cast<int>(NumberIn("DUMP_SIGNAL"))};
}

void Check(int error) {
  if (error == 0) return;
  std::printf("error %d\n", error);
  std::exit(3);
}

std::atomic<int> started = 0;
std::atomic<bool> may_end = false;

[[gnu::noinline]] void WaitToEnd() {
  ++started;
  while (!may_end) usleep(1000);
}

// It needs no handler, leaves errno alone, and the threads go on.
SCENARIO(Dump) {
  std::thread thread(WaitToEnd);
  while (started == 0) usleep(1000);
  const unspool_crash_options options = Options();
  errno = EDOM;
  Check(unspool_dump_threads(&options));  // crash: Dump
  Check(errno - EDOM);
  may_end = true;
  thread.join();
}

SCENARIO(DumpIntoBrokenPipe) {
  int ends[2];
  Check(pipe(ends));
  close(ends[0]);
  unspool_crash_options options = Options();
  options.descriptor = ends[1];
  Check(unspool_dump_threads(&options) - EPIPE);
}

// setuid needs the signal that a dump borrows.
SCENARIO(DumpStorm) {
  std::thread churn([] {
    while (!may_end) std::thread([] { Check(setuid(getuid())); }).join();
  });
  const auto dump = [] {
    const unspool_crash_options options = Options();
    for (int done = 0; done < 20;) {
      const int error = unspool_dump_threads(&options);
      if (error == EBUSY)
        usleep(100);
      else
        Check(error);
      done += error == 0;
    }
  };
  std::thread rival(dump);
  dump();
  rival.join();
  may_end = true;
  churn.join();
}

}  // namespace

void InstallHandler() {
  const unspool_crash_options options = Options();
  Check(unspool_crash_install(&options));
}

void PrepareThread() { Check(unspool_crash_prepare_thread()); }

}  // namespace unspool::test
