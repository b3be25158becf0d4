// Runs programs as a user would, and keeps what they print.
#ifndef UNSPOOL_TESTS_SUPPORT_COMMAND_H_
#define UNSPOOL_TESTS_SUPPORT_COMMAND_H_

#include <string>
#include <vector>

namespace unspool::test {

// The staged command, for a test that has //cli:tree in its data.
std::string UnspoolPath();

struct Outcome {
  // The exit status, or -N if signal N ended the program.
  int status = 0;
  std::string output;
  std::string errors;
};

struct RunOptions {
  std::string input = {};
  // "NAME=value", on top of our own environment.
  std::vector<std::string> variables = {};
  // Then it is killed, and `errors` says so.
  int timeout_seconds = 120;
};

// Looks command[0] up on PATH. The status is 127 if it cannot be run.
Outcome RunCommand(std::vector<std::string> command,
                   const RunOptions& options = {});
Outcome RunUnspool(std::vector<std::string> arguments,
                   const RunOptions& options = {});

// For a child of fork.
[[noreturn]] void Become(std::vector<std::string>& command,
                         std::vector<std::string> variables);

// Runs a shell script in `folder`. Throws, with what it printed, if it fails.
std::string Shell(const std::string& folder, const std::string& script);

std::string AbsolutePath(const std::string& path);

// Of what ./dev has fetched into .tools, or "" if it is not there.
std::string ToolPath(const std::string& name);

// "java" for the system's, or else the path of that version, which is empty if
// ./dev test has not fetched it.
std::string JavaOf(const std::string& version);

// A new, empty folder under $TEST_TMPDIR.
std::string MakeFolder();
// These throw on failure.
std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& contents);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_COMMAND_H_
