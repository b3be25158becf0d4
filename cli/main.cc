#include <memory>
#include <vector>

#include "cli/command.h"

int main(int argc, char** argv) {
  std::vector<std::unique_ptr<unspool::cli::Command>> commands;
  return unspool::cli::Dispatch(commands, {argv + (argc > 0), argv + argc});
}
