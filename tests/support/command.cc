#include "tests/support/command.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace unspool::test {
namespace {

int MemoryFile(const std::string& contents) {
  const int descriptor = memfd_create("stream", MFD_CLOEXEC);
  if (pwrite(descriptor, contents.data(), contents.size(), 0) < 0) {
    throw std::runtime_error("cannot make a memory file");
  }
  return descriptor;
}

std::string ReadAndClose(int descriptor) {
  std::string contents;
  char buffer[1 << 16];
  ssize_t size;
  while ((size = pread(descriptor, buffer, sizeof buffer, contents.size())) >
         0) {
    contents.append(buffer, size);
  }
  close(descriptor);
  return contents;
}

bool WaitAtMost(pid_t child, int seconds, int* status) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::seconds(seconds);
  while (waitpid(child, status, WNOHANG) != child) {
    if (Clock::now() > deadline) {
      kill(child, SIGKILL);
      waitpid(child, status, 0);
      return false;
    }
    poll(nullptr, 0, 2);
  }
  return true;
}

}  // namespace

void Become(std::vector<std::string>& command,
            std::vector<std::string> variables) {
  for (std::string& variable : variables) putenv(variable.data());
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

std::string AbsolutePath(const std::string& path) {
  char* real = realpath(path.c_str(), nullptr);
  if (real == nullptr) throw std::runtime_error("there is no " + path);
  std::string copy = real;
  std::free(real);
  return copy;
}

std::string UnspoolPath() { return AbsolutePath("cli/tree/bin/unspool"); }

std::string Shell(const std::string& folder, const std::string& script) {
  const Outcome outcome =
      RunCommand({"bash", "-ec", "cd \"$0\"\n" + script, folder});
  if (outcome.status != 0)
    throw std::runtime_error(script + "\nfailed:\n" + outcome.errors);
  return outcome.output;
}

Outcome RunCommand(std::vector<std::string> command,
                   const RunOptions& options) {
  const int streams[] = {MemoryFile(options.input), MemoryFile(""),
                         MemoryFile("")};
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child == 0) {
    for (int i = 0; i < 3; ++i) dup2(streams[i], i);
    Become(command, options.variables);
  }
  int status = 0;
  const bool ended = WaitAtMost(child, options.timeout_seconds, &status);
  close(streams[0]);
  return {WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status),
          ReadAndClose(streams[1]),
          ReadAndClose(streams[2]) + (ended ? "" : "\n(timed out)")};
}

Outcome RunUnspool(std::vector<std::string> arguments,
                   const RunOptions& options) {
  arguments.insert(arguments.begin(), UnspoolPath());
  return RunCommand(std::move(arguments), options);
}

std::string ToolPath(const std::string& name) {
  const std::filesystem::path header = AbsolutePath("tests/support/command.h");
  const std::string path =
      (header.parent_path() / "../../.tools" / name).lexically_normal();
  return std::filesystem::exists(path) ? path : "";
}

std::string JavaOf(const std::string& version) {
  return version == "system" ? "java"
                             : ToolPath("jdk-" + version + "/bin/java");
}

std::string MakeFolder() {
  const char* parent = std::getenv("TEST_TMPDIR");
  std::string path = std::string(parent ? parent : "/tmp") + "/unspool-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw std::runtime_error("cannot make " + path);
  }
  return path;
}

std::string ReadFile(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) throw std::runtime_error("cannot read " + path);
  std::string contents = ReadAndClose(dup(fileno(file)));
  std::fclose(file);
  return contents;
}

void WriteFile(const std::string& path, const std::string& contents) {
  FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) throw std::runtime_error("cannot make " + path);
  const size_t size = std::fwrite(contents.data(), 1, contents.size(), file);
  if (std::fclose(file) != 0 || size != contents.size()) {
    throw std::runtime_error("cannot write " + path);
  }
}

}  // namespace unspool::test
