#include "tests/interpose/preload/programs/program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fstream>

namespace unspool::test {
namespace {

constexpr size_t kWatchedMargin = 64 << 10;
constexpr char kPattern = 0x5a;

int64_t BitsOf(const sigset_t& set) {
  int64_t bits = 0;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

void ShowActions() {
  // SA_RESTORER, which libc adds for itself.
  constexpr int kRestorer = 0x04000000;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) != 0 ||
        action.sa_handler == SIG_DFL)
      continue;
    Show(action.sa_handler == SIG_IGN ? "ignores" : "handles", signal);
    Show("  flags", action.sa_flags & ~kRestorer);
    Show("  mask", BitsOf(action.sa_mask));
  }
}

}  // namespace

void Show(const char* label, int64_t value) {
  char line[128];
  const int size =
      std::snprintf(line, sizeof line, "%s: %" PRId64 "\n", label, value);
  if (write(STDOUT_FILENO, line, size) != size) _exit(99);
}

void ShowChild(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, __WALL) < 0 && errno == EINTR) {
  }
  Show("child's status", status & ~WCOREFLAG);
}

std::string StatusLine(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string line;
  while (std::getline(status, line) && !line.starts_with(field)) {
  }
  return line;
}

void ShowState() {
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) >= 0) Show("descriptor", descriptor);
  }
  ShowActions();
  Show("blocked", static_cast<int64_t>(BlockedSignals()));
  sigset_t pending;
  sigpending(&pending);
  // The sampler's own signal is libc's, which a program cannot ask about.
  Show("pending", BitsOf(pending) & ~(int64_t{1} << 32));
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  Show("alternate stack's size", static_cast<int64_t>(stack.ss_size));
  Show("alternate stack's flags", stack.ss_flags);
  Show("has children", waitpid(-1, nullptr, WNOHANG | __WALL) >= 0);
}

void Handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(signal, &action, nullptr);
}

uint64_t BlockedSignals() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return BitsOf(blocked);
}

void BlockAllSignals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
}

void SetRawMask(uint64_t mask) {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

WatchedStack::WatchedStack(size_t size) {
  auto* start = static_cast<char*>(mmap(nullptr, kWatchedMargin + size,
                                        PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memset(start, kPattern, kWatchedMargin + size);
  bytes_ = {start + kWatchedMargin, size};
}

bool WatchedStack::Contains(const void* address) const {
  return address >= bytes_.data() && address < bytes_.data() + bytes_.size();
}

size_t WatchedStack::UsedSize() const {
  const char* const start = bytes_.data() - kWatchedMargin;
  const char* const end = bytes_.data() + bytes_.size();
  return end - std::find_if(start, end, [](char c) { return c != kPattern; });
}

}  // namespace unspool::test
