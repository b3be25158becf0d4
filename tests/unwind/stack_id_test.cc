// Stack IDs, with libgcc as the oracle.
#include <gtest/gtest.h>
#include <unspool/unspool.h>

#include <array>
#include <atomic>
#include <barrier>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using Pcs = std::vector<void*>;

Pcs FramesOf(unspool_stack_id id) {
  Pcs pcs(unspool_stack_frames(id, nullptr, nullptr, 0));
  unspool_stack_frames(id, pcs.data(), nullptr, static_cast<int>(pcs.size()));
  return pcs;
}

// Each of the low `depth` bits of `path` chooses one of two calls. Further ones
// repeat them.
[[gnu::noinline]] void Descend(uint64_t path, int depth,
                               const std::function<void()>& body) {
  if (depth == 0) {
    body();
  } else if ((path >> depth % 64 & 1) != 0) {
    Descend(path, depth - 1, body);
    asm volatile("nop");
  } else {
    Descend(path, depth - 1, body);
  }
  asm volatile("");
}

// Checks that IDs and stacks match one to one.
class Census {
 public:
  [[gnu::noinline]] void Take() {
    const unspool_stack_id id = unspool_current_stack();
    std::vector<unspool_frame> truth(1023);
    truth.resize(
        LibgccCapture(truth.data(), static_cast<int>(truth.size()), 1, 0)
            .count);
    const Pcs pcs = FramesOf(id);
    ASSERT_EQ(pcs.size(), truth.size() + 1);
    for (size_t i = 0; i < truth.size(); ++i)
      ASSERT_EQ(AddressOf(pcs[i + 1]), truth[i].pc);
    const std::scoped_lock lock(mutex_);
    ASSERT_EQ(ids_.emplace(pcs, id).first->second, id);
  }

  size_t size() const { return ids_.size(); }

 private:
  std::mutex mutex_;
  std::map<Pcs, unspool_stack_id> ids_;
};

TEST_BOTH_WAYS(StackId, IsTheSameForEqualStacksOnAnyThread) {
  Census census;
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      std::mt19937 random(i);
      for (int round = 0; round < 5000; ++round)
        Descend(random(), 7, [&] { census.Take(); });
    });
  }
  threads.clear();
  EXPECT_EQ(census.size(), 128U);
}

// All are alive at once, and far outnumber the stores.
TEST_ISOLATED(StackId, IsTheSameOnAThousandThreads) {
  Census census;
  std::vector<std::jthread> threads(1000);
  std::barrier round_end(std::ssize(threads));
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      for (int round = 0; round < 16; ++round) {
        round_end.arrive_and_wait();
        Descend(i + round, 5, [&] { census.Take(); });
      }
    });
  }
  threads.clear();
  EXPECT_EQ(census.size(), 32U);
}

#ifdef __x86_64__
template <int kCopy>
[[gnu::naked]] unspool_stack_id FromRoot(unspool_stack_id (*)()) {
  asm(".cfi_undefined rip; push %0; call *%%rdi; pop %%rcx; ret"
      :
      : "n"(kCopy));
}

TEST_ISOLATED(StackId, TellsApartStacksThatDifferOnlyInTheirRoots) {
  const auto leaf = +[] {
    const volatile unspool_stack_id id = unspool_current_stack();
    return id;
  };
  for (int round = 0; round < 20000; ++round)
    ASSERT_NE(FromRoot<0>(leaf), FromRoot<1>(leaf));
}
#endif

TEST_ISOLATED(StackId, CoversDeepStacksAndSignalFrames) {
  Census census;
  std::vector<int> depths = {300, 2000};
  for (int depth = 0; depth < 130; ++depth) depths.push_back(depth);
  for (int round = 0; round < 3; ++round) {
    for (const int depth : depths)
      Descend(0x5eed, depth, [&] { census.Take(); });
    RunInHandler([&](ucontext_t& /*context*/) { census.Take(); });
  }
  EXPECT_GE(census.size(), depths.size() + 1);
}

