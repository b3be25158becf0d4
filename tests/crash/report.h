// Runs a scenario in a child process, and reads its JSON report.
#ifndef UNSPOOL_TESTS_CRASH_REPORT_H_
#define UNSPOOL_TESTS_CRASH_REPORT_H_

#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "tests/support/command.h"

namespace unspool::test {

inline constexpr char kLinked[] = "tests/crash/scenarios/linked";
inline constexpr char kUnmodified[] = "tests/crash/scenarios/unmodified";
inline constexpr char kWithLlvm[] = "tests/crash/scenarios/with_llvm";

// `variables` and what lets a sanitized program crash as any other.
std::vector<std::string> CrashVariables(
    std::vector<std::string> variables = {});

// With the staged command as its helper, unless `variables` name another.
Outcome RunScenario(const std::string& name,
                    std::vector<std::string> variables = {},
                    const std::string& program = kLinked);

// The path of a new shell script, to be run in place of the command.
std::string HelperScript(const std::string& body);

// "FILE:LINE" of the comment "crash: MARKER" in the scenarios.
std::string PlaceOf(const std::string& marker);

// Parsed by an independent library, which throws unless it is valid JSON.
class Report {
 public:
  explicit Report(const std::string& json);

  // By JSON pointer, such as "/crash/cause". "" if it is absent.
  std::string operator[](const std::string& pointer) const;
  size_t Count(const std::string& array) const;

  // "FUNCTION FILE:LINE" for each function in each frame, innermost first. The
  // file has no folder, and what is unknown is left out.
  std::vector<std::string> Stack(size_t thread = 0) const;
  // The same for a fiber or a throw, such as "/fibers/0".
  std::vector<std::string> StackOf(const std::string& owner) const;

 private:
  friend std::ostream& operator<<(std::ostream& out, const Report& report) {
    return out << report.json_;
  }

  std::string json_;
  std::map<std::string, std::string> values_;
};

// Of each line in `text` that is one.
std::vector<Report> ReportsIn(const std::string& text);

// Runs it with JSON on standard error. Throws unless it ends with `status`, as
// Outcome has it, and has written one report.
Report ReportOf(const std::string& name, int status,
                std::vector<std::string> variables = {},
                const std::string& program = kLinked);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_CRASH_REPORT_H_
