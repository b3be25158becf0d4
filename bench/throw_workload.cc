// Throws through DEPTH frames for SECONDS, and prints the nanoseconds of one
// throw and catch. Each way of getting the throw site is a build of its own.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#if defined(WITH_CPPTRACE)
#include <cpptrace/from_current.hpp>
#define TRY CPPTRACE_TRY
#define CATCH CPPTRACE_CATCH
#define HAS_SITE(depth) \
  (cpptrace::raw_trace_from_current_exception().frames.size() > (depth))
#else
#define TRY try
#define CATCH catch
#if defined(WITH_UNSPOOL)
#include <unspool/stack_trace.hpp>
#define HAS_SITE(depth)                                                 \
  (unspool_stack_frames(unspool::StackTrace::ThrowSite().id(), nullptr, \
                        nullptr, 0) > static_cast<int>(depth))
#else
#define HAS_SITE(depth) true
#endif
#endif

[[gnu::noinline]] static void Descend(unsigned long depth) {
  if (depth == 1) throw std::runtime_error("no such table");
  if (depth != 0) Descend(depth - 1);
  asm volatile("");
}

int main(int /*count*/, char** arguments) {
  using Clock = std::chrono::steady_clock;
  const unsigned long depth = std::strtoul(arguments[1], nullptr, 10);
  const std::chrono::duration<double> limit(std::strtod(arguments[2], nullptr));
  const Clock::time_point start = Clock::now();
  long throws = 0;
  bool has_sites = true;
  for (; throws % 256 != 0 || Clock::now() - start < limit; ++throws) {
    TRY { Descend(depth); }
    CATCH(const std::exception&) {
      if (throws % 4096 == 0) has_sites &= HAS_SITE(depth);
    }
  }
  std::printf(
      "%f\n",
      std::chrono::duration<double, std::nano>(Clock::now() - start).count() /
          static_cast<double>(throws));
  return has_sites ? 0 : 1;
}
