// A program for launch_test. It prints its process ID, and then the number of
// each signal that it gets, until SIGUSR2 ends it. Its argument says what to do
// first.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal :
       {SIGHUP, SIGINT, SIGTERM, SIGCONT, SIGRTMIN + 4, SIGRTMIN + 5})
    sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);

  const std::string_view order = argc > 1 ? argv[1] : "";
  if (order == "leave-group" && setsid() < 0) return 1;
  if (order == "let-go") {
    close(STDIN_FILENO);
    for (int descriptor = STDERR_FILENO; descriptor < 100; ++descriptor)
      close(descriptor);
    if (chdir("/") != 0) return 1;
  }
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  for (;;) {
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal > 0) dprintf(STDOUT_FILENO, "%d\n", signal);
  }
}
