// Far more libraries and threads than usual.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <barrier>
#include <deque>
#include <thread>

#include "tests/faults/scene.h"
#include "tests/support/isolation.h"
#include "tests/support/signals.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

constexpr int kMany = 1000;

// Goes down through all of `relays`, and compares at the bottom.
void Descend(std::span<Relay* const> relays) {
  if (!relays.empty())
    return CallThrough(relays[0], [&] { Descend(relays.subspan(1)); });
  for (int walk = 0; walk < 2; ++walk) {
    Comparison seen;
    seen.Capture();
    EXPECT_TRUE(seen.Agrees()) << seen;
  }
}

TEST_BOTH_WAYS(Scale, AThousandLibraries) {
  std::array twins = {ElfBytes(FixturePath("twin_256_sha1.so")),
                      ElfBytes(FixturePath("twin_512_sha1.so"))};
  std::deque<Library> libraries;
  std::vector<Relay*> relays;
  // The second round has other rules in the same places.
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < kMany; ++i) {
      libraries.emplace_back(
          twins[(i + round) % 2].WriteTemporary(std::to_string(i) + ".so"));
      relays.push_back(libraries.back().Get<Relay>("Plain"));
    }
    PrepareIfAsked();
    for (int first = 0; first < kMany && !testing::Test::HasFailure();
         first += 25)
      Descend(std::span(relays).subspan(first, 25));
    relays.clear();
    while (!libraries.empty()) libraries.pop_back();
  }
}

TEST_BOTH_WAYS(Scale, AThousandThreads) {
  const Scene scene;
  PrepareIfAsked();
  std::atomic<int> right = 0;
  const ScopedHandler handler(SIGUSR2, [&](ucontext_t& context) {
    right += Scene::IsRight(TraceOfContext(&context));
  });
  std::barrier all_there(kMany + 1);
  std::vector<std::thread> threads(kMany);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      scene.Enter([&] {
        all_there.arrive_and_wait();
        right += Scene::IsRight(TraceFromHere());
        raise(SIGUSR2);
        all_there.arrive_and_wait();
      });
    });
  }
  all_there.arrive_and_wait();
  EXPECT_EQ(unspool_prepare(), 0);
  all_there.arrive_and_wait();
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(right, 2 * kMany);
}

}  // namespace
}  // namespace unspool::test
