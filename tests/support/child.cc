#include "tests/support/child.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "tests/support/command.h"

namespace unspool::test {

Child::Child(std::vector<std::string> command,
             std::vector<std::string> variables) {
  int input[2];
  int output[2];
  if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0 ||
      (id_ = fork()) < 0)
    throw std::runtime_error("cannot start " + command[0]);
  if (id_ == 0) {
    dup2(input[0], STDIN_FILENO);
    dup2(output[1], STDOUT_FILENO);
    // Yama would let only its ancestors trace it.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Become(command, std::move(variables));
  }
  close(input[0]);
  close(output[1]);
  input_ = input[1];
  output_ = fdopen(output[0], "r");
  for (char line[256]; std::fgets(line, sizeof line, output_) != nullptr;) {
    if (std::strcmp(line, "ready\n") == 0) return;
  }
  throw std::runtime_error(command[0] + " did not get ready");
}

Child::~Child() {
  kill(id_, SIGKILL);
  close(input_);
  waitpid(id_, nullptr, 0);
  std::fclose(output_);
}

std::string Child::Finish() {
  close(input_);
  input_ = -1;
  std::string rest;
  for (int byte; (byte = std::fgetc(output_)) != EOF;)
    rest += static_cast<char>(byte);
  return rest;
}

std::string ThreadStatesOf(pid_t process) {
  const std::string folder = "/proc/" + std::to_string(process) + "/task/";
  DIR* tasks = opendir(folder.c_str());
  if (tasks == nullptr) throw std::runtime_error("there is no " + folder);
  std::string states;
  while (const dirent* task = readdir(tasks)) {
    std::string stat;
    if (task->d_name[0] != '.' &&
        std::getline(std::ifstream(folder + task->d_name + "/stat"), stat))
      states += stat[stat.rfind(')') + 2];
  }
  closedir(tasks);
  return states;
}

void AwaitStates(pid_t process, const std::string& allowed) {
  for (int i = 0; i < 20'000; ++i, usleep(1000)) {
    if (ThreadStatesOf(process).find_first_not_of(allowed) == std::string::npos)
      return;
  }
  throw std::runtime_error("the threads stay " + ThreadStatesOf(process));
}

}  // namespace unspool::test
