// Programs that rely on which descriptors they have.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/interpose/preload/programs/program.h"

namespace unspool::test {
namespace {

// Counts how often check() fails while samplers start and meet new code.
template <typename Check>
void CheckAmongNewThreads(Check check) {
  std::atomic<bool> is_done = false;
  std::thread starter([&] {
    for (int i = 0; i < 150; ++i) std::thread([] { Spin(300); }).join();
    is_done = true;
  });
  int failures = 0;
  while (!is_done) failures += !check();
  starter.join();
  Show("failures", failures);
}

}  // namespace

PROGRAM(GetsTheLowestDescriptor) {
  const int lowest = dup(STDIN_FILENO);
  close(lowest);
  CheckAmongNewThreads([&] {
    const int descriptor = dup(STDIN_FILENO);
    return close(descriptor) == 0 && descriptor == lowest;
  });
}

PROGRAM(DuplicatesOntoAFreeDescriptor) {
  const int lowest = dup(STDIN_FILENO);
  close(lowest);
  CheckAmongNewThreads([&] {
    const bool is_made = dup2(STDIN_FILENO, lowest) == lowest;
    Spin(1);
    return close(lowest) == 0 && is_made;
  });
}

PROGRAM(ClosesAllDescriptors) {
  Work();
  close(STDIN_FILENO);
  close_range(3, ~0U, 0);
  std::thread([] { Work(); }).join();
  Show("next", open("/dev/null", O_RDONLY));
}

PROGRAM(HasNoFreeDescriptor) {
  const rlimit few = {3, 3};
  setrlimit(RLIMIT_NOFILE, &few);
  Work();
  std::thread([] { Work(); }).join();
}

}  // namespace unspool::test
