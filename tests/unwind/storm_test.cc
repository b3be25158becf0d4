// Samples threads that are in the places where unwinders deadlock or fault.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <list>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/support/check.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using namespace std::chrono_literals;

constexpr int kSampleSignal = SIGPROF;
constexpr int kMinimumSamples = 200;

// What the samples of one activity showed.
struct Findings {
  std::atomic<int> samples = 0;
  std::atomic<int> complete = 0;
  // Neither complete nor excused. The first is kept.
  std::atomic<int> bad = 0;
  FullTrace first_bad;
};

struct Worker {
  const char* name;
  void (*activity)();
  std::atomic<int> rounds = 0;
  Findings findings = {};
  // The frames that every trace of the thread must end with.
  FullTrace root = {};
};

constinit thread_local Worker* this_worker = nullptr;

// Threads that start and end have no worker, and no frames known in advance.
Findings* passing_findings = nullptr;

// _init, _fini and the first instructions of a thread have no CFI.
bool IsExcused(const FullTrace& trace) {
  return trace.result.end == UNSPOOL_END_NO_RULE &&
         !HasCfi(trace.frames().back());
}

// One shot at a time. A capture in code with no CFI can outlast the period, and
// a repeating timer would then never let the thread leave that instruction.
constinit thread_local const timer_t* this_timer = nullptr;

void ScheduleNextSample() {
  constexpr itimerspec kDelay = {{0, 0}, {0, 400'000}};
  if (this_timer != nullptr) timer_settime(*this_timer, 0, &kDelay, nullptr);
}

void TakeSample(ucontext_t& context) {
  const Worker* worker = this_worker;
  Findings& findings =
      worker != nullptr ? this_worker->findings : *passing_findings;
  const FullTrace trace = TraceOfContext(&context);
  PcTrace bare;
  bare.count = unspool_backtrace_context(&context, bare.pcs.data(), kMaxFrames);
  FullTrace from_here;
  from_here.result = unspool_capture(from_here.buffer.data(), kMaxFrames, 0, 0);

  const bool right =
      trace.complete() && trace.buffer[0].pc == RegistersOf(context).pc &&
      bare.HasPcsOf(trace.frames()) &&
      EndsWith(from_here.frames(), trace.frames()) &&
      (worker == nullptr || EndsWith(trace.frames(), worker->root.frames()));
  ++findings.samples;
  if (right) {
    ++findings.complete;
  } else if (!IsExcused(trace) && findings.bad++ == 0) {
    findings.first_bad = trace;
  }
  ScheduleNextSample();
}

// Signals the calling thread while it lives. A timer on the wall clock is not
// held to the kernel's tick, as one on CPU time is.
class SampleTimer {
 public:
  SampleTimer() {
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSampleSignal;
    event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
    CheckCall(timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0,
              "timer_create");
    this_timer = &timer_;
    ScheduleNextSample();
  }
  SampleTimer(const SampleTimer&) = delete;
  SampleTimer& operator=(const SampleTimer&) = delete;
  ~SampleTimer() {
    this_timer = nullptr;
    timer_delete(timer_);
  }

 private:
  timer_t timer_ = {};
};

[[gnu::noinline]] void Work(Worker& worker, const std::atomic<bool>& stop) {
  worker.root.result =
      LibgccCapture(worker.root.buffer.data(), kMaxFrames, 1, 0);
  this_worker = &worker;
  const SampleTimer timer;
  for (; !stop; ++worker.rounds) worker.activity();
}

bool TraceIsRight() {
  Comparison seen;
  seen.Capture();
  EXPECT_TRUE(seen.Agrees()) << seen;
  return seen.Agrees();
}

std::atomic<uintptr_t> latest_twin = 0;

// The twins keep replacing each other at the same addresses.
void LoadAndUnload() {
  for (const char* file : {"twin_256_sha1.so", "twin_512_sha1.so",
                           "twin_256_none.so", "twin_512_none.so"}) {
    const Library library(FixturePath(file));
    latest_twin = AddressOf(library.Get<Relay>("Plain"));
    CallThrough(library.Get<Relay>("Plain"), TraceIsRight);
  }
  const Library with_dependencies("libsqlite3.so.0");
}

// Nothing keeps the library loaded while this walk reads its headers and CFI.
void WalkIntoAClosingLibrary() {
  std::array<uintptr_t, 128> stack = {};
  unspool_registers registers = {};
  registers.pc = latest_twin;
  registers.sp = AddressOf(stack.data());
  std::fill(stack.begin(), stack.end() - 1, registers.pc + 1);
  EXPECT_FALSE(TraceOfRegisters(registers).complete());
}

void Allocate() {
  std::array<void* volatile, 64> blocks = {};
  for (size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = std::malloc(size_t{16} << (i % 15));
  }
  for (void* block : blocks) std::free(block);
}

// libgcc's CFI lies while it installs the registers of the function that
// catches. That is the one that throws here, so every trace must still reach
// the root.
void Throw() {
  EXPECT_THROW(throw std::range_error("storm"), std::range_error);
}

void Fork() {
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    ArmWatchdog(20);
    // Before glibc 2.35 the oracle takes a lock, which fork may have left
    // locked.
    const auto is_right = [] {
      FullTrace trace;
      trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 0, 0);
      return trace.complete() && (!__GLIBC_PREREQ(2, 35) || TraceIsRight());
    };
    _exit(is_right() && unspool_prepare() == 0 && is_right() ? 0 : 1);
  }
  EXPECT_EQ(WaitFor(child), ExitedWith(0));
}

