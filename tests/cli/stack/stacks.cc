#include "tests/cli/stack/stacks.h"

#include <gtest/gtest.h>

#include <sstream>
#include <stdexcept>

#include "tests/support/child.h"
#include "tests/support/source_line.h"

namespace unspool::test {

std::string BuildProgram(const std::string& compiler) {
  std::string path = AbsolutePath(MakeFolder()) + "/program";
  Shell(".", compiler + " -pthread -w " + kSource + " -o " + path);
  return path;
}

const std::string& Program() {
  static const std::string path = BuildProgram("gcc -O2 -g");
  return path;
}

std::string PlaceIn(const std::string& function) {
  return function + " program.c:" +
         std::to_string(LineOf(kSource, "/* line: " + function + " */"));
}

Report Stack(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"stack", "--json"});
  const Outcome outcome = RunUnspool(arguments);
  if (outcome.status != 0 || !outcome.errors.empty())
    throw std::runtime_error("unspool stack ended with " +
                             std::to_string(outcome.status) + ": " +
                             outcome.errors);
  return Report(outcome.output);
}

Report StackOf(pid_t process, std::vector<std::string> arguments) {
  AwaitStates(process, "SDZ");
  arguments.insert(arguments.end(), {"-p", std::to_string(process)});
  return Stack(arguments);
}

std::string FunctionsOf(const Report& report, size_t thread) {
  std::string functions = " ";
  for (const std::string& place : report.Stack(thread)) {
    const size_t file = place.rfind(' ');
    const bool has_line = file != std::string::npos &&
                          std::isdigit(place.back()) != 0 &&
                          place.find(':', file) != std::string::npos;
    const std::string function = has_line ? place.substr(0, file) : place;
    functions += (function.empty() ? "?" : function) + " ";
  }
  return functions;
}

PcsByThread PcsOf(const Report& report) {
  PcsByThread pcs;
  for (size_t i = 0; i < report.Count("/threads"); ++i) {
    const std::string thread = "/threads/" + std::to_string(i);
    for (size_t j = 0; j < report.Count(thread + "/frames"); ++j)
      pcs[report[thread + "/id"]].push_back(
          std::stoull(report[thread + "/frames/" + std::to_string(j) + "/pc"],
                      nullptr, 16));
  }
  return pcs;
}

PcsByThread PcsFromEuStack(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"eu-stack", "--quiet"});
  const Outcome outcome =
      RunCommand(arguments, {.variables = {"DEBUGINFOD_URLS="}});
  if (outcome.status == 127) throw std::runtime_error(outcome.errors);
  PcsByThread pcs;
  std::istringstream words(outcome.output);
  for (std::string word, thread; words >> word;) {
    if (word == "TID" && words >> thread) thread.pop_back();
    if (word.starts_with("0x"))
      pcs[thread].push_back(std::stoull(word, nullptr, 16));
  }
  return pcs;
}

void ExpectComplete(const Report& report) {
  ASSERT_GT(report.Count("/threads"), 0U);
  for (size_t i = 0; i < report.Count("/threads"); ++i) {
    const std::string thread = "/threads/" + std::to_string(i);
    EXPECT_EQ(report[thread + "/is_complete"], "true") << report;
    for (size_t j = 0; j < report.Count(thread + "/frames"); ++j)
      EXPECT_NE(report[thread + "/frames/" + std::to_string(j) + "/method"],
                "guess")
          << report;
  }
}

}  // namespace unspool::test
