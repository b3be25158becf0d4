// A test program that is linked in several ways. Its argument names the way.
// It does without GoogleTest, which needs dynamic linking for name look-ups.
#include <elf.h>
#include <sys/auxv.h>
#include <unspool/unspool.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <thread>
#include <unspool/unspool.hpp>

#include "tests/support/process.h"
#include "tests/support/signals.h"
#include "tests/support/single_step.h"
#include "tests/support/trace.h"

extern "C" const Elf64_Ehdr __ehdr_start;

namespace unspool::test {
namespace {

int failures = 0;

void Expect(bool holds, const char* what, const auto& detail) {
  if (holds) return;
  ++failures;
  std::cout << "FAILED: " << what << ": " << detail << '\n';
}

bool IsPositionIndependent() { return __ehdr_start.e_type == ET_DYN; }

std::string Linkage() {
  const bool has_loader = getauxval(AT_BASE) != 0;
  if (has_loader) return IsPositionIndependent() ? "pie" : "non_pie";
  return IsPositionIndependent() ? "static_pie" : "static";
}

void CompareHere() {
  Comparison seen;
  seen.Capture();
  Expect(seen.Agrees(), "trace", seen);
}

void CompareInAndOutOfAHandler() {
  CompareHere();
  RunInHandler([](ucontext_t& /*context*/) { CompareHere(); });
}

void CheckEveryInstruction() {
  const StepReport report = SingleStep([] {
    std::array<const char*, 2> numbers = {"3.5", "-2"};
    std::qsort(numbers.data(), numbers.size(), sizeof numbers[0],
               [](const void* a, const void* b) {
                 const auto value = [](const void* text) {
                   return std::atof(*static_cast<const char* const*>(text));
                 };
                 return value(a) < value(b) ? -1 : 1;
               });
  });
  std::cout << report << '\n';
  Expect(report.with_cfi.exact > 1000 &&
             report.with_cfi.exact == report.with_cfi.steps() &&
             report.wrong() == 0,
         "stepping", report);
}

void CheckLocation() {
  const uintptr_t pc = AddressOf(CheckLocation);
  const uintptr_t bias = IsPositionIndependent() ? AddressOf(&__ehdr_start) : 0;
  const Location<4096> location(pc);
  Expect(location.found() && location.offset() == pc - bias &&
             location.build_id_size() > 0 &&
             std::filesystem::equivalent(location.path(), "/proc/self/exe"),
         "location", location.path());
}

int CheckAll() {
  CompareInAndOutOfAHandler();
  std::thread(CompareInAndOutOfAHandler).join();
  CheckEveryInstruction();
  CheckLocation();
  return failures == 0 ? 0 : 1;
}

int Run(const std::string& linkage) {
  Expect(Linkage() == linkage, "linkage", Linkage());
  const std::string prepared = WaitFor(StartChild([] {
    const int error = unspool_prepare();
    Expect(error == 0, "unspool_prepare", error);
    return CheckAll();
  }));
  Expect(prepared == ExitedWith(0), "with tables", prepared);
  return CheckAll();
}

}  // namespace
}  // namespace unspool::test

int main(int argc, char** argv) {
  return unspool::test::Run(argc == 2 ? argv[1] : "");
}
