// Programs that tell what is in their address space. Their output differs from
// run to run, so they are scenarios of a program of their own.
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tests/interpose/preload/programs/program.h"

namespace unspool::test {

// Prints the KiB of address space and of resident memory, with $THREADS
// threads.
SCENARIO(Footprint) {
  static pthread_barrier_t started;
  const int count = std::stoi(std::getenv("THREADS"));
  pthread_barrier_init(&started, nullptr, count + 1);
  const auto body = [](void*) -> void* {
    Spin(2000);
    pthread_barrier_wait(&started);
    for (;;) pause();
  };
  for (int i = 0; i < count; ++i) {
    pthread_t thread;
    pthread_create(&thread, nullptr, body, nullptr);
  }
  pthread_barrier_wait(&started);
  Work();
  for (const std::string field : {"VmSize:", "VmRSS:"})
    std::printf("%ld\n", std::stol(StatusLine(field).substr(field.size())));
}

SCENARIO(Libraries) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void*) {
        return std::puts(library->dlpi_name) < 0 ? 1 : 0;
      },
      nullptr);
}

}  // namespace unspool::test
