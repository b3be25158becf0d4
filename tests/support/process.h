#ifndef UNSPOOL_TESTS_SUPPORT_PROCESS_H_
#define UNSPOOL_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace unspool::test {

// Kills this process after so long, even if it hangs with all signals blocked.
void ArmWatchdog(int seconds);

// Forks a child that runs `body` under a watchdog and exits with its result.
pid_t StartChild(const std::function<int()>& body);

// Waits for a child and says in words how it ended.
std::string WaitFor(pid_t child);
std::string DescribeStatus(int wait_status);
std::string ExitedWith(int code);

// What a program prints. Throws, with that text, unless it exits with 0.
std::string OutputOf(std::vector<std::string> command);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_PROCESS_H_
