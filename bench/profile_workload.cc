// What profile_bench has profiled: profile_workload sqlite|gaps
// [EMPTY-HANDLER-HZ]
//
// "sqlite" prints how many seconds a query takes. "gaps" reads the clock for
// half a second, 32 frames deep, and prints how much of that was taken from it.
// That shows a cost far smaller than the noise of the first.
#include <sqlite3.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/os/clock.h"
#include "base/os/own_action.h"
#include "profile/inside/trigger.h"

namespace unspool::bench {
namespace {

constexpr char kQuery[] = R"(
  CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300000)
    SELECT i, i * 7919 % 10007 AS k, hex(i * i) AS s FROM n;
  CREATE INDEX by_s ON t(s);
  SELECT k, max(s), count(*) FROM t GROUP BY k ORDER BY 2;)";

double TimeQuery() {
  const int64_t start = FastNanoseconds();
  sqlite3* database = nullptr;
  if (sqlite3_open(":memory:", &database) != SQLITE_OK ||
      sqlite3_exec(database, kQuery, nullptr, nullptr, nullptr) != SQLITE_OK)
    std::abort();
  sqlite3_close(database);
  return static_cast<double>(FastNanoseconds() - start) / kSecond;
}

double ShareTaken() {
  // Shorter is no interrupt, and longer is another process's turn.
  constexpr int64_t kShortestGap = 500;
  constexpr int64_t kLongestGap = 200000;
  constexpr int64_t kDuration = kSecond / 2;
  const int64_t start = FastNanoseconds();
  int64_t taken = 0;
  for (int64_t last = start, now = 0; last - start < kDuration; last = now) {
    now = FastNanoseconds();
    if (now - last > kShortestGap && now - last < kLongestGap)
      taken += now - last;
  }
  return static_cast<double>(taken) / kDuration;
}

template <int kDepth>
[[gnu::noinline]] double AtDepth() {
  double result = 0;
  if constexpr (kDepth == 0) {
    result = ShareTaken();
  } else {
    result = AtDepth<kDepth - 1>();
  }
  asm volatile("" : "+m"(result));
  return result;
}

// The same event and signal as unspool's, and nothing done with them.
void StartEmptyHandler(int hertz) {
  static profile::Trigger trigger;
  static const profile::Config config = {
      .perf_type = PERF_TYPE_SOFTWARE, .perf_config = PERF_COUNT_SW_TASK_CLOCK};
  static const uint64_t period = kSecond / hertz;
  SetAction(profile::kSampleSignal, OwnAction([](int, siginfo_t*, void*) {
              if (trigger.BeginSample()) trigger.EndSample(period);
            }));
  if (trigger.Start(config, profile::kPerfEvent, ThreadId(), period, period) !=
      0)
    std::abort();
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  if (argc > 2) unspool::bench::StartEmptyHandler(std::atoi(argv[2]));
  const bool wants_gaps = argc > 1 && std::string_view(argv[1]) == "gaps";
  std::printf("%.9f\n", wants_gaps ? unspool::bench::AtDepth<26>()
                                   : unspool::bench::TimeQuery());
}
