// A sampling profiler in miniature. A timer signal interrupts SQLite and libc,
// which Debian builds without frame pointers, and the handler captures a stack.
#include <dlfcn.h>
#include <sqlite3.h>
#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <unspool/unspool.hpp>

namespace {

constexpr char kWorkload[] = R"sql(
  CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, cents INTEGER);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200000)
    INSERT INTO orders
    SELECT i, printf('customer %d', i * 7919 % 50021), i * 31 % 9973 FROM n;
  CREATE INDEX by_customer ON orders(customer);
  SELECT customer, sum(cents) FROM orders GROUP BY 1 ORDER BY 2 DESC;
  SELECT count(*) FROM orders a JOIN orders b USING (customer)
    WHERE a.cents < b.cents;
)sql";

using Clock = std::chrono::steady_clock;
using Trace = unspool::Trace<64>;

struct Sample {
  Trace trace;
  std::chrono::nanoseconds cost;
};

// A signal handler may not allocate, so the room is set aside here.
Sample samples[4096];
std::atomic<size_t> sample_count;

void TakeSample(int, siginfo_t*, void* ucontext) {
  if (sample_count == std::size(samples)) return;
  Sample& sample = samples[sample_count++];
  const Clock::time_point start = Clock::now();
  sample.trace.CaptureContext(ucontext);
  sample.cost = Clock::now() - start;
}

[[noreturn]] void Fail(const char* what, const char* why) {
  std::fprintf(stderr, "%s: %s\n", what, why);
  std::exit(EXIT_FAILURE);
}

// An interval of 0 stops the sampling.
void SampleEvery(suseconds_t microseconds) {
  struct sigaction action = {};
  action.sa_sigaction = TakeSample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  const itimerval timer = {{0, microseconds}, {0, microseconds}};
  if (sigaction(SIGALRM, &action, nullptr) != 0 ||
      setitimer(ITIMER_REAL, &timer, nullptr) != 0) {
    Fail("timer", std::strerror(errno));
  }
}

void RunWorkload() {
  sqlite3* db = nullptr;
  if (sqlite3_open(":memory:", &db) != SQLITE_OK ||
      sqlite3_exec(db, kWorkload, nullptr, nullptr, nullptr) != SQLITE_OK) {
    Fail("SQLite", sqlite3_errmsg(db));
  }
  sqlite3_close(db);
}

// dladdr names exported functions only; module and offset identify the rest.
void Print(const Trace& trace) {
  for (const unspool::Frame& frame : trace) {
    const uintptr_t address = unspool::LookupAddress(frame);
    const unspool::Location location(address);
    std::string_view module = location.found() ? location.path() : "?";
    module.remove_prefix(module.rfind('/') + 1);
    Dl_info symbol = {};
    dladdr(reinterpret_cast<void*>(address), &symbol);
    std::printf("  %-32s %.*s+0x%" PRIxPTR "\n",
                symbol.dli_sname != nullptr ? symbol.dli_sname : "-",
                static_cast<int>(module.size()), module.data(),
                location.found() ? location.offset() : address);
  }
  std::printf("  (%s)\n\n", unspool_end_name(trace.result().end));
}

void Report(std::span<Sample> taken) {
  if (taken.empty()) Fail("timer", "no signal arrived");
  for (const size_t percent : {10, 45, 80}) {
    const size_t index = taken.size() * percent / 100;
    std::printf("Sample %zu:\n", index + 1);
    Print(taken[index].trace);
  }

  size_t complete = 0;
  size_t frames = 0;
  for (const Sample& sample : taken) {
    complete += sample.trace.complete();
    frames += sample.trace.size();
  }
  std::printf(
      "%zu of %zu stacks are complete (%.1f%%), %.1f frames deep on "
      "average.\n",
      complete, taken.size(), 100.0 * complete / taken.size(),
      1.0 * frames / taken.size());

  std::ranges::sort(taken, {}, &Sample::cost);
  std::printf("The median capture took %" PRId64
              " ns, in a signal handler "
              "with cold caches.\n",
              taken[taken.size() / 2].cost.count());
}

}  // namespace

int main() {
  // Optional: captures are as right without it, only slower.
  if (const int error = unspool_prepare(); error != 0) {
    std::fprintf(stderr, "unspool_prepare: %s\n", std::strerror(error));
  }
  SampleEvery(1000);
  RunWorkload();
  SampleEvery(0);
  Report({samples, sample_count});
}
