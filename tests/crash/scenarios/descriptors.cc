// Crashes after a descriptor's number has gone to something else.
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/crash/scenarios/scenario.h"
#include "tests/support/check.h"

namespace unspool::test {
namespace {

int NumberIn(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoi(text) : otherwise;
}

// Opens $FILE with the flags $MODE as the descriptor $NUMBER, at $OFFSET or
// else at its end.
void OpenAsNumber() {
  const int mode = NumberIn("MODE", 0);
  const int file = open(std::getenv("FILE"), mode);
  const int offset = NumberIn("OFFSET", -1);
  lseek(file, offset < 0 ? 0 : offset, offset < 0 ? SEEK_END : SEEK_SET);
  CheckCall(
      dup3(file, NumberIn("NUMBER", STDERR_FILENO), mode & O_CLOEXEC) >= 0,
      "dup3");
  close(file);
}

SCENARIO(FileTakesNumber) {
  InstallHandler();
  OpenAsNumber();
  WriteToNull();
}

SCENARIO(FileHadNumber) {
  OpenAsNumber();
  InstallHandler();
  WriteToNull();
}

// Prints whether the lock has outlasted a dump.
SCENARIO(LockedFileTakesNumber) {
  InstallHandler();
  OpenAsNumber();
  CheckCall(lockf(STDERR_FILENO, F_TLOCK, 0) == 0, "lockf");
  raise(SIGUSR2);
  flock lock = {F_WRLCK, SEEK_SET, 0, 0, 0};
  fcntl(STDERR_FILENO, F_OFD_GETLK, &lock);
  std::puts(lock.l_type == F_UNLCK ? "unlocked" : "locked");
}

// A child crashes with `ends[1]` as standard error. Prints what arrives at the
// other end.
void CrashInto(const int (&ends)[2], bool is_installed_first) {
  if (is_installed_first) InstallHandler();
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    if (!is_installed_first) InstallHandler();
    WriteToNull();
  }
  close(ends[1]);
  char text[4096];
  for (ssize_t size; (size = read(ends[0], text, sizeof text)) > 0;)
    std::fwrite(text, 1, size, stdout);
  int status = 0;
  waitpid(child, &status, 0);
  std::printf("signal %d\n", WTERMSIG(status));
}

void ConnectOverLoopback(int (&ends)[2]) {
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  CheckCall(bind(listener, generic, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, generic, &size) == 0 &&
                connect(ends[0], generic, size) == 0,
            "connect");
  ends[1] = accept(listener, nullptr, nullptr);
}

// $KIND is what has the number, and $EARLY says that it had it at the install.
SCENARIO(StreamTakesNumber) {
  const std::string_view kind = std::getenv("KIND");
  int ends[2] = {-1, -1};
  if (kind == "pipe") {
    CheckCall(pipe(ends) == 0, "pipe");
  } else if (kind == "unix") {
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  } else if (kind == "tcp") {
    ConnectOverLoopback(ends);
  } else {
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    CheckCall(unlockpt(master) == 0, "unlockpt");
    const bool is_master = kind == "master";
    ends[is_master ? 1 : 0] = master;
    ends[is_master ? 0 : 1] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
  }
  CrashInto(ends, std::getenv("EARLY") == nullptr);
}

// With many threads, each report takes many writes.
SCENARIO(ProcessesCrashTogether) {
  InstallHandler();
  int gate[2];
  CheckCall(pipe(gate) == 0, "pipe");
  for (int i = 0; i < 4; ++i) {
    if (fork() != 0) continue;
    close(gate[1]);
    for (int j = 0; j < 40; ++j) {
      pthread_t thread;
      pthread_create(
          &thread, nullptr,
          [](void*) -> void* {
            for (;;) pause();
          },
          nullptr);
    }
    char none;
    if (read(gate[0], &none, 1) == 0) WriteToNull();
  }
  close(gate[1]);
  while (wait(nullptr) > 0) {
  }
}

}  // namespace
}  // namespace unspool::test
