// Stacks as values.
#include <absl/container/flat_hash_set.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <thread>
#include <unordered_set>
#include <unspool/stack_trace.hpp>

#include "tests/jitreg/generated_code.h"
#include "tests/support/command.h"
#include "tests/support/library.h"
#include "tests/support/signals.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

auto StartsAt(int line) {
  return ContainsRegex(
      "^  #0 [^\n]*stack_trace_test.cc:" + std::to_string(line) + ":");
}

StackTrace taken;
void Take() { taken = StackTrace::Current(); }

TEST(StackTrace, IsASmallValue) {
  static_assert(sizeof(StackTrace) == 4 &&
                std::is_trivially_copyable_v<StackTrace>);
  std::vector<StackTrace> traces;
  const int line = __LINE__ + 1;
  while (traces.size() < 2) traces.push_back(StackTrace::Current());
  traces.push_back(StackTrace::Current());
  EXPECT_EQ(traces[0], traces[1]);
  EXPECT_NE(traces[0], traces[2]);
  EXPECT_EQ(std::unordered_set(traces.begin(), traces.end()).size(), 2);
  EXPECT_EQ(
      absl::flat_hash_set<StackTrace>(traces.begin(), traces.end()).size(), 2);
  EXPECT_THAT(
      (std::ostringstream() << traces[0]).str(),
      AllOf(StartsAt(line), HasSubstr(" main "), Not(HasSubstr("incomplete"))));
  EXPECT_EQ(StackTrace().ToString(), "");
}

TEST(StackTrace, KeepsWhatWasInterruptedAndWhyItEnded) {
  unspool_frame live[64];
  unspool_result result = {};
  RunInHandler([&](ucontext_t& /*context*/) {
    taken = StackTrace::Current();
    result = unspool_capture(live, 64, 0, 0);
  });
  unspool_frame stored[64];
  const unspool_result restored = unspool_stack_trace(taken.id(), stored, 64);
  ASSERT_EQ(restored.count, result.count);
  EXPECT_EQ(restored.end, UNSPOOL_END_ROOT);
  for (int i = 1; i < result.count; ++i) {
    EXPECT_EQ(stored[i].pc, live[i].pc);
    EXPECT_EQ(stored[i].is_return_address, live[i].is_return_address);
  }
  EXPECT_EQ(unspool_stack_trace(taken.id(), stored, 2).end,
            UNSPOOL_END_BUFFER_FULL);

  const std::function<void(int)> descend = [&](int depth) {
    depth == 0 ? Take() : descend(depth - 1);
  };
  descend(1100);
  EXPECT_THAT(taken.ToString(),
              testing::EndsWith("incomplete: buffer full.\n"));
}

TEST(StackTrace, DoesNotNameThePluginThatCameLater) {
  const std::string folder = MakeFolder();
  Shell(folder,
        "for name in Early Later; do echo \"void $name(void (*f)(void)) { f(); "
        "}\" | gcc -xc - -shared -fPIC -o $name.so; done");
  using Relay = void(void (*)());
  Relay* early = nullptr;
  {
    const Library plugin(folder + "/Early.so");
    early = plugin.Get<Relay>("Early");
    early(Take);
    EXPECT_THAT(taken.ToString(), HasSubstr(" Early [Early.so+"));
  }
  const auto has_no_name =
      AllOf(HasSubstr("?? [unloaded]"), Not(HasSubstr(" Later ")),
            HasSubstr(" main "));
  EXPECT_THAT(taken.ToString(), has_no_name);
  const Library plugin(folder + "/Later.so");
  ASSERT_EQ(plugin.Get<Relay>("Later"), early) << "the plugins lie apart";
  EXPECT_THAT(taken.ToString(), has_no_name);
}

TEST(StackTrace, DoesNotNameTheGeneratedCodeThatCameLater) {
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), UNSPOOL_JIT_UNWIND_FRAME_POINTER, 16);
  const ChainLink chain[] = {link.link(), {[](const ChainLink*) { Take(); }}};
  std::vector<StackTrace> traces;
  for (const char* name : {"query_1", "query_2"}) {
    const unspool_jit_code code = link.Describe(name);
    unspool_jit_handle handle = {};
    ASSERT_EQ(unspool_jit_register(&code, &handle), UNSPOOL_JIT_OK);
    for (int round = 0; round < 3; ++round) chain[0].function(chain + 1);
    EXPECT_THAT(taken.ToString(), HasSubstr(name));
    for (const StackTrace earlier : traces)
      EXPECT_THAT(earlier.ToString(),
                  AllOf(HasSubstr("?? [unloaded]"), Not(HasSubstr("query_"))));
    traces.push_back(taken);
    ASSERT_EQ(unspool_jit_unregister(handle), UNSPOOL_JIT_OK);
  }
}

TEST(StackTrace, OfAThrowOutlivesItsThreadAndItsRethrows) {
  std::exception_ptr error;
  const int line = __LINE__ + 3;
  std::thread([&] {
    try {
      throw 7;
    } catch (int) {
      error = std::current_exception();
    }
  }).join();
  EXPECT_THAT(StackTrace::ThrowSite(error).ToString(), StartsAt(line));
  try {
    std::rethrow_exception(error);
  } catch (int) {
    EXPECT_EQ(StackTrace::ThrowSite(), StackTrace::ThrowSite(error));
  }
  EXPECT_TRUE(StackTrace::ThrowSite().empty());
  EXPECT_TRUE(StackTrace::ThrowSite(std::make_exception_ptr(7)).empty());
}

}  // namespace
}  // namespace unspool::test
