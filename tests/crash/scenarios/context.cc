// What a program adds to its reports.
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <boost/context/fiber.hpp>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <string>
#include <thread>
#include <unspool/boost_fiber.hpp>
#include <unspool/unspool.hpp>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

void Require(bool condition) {
  if (!condition) _exit(3);
}

SCENARIO(Annotated) {
  InstallHandler();
  Require(unspool_annotate("version", "old") == 0);
  Require(unspool_annotate("version",
                           "1.2 \"beta\"\n*** End of report ***\n\xff") == 0);
  Require(unspool_annotate("gone", "soon") == 0 &&
          unspool_annotate("gone", nullptr) == 0);
  Require(unspool_annotate("", "x") == EINVAL &&
          unspool_annotate(nullptr, "x") == EINVAL);
  Require(unspool_annotate(std::string(65, 'k').c_str(), "x") == EINVAL);
  // The next thread takes its table over.
  std::thread([] {
    for (int i = 0; i <= 16; ++i)
      Require(unspool_annotate_thread(std::to_string(i).c_str(), "x") ==
              (i < 16 ? 0 : ENOSPC));
  }).join();
  std::latch is_set(1);
  std::thread([&] {
    std::string query;
    while (query.size() < 5000) query += "é";
    Require(unspool_annotate_thread("query", query.c_str()) == 0);
    is_set.count_down();
    pause();
  }).detach();
  is_set.wait();
  Require(unspool_annotate_thread("request", "17") == 0);
  WriteToNull();
}

SCENARIO(AnnotatedBeforeFork) {
  InstallHandler();
  Require(unspool_annotate_thread("request", "17") == 0);
  if (fork() == 0) WriteToNull();
  wait(nullptr);
}

void Print(const char* text) {
  Require(write(STDOUT_FILENO, text, std::strlen(text)) >= 0);
}

void Misbehave() {
  const std::string_view deed = std::getenv("DEED");
  if (deed == "fault") WriteToNull();
  if (deed == "abort") std::abort();
  if (deed == "exit") std::exit(0);
  if (deed == "throw") throw 1;
  while (deed == "hang") pause();
}

SCENARIO(Logged) {
  InstallHandler();
  static char greeting[] = "logger\n";
  unspool_crash_hooks hooks = {
      sizeof hooks,
      [](const char* text, const char* json, void* user) {
        Print(static_cast<char*>(user));
        Print(text);
        Print(json);
        Misbehave();
      },
      nullptr, greeting};
  Require(unspool_crash_set_hooks(&hooks) == 0);
  hooks = {};
  Require(unspool_crash_set_hooks(&hooks) == EINVAL);
  try {
    Hidden(WriteToNull)();
  } catch (...) {
    _exit(4);
  }
}

ucontext_t parked_context;
ucontext_t resumer;

[[gnu::noinline]] void ParkContext() {
  swapcontext(&parked_context, &resumer);  // crash: ParkContext
  Print("never\n");
}

[[gnu::noinline]] boost::context::fiber ParkBoostFiber(
    boost::context::fiber&& caller) {
  caller = std::move(caller).resume();  // crash: ParkBoostFiber
  Print("never\n");
  return std::move(caller);
}

void ParkFibers() {
  static char stack[1 << 16];
  getcontext(&parked_context);
  parked_context.uc_stack = {stack, 0, sizeof stack};
  makecontext(&parked_context, ParkContext, 0);
  swapcontext(&resumer, &parked_context);
  auto* const fiber =
      new boost::context::fiber(boost::context::fiber(ParkBoostFiber).resume());
  const unspool_crash_hooks hooks = {
      sizeof hooks, nullptr,
      [](unspool_add_fiber add, void* report, void* user) {
        Trace<64> trace;
        trace.CaptureContext(&parked_context);
        add(report, 1, "context", trace.begin(), trace.result());
        trace.CaptureRegisters(
            RegistersOf(*static_cast<boost::context::fiber*>(user)));
        for (int id = 2; id < 10; ++id)
          add(report, id, nullptr, trace.begin(), trace.result());
        Misbehave();
      },
      fiber};
  Require(unspool_crash_set_hooks(&hooks) == 0);
  InstallHandler();
}

SCENARIO(FibersInACrash) {
  ParkFibers();
  WriteToNull();
}

SCENARIO(FibersInADump) {
  ParkFibers();
  Require(unspool_dump_threads(nullptr) == 0);
}

}  // namespace
}  // namespace unspool::test