TEST_ISOLATED(StackId, TellsALibraryFromTheOneThatTookItsPlace) {
  std::vector<unspool_stack_id> ids;
  // The same code with another build ID, and then the first again.
  ElfBytes first(FixturePath("twin_256_sha1.so"));
  ElfBytes second(FixturePath("twin_256_sha1.so"));
  second.Section(".note.gnu.build-id")[16] ^= 1;
  ids.reserve(12);
  // From here on, stacks are remembered.
  ASSERT_EQ(unspool_prepare(), 0);
  for (ElfBytes* file : {&first, &second, &first}) {
    const Library library(file->WriteTemporary("twin.so"));
    for (std::atomic<int> i = 0; i < 4; ++i)
      CallThrough(library.Get<Relay>("Plain"),
                  [&] { ids.push_back(unspool_current_stack()); });
  }
  ASSERT_EQ(FramesOf(ids[0]), FramesOf(ids[4])) << "the twins lie apart";
  EXPECT_NE(ids[0], ids[4]);
  for (size_t i = 0; i < ids.size(); ++i)
    EXPECT_EQ(ids[i], ids[i / 4 == 1 ? 4 : 0]) << i;

  std::array<std::array<uint64_t, kMaxFrames>, 2> modules = {};
  unspool_stack_frames(ids[0], nullptr, modules[0].data(), kMaxFrames);
  unspool_stack_frames(ids[4], nullptr, modules[1].data(), kMaxFrames);
  EXPECT_NE(modules[0], modules[1]);
  unspool_module program = {};
  program.size = sizeof program;
  const unspool_frame innermost = {AddressOf(FramesOf(ids[0])[0]), 0, 0, 1};
  ASSERT_EQ(unspool_identify(&innermost, &program), 0);
  EXPECT_EQ(modules[0][0], program.id);
}

TEST_ISOLATED(StackId, TellsALibraryFromItsCopy) {
  ASSERT_EQ(unspool_prepare(), 0);
  const ElfBytes file(FixturePath("twin_256_sha1.so"));
  std::vector<unspool_stack_id> ids;
  ids.reserve(8);
  for (const char* name : {"one.so", "two.so"}) {
    const Library library(file.WriteTemporary(name));
    for (std::atomic<int> i = 0; i < 4; ++i)
      CallThrough(library.Get<Relay>("Plain"),
                  [&] { ids.push_back(unspool_current_stack()); });
  }
  ASSERT_EQ(FramesOf(ids[3]), FramesOf(ids[4])) << "the copies lie apart";
  EXPECT_NE(ids[3], ids[4]);
}

TEST_ISOLATED(StackId, OldOnesHoldWhenTheStoreIsFull) {
  unspool_stack_id id = 0;
  const std::function<void()> take = [&] { id = unspool_current_stack(); };
  std::vector<unspool_stack_id> first;
  Pcs frames;
  // The outermost calls differ, so each stack takes some 60 of 2,097,151 nodes.
  std::mt19937_64 random(1);  // NOLINT(cert-*,bugprone-random-generator-seed)
  int count = 0;
  for (bool is_full = false; first.size() < 2 && count < 100'000; ++count) {
    const bool repeats = count == 0 || is_full;
    Descend(repeats ? 0 : random(), 63, take);
    if (repeats) first.push_back(id);
    if (count == 0) frames = FramesOf(id);
    is_full = id == 0;
  }
  EXPECT_GT(count, 30'000);
  ASSERT_EQ(first.size(), 2U);
  EXPECT_EQ(first[1], first[0]);
  EXPECT_EQ(FramesOf(first[0]), frames);
}

TEST_ISOLATED(StackId, ThatWasNeverGivenHasNoFrames) {
  for (int round = 0; round < 2; ++round) {
    for (const unspool_stack_id id : {0U, 100'000U, UINT32_MAX})
      EXPECT_EQ(FramesOf(id), Pcs());
    EXPECT_NE(unspool_current_stack(), 0U);
  }
}

}  // namespace
}  // namespace unspool::test
