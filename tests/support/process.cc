#include "tests/support/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>
#include <iostream>
#include <stdexcept>

#include "tests/support/check.h"

namespace unspool::test {
namespace {

constexpr int kChildSeconds = 100;

}  // namespace

void ArmWatchdog(int seconds) {
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer = {};
  CheckCall(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "timer_create");
  const itimerspec delay = {{0, 0}, {seconds, 0}};
  CheckCall(timer_settime(timer, 0, &delay, nullptr) == 0, "timer_settime");
}

pid_t StartChild(const std::function<int()>& body) {
  std::cout.flush();
  const pid_t child = fork();
  CheckCall(child >= 0, "fork");
  if (child != 0) return child;
  int code = 1;
  try {
    ArmWatchdog(kChildSeconds);
    code = body();
  } catch (const std::exception& error) {
    std::cout << "exception: " << error.what() << '\n';
  }
  std::cout.flush();
  _exit(code);
}

std::string WaitFor(pid_t child) {
  int status = 0;
  CheckCall(waitpid(child, &status, 0) == child, "waitpid");
  return DescribeStatus(status);
}

std::string DescribeStatus(int wait_status) {
  if (WIFEXITED(wait_status)) return ExitedWith(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  if (signal == SIGKILL) return "hung until the watchdog killed it";
  return "died of signal " + std::to_string(signal);
}

std::string ExitedWith(int code) {
  return "exited with " + std::to_string(code);
}

std::string OutputOf(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  std::array<int, 2> ends = {};
  CheckCall(pipe(ends.data()) == 0, "pipe");
  const pid_t child = StartChild([&] {
    dup2(ends[1], STDOUT_FILENO);
    // Timers do not survive exec, but an alarm does.
    alarm(kChildSeconds);
    CheckCall(execvp(arguments[0], arguments.data()) == 0, "execvp");
    return 1;
  });
  close(ends[1]);
  std::string output;
  std::array<char, 4096> chunk = {};
  ssize_t size = 0;
  while ((size = read(ends[0], chunk.data(), chunk.size())) > 0) {
    output.append(chunk.data(), size);
  }
  close(ends[0]);
  if (const std::string outcome = WaitFor(child); outcome != ExitedWith(0)) {
    throw std::runtime_error(command[0] + " " + outcome + ":\n" + output);
  }
  return output;
}

}  // namespace unspool::test
