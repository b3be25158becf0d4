#include "fuzz/harness.h"

#include <sys/mman.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

namespace unspool::fuzz {
namespace {

uint64_t steps = 0;

}  // namespace

void Fail(const char* file, int line, const char* what) {
  std::fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
  std::abort();
}

StepLimit::StepLimit(uint64_t limit, const char* file, int line)
    : start_(steps), limit_(limit), file_(file), line_(line) {}

StepLimit::~StepLimit() {
  if (steps - start_ <= limit_) return;
  std::fprintf(stderr, "%" PRIu64 " steps, where the limit is %" PRIu64 "\n",
               steps - start_, limit_);
  Fail(file_, line_, "too many steps");
}

std::span<uint8_t> MapFixed(AddressRange range) {
  auto* const start = reinterpret_cast<uint8_t*>(range.start);
  FUZZ_CHECK(mmap(start, range.size(), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                  0) == start);
  return {start, range.size()};
}

}  // namespace unspool::fuzz

// The linker sends libFuzzer's hooks for comparisons through these. A tail call
// keeps the return address, by which libFuzzer tells comparisons apart.
#define COUNT_AS_STEP(hook, type)                                         \
  extern "C" void __real___sanitizer_cov_trace_##hook(type, type);        \
  extern "C" void __wrap___sanitizer_cov_trace_##hook(type a, type b) {   \
    ++unspool::fuzz::steps;                                               \
    [[clang::musttail]] return __real___sanitizer_cov_trace_##hook(a, b); \
  }

COUNT_AS_STEP(cmp1, uint8_t)
COUNT_AS_STEP(cmp4, uint32_t)
COUNT_AS_STEP(cmp8, uint64_t)
COUNT_AS_STEP(const_cmp1, uint8_t)
COUNT_AS_STEP(const_cmp4, uint32_t)

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const uint64_t before = unspool::fuzz::steps;
  unspool::fuzz::Fuzz({data, size});
  // Or no StepLimit could fail.
  FUZZ_CHECK(size < 64 || unspool::fuzz::steps != before);
  return 0;
}