// The first signal is pending before the thread runs; later ones meet its exit.
void StartAndEndThread() {
  pthread_t thread = {};
  const auto body = [](void* /*argument*/) -> void* {
    Allocate();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, nullptr, body, nullptr), 0);
  for (int i = 0; i < 4; ++i) {
    pthread_kill(thread, kSampleSignal);
    std::this_thread::sleep_for(20us);
  }
  pthread_join(thread, nullptr);
}

void Prepare() { EXPECT_EQ(unspool_prepare(), 0); }

void Report(const std::string& name, const Findings& findings) {
  std::cout << name << ": " << findings.samples << " samples, "
            << findings.complete << " complete\n";
  EXPECT_EQ(findings.bad, 0) << name << findings.first_bad;
  // Page faults hold a loading thread in _init for a third of its time or more.
  EXPECT_GT(findings.complete, findings.samples / 10) << name;
}

void RunStorm(std::span<Worker> workers) {
  ArmWatchdog(60);
  Findings passing;
  passing_findings = &passing;
  const ScopedHandler handler(kSampleSignal, TakeSample);
  std::atomic<bool> stop = false;
  std::list<std::thread> threads;
  for (Worker& worker : workers) {
    threads.emplace_back([&] { Work(worker, stop); });
  }
  std::this_thread::sleep_for(1500ms);
  // A busy machine gets more time, rather than a weaker test.
  const auto lags = [](const Worker& worker) {
    return worker.rounds < 10 || worker.findings.samples < kMinimumSamples;
  };
  while (std::any_of(workers.begin(), workers.end(), lags) ||
         passing.samples < kMinimumSamples) {
    std::this_thread::sleep_for(100ms);
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
  for (const Worker& worker : workers) {
    Report(worker.name + (" x" + std::to_string(worker.rounds)),
           worker.findings);
  }
  Report("passing threads", passing);
}

TEST_ISOLATED(Storm, WithoutTables) {
  std::array<Worker, 6> workers = {{{"dlopen", LoadAndUnload},
                                    {"dlopen", LoadAndUnload},
                                    {"junk", WalkIntoAClosingLibrary},
                                    {"malloc", Allocate},
                                    {"throw", Throw},
                                    {"threads", StartAndEndThread}}};
  RunStorm(workers);
}

TEST_ISOLATED(Storm, WhileTablesAreReplaced) {
  std::array<Worker, 8> workers = {{{"dlopen", LoadAndUnload},
                                    {"junk", WalkIntoAClosingLibrary},
                                    {"malloc", Allocate},
                                    {"throw", Throw},
                                    {"threads", StartAndEndThread},
                                    {"fork", Fork},
                                    {"prepare", Prepare},
                                    {"prepare", Prepare}}};
  RunStorm(workers);
}

}  // namespace
}  // namespace unspool::test
