// What the tests of unspool stack share.
#ifndef UNSPOOL_TESTS_CLI_STACK_STACKS_H_
#define UNSPOOL_TESTS_CLI_STACK_STACKS_H_

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "tests/crash/report.h"

namespace unspool::test {

inline constexpr char kSource[] = "tests/cli/stack/program.c";
inline constexpr char kWaiting[] = "tests/crash/scenarios/waiting";

// Compiles program.c into a new folder, and returns the program's path.
std::string BuildProgram(const std::string& compiler);
// The same, once, as a release is built.
const std::string& Program();

// "FUNCTION program.c:LINE", for the comment that names the function.
std::string PlaceIn(const std::string& function);

// These throw if the command fails.
Report Stack(std::vector<std::string> arguments);
// Once all its threads sleep.
Report StackOf(pid_t process, std::vector<std::string> arguments = {});

// A thread's functions, innermost first, each between spaces. One with no name
// is "?".
std::string FunctionsOf(const Report& report, size_t thread = 0);

using PcsByThread = std::map<std::string, std::vector<uint64_t>>;
PcsByThread PcsOf(const Report& report);
PcsByThread PcsFromEuStack(std::vector<std::string> arguments);

// Also that no frame is guessed.
void ExpectComplete(const Report& report);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_CLI_STACK_STACKS_H_
