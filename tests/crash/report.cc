#include "tests/crash/report.h"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/source_line.h"

namespace unspool::test {

std::vector<std::string> CrashVariables(std::vector<std::string> variables) {
  variables.emplace_back(
      "ASAN_OPTIONS=handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_"
      "sigaltstack=0:detect_leaks=0");
  return variables;
}

Outcome RunScenario(const std::string& name, std::vector<std::string> variables,
                    const std::string& program) {
  variables.insert(variables.begin(), "HELPER=" + UnspoolPath());
  return RunCommand({program, name}, {.variables = CrashVariables(variables),
                                      .timeout_seconds = 60});
}

std::string HelperScript(const std::string& body) {
  std::string path = MakeFolder() + "/helper";
  WriteFile(path, "#!/bin/sh\n" + body + "\n");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

std::string PlaceOf(const std::string& marker) {
  const std::string comment = "// crash: " + marker + "\n";
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator("tests/crash/scenarios")) {
    if (entry.path().extension() == ".cc" &&
        ReadFile(entry.path()).find(comment) != std::string::npos) {
      return entry.path().filename().string() + ":" +
             std::to_string(LineOf(entry.path(), comment));
    }
  }
  throw std::runtime_error("no scenario has " + comment);
}

Report::Report(const std::string& json) : json_(json) {
  const nlohmann::json flat = nlohmann::json::parse(json).flatten();
  for (const auto& [pointer, value] : flat.items())
    values_[pointer] =
        value.is_string() ? value.get<std::string>() : value.dump();
}

std::string Report::operator[](const std::string& pointer) const {
  const auto found = values_.find(pointer);
  return found == values_.end() ? "" : found->second;
}

size_t Report::Count(const std::string& array) const {
  for (size_t count = 0;; ++count) {
    const std::string item = array + "/" + std::to_string(count);
    const auto next = values_.lower_bound(item);
    if (next == values_.end() || !next->first.starts_with(item)) return count;
  }
}

std::vector<std::string> Report::Stack(size_t thread) const {
  return StackOf("/threads/" + std::to_string(thread));
}

std::vector<std::string> Report::StackOf(const std::string& owner) const {
  std::vector<std::string> stack;
  const std::string frames = owner + "/frames";
  for (size_t i = 0, count = Count(frames); i < count; ++i) {
    const std::string symbols = frames + "/" + std::to_string(i) + "/symbols";
    for (size_t j = 0; j < std::max<size_t>(Count(symbols), 1); ++j) {
      const auto field = [&](const char* name) {
        return (*this)[symbols + "/" + std::to_string(j) + "/" + name];
      };
      stack.push_back(field("function"));
      if (!field("line").empty())
        stack.back() +=
            " " + std::filesystem::path(field("file")).filename().string() +
            ":" + field("line");
    }
  }
  return stack;
}

std::vector<Report> ReportsIn(const std::string& text) {
  std::vector<Report> reports;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('{')) reports.emplace_back(line);
  }
  return reports;
}

Report ReportOf(const std::string& name, int status,
                std::vector<std::string> variables,
                const std::string& program) {
  variables.insert(variables.begin(), "FLAGS=1");
  const Outcome outcome = RunScenario(name, variables, program);
  const std::vector<Report> reports = ReportsIn(outcome.errors);
  if (outcome.status != status || reports.size() != 1) {
    throw std::runtime_error(name + " ended with " +
                             std::to_string(outcome.status) + ":\n" +
                             outcome.output + outcome.errors);
  }
  return reports[0];
}

}  // namespace unspool::test
