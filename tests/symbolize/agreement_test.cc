// Every call site of real binaries, against llvm-symbolizer.
#include <gtest/gtest.h>
#include <malloc.h>

#include "symbolize/symbolizer.h"
#include "tests/support/command.h"
#include "tests/symbolize/oracle.h"

namespace unspool::test {
namespace {

void ExpectAgreement(const std::string& path, const std::string& symbols_path) {
  const std::vector<uint64_t> sites = CallSites(path);
  const symbolize::Answer answer =
      symbolize::Symbolizer({}).Find({path}, sites);
  EXPECT_TRUE(answer.problem.ok()) << answer.problem.message();
  const Agreement agreement =
      CompareWithLlvm(symbols_path, sites, answer.places);
  std::cout << path << ": " << agreement.agreed << " of " << agreement.total
            << " agree; " << agreement.with_inlining << " are inlined\n"
            << agreement.first_differences;
  EXPECT_GE(agreement.share(), 0.999);
  EXPECT_GT(agreement.with_line, agreement.total / 2);
  EXPECT_GT(agreement.with_inlining, 100);
}

TEST(Agreement, Libc) { ExpectAgreement(LibcPath(), DebugFileOf(LibcPath())); }

TEST(Agreement, OwnCore) {
  ExpectAgreement("cli/tree/lib/libunspool.so.0",
                  "cli/tree/lib/libunspool.so.0");
}

TEST(Agreement, OwnCommand) { ExpectAgreement(UnspoolPath(), UnspoolPath()); }

size_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(Memory, StaysUnderTheLimitAndChangesNoAnswer) {
  const std::vector<uint64_t> sites = CallSites(LibcPath());
  symbolize::Symbolizer roomy({});
  EXPECT_EQ(roomy.memory_used(), 0);
  roomy.Find({LibcPath()}, {sites.data(), 1});
  const size_t limit = roomy.memory_used() + (1 << 20);
  const symbolize::Answer expected = roomy.Find({LibcPath()}, sites);
  ASSERT_GT(roomy.memory_used(), limit + (2 << 20));

  const size_t before = HeapInUse();
  symbolize::Symbolizer tight({.memory_limit = limit});
  tight.Find({"cli/tree/lib/libunspool.so.0"}, sites);
  size_t most = 0;
  for (size_t i = 0; i < sites.size(); ++i) {
    ASSERT_EQ(tight.Find({LibcPath()}, {&sites[i], 1}).places[0],
              expected.places[i]);
    ASSERT_LE(tight.memory_used(), limit);
    if (i % 100 == 0) most = std::max(most, HeapInUse() - before);
  }
  std::cout << "counted with no limit: " << roomy.memory_used()
            << "; limit: " << limit << "; heap: " << most << '\n';
  EXPECT_LE(most, limit);
}

}  // namespace
}  // namespace unspool::test
