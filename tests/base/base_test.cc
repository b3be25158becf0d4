// The lock-free containers, the checked reads and the list of mappings.
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/memory/checked_memory.h"
#include "base/memory/pipe_reader.h"
#include "base/os/maps_reader.h"
#include "base/os/sandbox.h"
#include "base/sync/address_cache.h"
#include "base/sync/block.h"
#include "base/sync/range_index.h"
#include "tests/support/process.h"
#include "tests/support/seccomp.h"
#include "unwind/self/thread_stack.h"

namespace unspool::test {
namespace {

constexpr size_t kPage = 4096;

// Whether it reads up to a PROT_NONE page, and neither into it nor at null.
bool StopsAtGuardPage(MemoryReader reader) {
  auto* pages =
      static_cast<uint8_t*>(mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  pages[kPage - 1] = 42;
  mprotect(pages + kPage, kPage, PROT_NONE);
  const uint64_t guard = reinterpret_cast<uint64_t>(pages + kPage);
  uint64_t word = 0;
  const bool stops = !reader.Read(guard - 4, &word) &&
                     !reader.Read(guard, &word) && !reader.Read(0, &word) &&
                     !reader.Read(UINT64_MAX - 3, &word) &&
                     reader.Read(guard - 8, &word) && word >> 56 == 42;
  munmap(pages, 2 * kPage);
  return stops;
}

TEST(CheckedReads, StopAtAGuardPage) {
  EXPECT_TRUE(StopsAtGuardPage(CheckedReader()));
  const PipeReader pipe;
  EXPECT_TRUE(StopsAtGuardPage(MemoryReader::From(pipe)));
}

TEST(CheckedReads, WorkWhereProcessVmReadvKills) {
  const pid_t child = StartChild([] {
    FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    return StopsAtGuardPage(CheckedReader()) ? 0 : 1;
  });
  EXPECT_EQ(WaitFor(child), ExitedWith(0));
}

// It runs itself again, to inherit a filter as in a pod.
TEST(CheckedReads, SurviveVanishingPagesInAnInheritedSandbox) {
  if (getenv("INHERITS_FILTER") == nullptr) {
    const pid_t child = StartChild([] {
      FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
      const char* variables[] = {"INHERITS_FILTER=1", nullptr};
      return execle("/proc/self/exe", "base_test",
                    "--gtest_filter=*.SurviveVanishingPages*", nullptr,
                    variables);
    });
    EXPECT_EQ(WaitFor(child), ExitedWith(0));
    return;
  }
  ASSERT_TRUE(WasSandboxedAtStart());
  EXPECT_TRUE(StopsAtGuardPage(CheckedReader()));
  void* page =
      mmap(nullptr, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::atomic<bool> is_done = false;
  std::thread rival([&] {
    for (int i = 0; i < 20000; ++i)
      mprotect(page, kPage, i % 2 == 0 ? PROT_NONE : PROT_READ);
    is_done = true;
  });
  char copy[kPage];
  while (!is_done)
    CheckedReader().Read(reinterpret_cast<uint64_t>(page), &copy);
  rival.join();
}

TEST(CheckedReads, OpenNoFileInTheProgramsOwnSandbox) {
  if (WasSandboxedAtStart()) GTEST_SKIP() << "the test runs in a sandbox";
  const pid_t child = StartChild([] {
    FilterSystemCall(SYS_openat, SECCOMP_RET_KILL_PROCESS);
    return StopsAtGuardPage(CheckedReader()) ? 0 : 1;
  });
  EXPECT_EQ(WaitFor(child), ExitedWith(0));
}

TEST(Sandbox, FiltersAreCountedAndCanBeTrusted) {
  const pid_t child = StartChild([] {
    const int before = SeccompFilterCount();
    FilterSystemCall(SYS_getpgid, SECCOMP_RET_KILL_PROCESS);
    if (SeccompFilterCount() != before + 1) return 1;
    if (!IsSandboxed() || !HasOwnSandbox()) return 2;
    TrustSeccompFilters(true);
    if (IsSandboxed() || HasOwnSandbox()) return 3;
    TrustSeccompFilters(false);
    return IsSandboxed() ? 0 : 4;
  });
  EXPECT_EQ(WaitFor(child), ExitedWith(0));
}

void* CompareStackBounds(void* /*unused*/) {
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);

  const uint64_t start = reinterpret_cast<uint64_t>(lowest);
  const auto here = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  EXPECT_FALSE(ThreadStack::ProveDownTo(start - 8).Contains(start - 8));
  EXPECT_TRUE(ThreadStack::ProveDownTo(here).Contains(here));
  EXPECT_EQ(ThreadStack::ProveDownTo(start).start, start);
  EXPECT_LE(ThreadStack::Proven().end, start + size);
  return nullptr;
}

TEST(ThreadStack, IsWhatPthreadsSaysEvenWithReadableMemoryBelow) {
  constexpr size_t kSize = 1 << 20;
  std::vector<char> memory(2 * kSize);
  for (const bool own_memory : {false, true}) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (own_memory) pthread_attr_setstack(&attributes, &memory[kSize], kSize);
    pthread_t thread;
    ASSERT_EQ(pthread_create(&thread, &attributes, CompareStackBounds, nullptr),
              0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
  }
}

// In glibc's descriptor, the thread ID is followed by two pointers into it.
TEST(ThreadStack, DoesNotTakeAThreadIdForAnAddress) {
  std::vector<uint64_t> descriptor(512);
  const uint64_t self = reinterpret_cast<uint64_t>(descriptor.data());
  descriptor[90] = 20000;
  descriptor[91] = descriptor[92] = self + 92 * 8;
  EXPECT_TRUE(ThreadStack::DescribedBy(self).empty());
  EXPECT_TRUE(ThreadStack::DescribedBy(pthread_self()).empty());
}

TEST(Block, ALateReaderSeesThatItIsGoneAndDoesNotFault) {
  const std::vector<uint8_t> contents(1 << 20, 7);
  const WriterLock lock;
  Block* const block = Block::Create(lock, {contents});
  const BlockView view(block);
  EXPECT_EQ(view.Load<uint8_t>(contents.size() - 1), 7);
  EXPECT_EQ(view.Load<uint8_t>(contents.size()), 0);
  EXPECT_TRUE(view.intact());

  Block::Destroy(lock, block);
  EXPECT_EQ(view.Load<uint8_t>(contents.size() - 1), 0) << "pages not returned";
  EXPECT_FALSE(view.intact());

  ASSERT_EQ(Block::Create(lock, {contents}), block);
  EXPECT_FALSE(view.intact());
  Block::Destroy(lock, block);
}

// An index whose values hold their own range.
class SelfDescribingIndex {
 public:
  bool Add(AddressRange range) {
    const WriterLock lock;
    return !index_.LastOverlap(lock, range) &&
           index_.Insert(lock, {range, Block::Create(lock, {BytesOf(range)})});
  }

  bool RemoveAt(uint64_t address) {
    const WriterLock lock;
    const auto entry = index_.LastOverlap(lock, {address, address + 1});
    if (!entry) return false;
    EXPECT_TRUE(index_.Remove(lock, entry->range.start, entry->value));
    Block::Destroy(lock, entry->value);
    return true;
  }

  // Empty if there is none.
  AddressRange Find(uint64_t address) const {
    while (true) {
      RangeIndex::Found found;
      const RangeIndex::Answer answer = index_.Find(address, &found);
      if (answer == RangeIndex::Answer::kAbsent) return {};
      if (answer == RangeIndex::Answer::kBusy) continue;
      const auto stored = found.value.LoadStruct<AddressRange>(0);
      if (!found.value.intact()) continue;
      EXPECT_EQ(stored, found.range);
      return stored;
    }
  }

 private:
  RangeIndex index_;
};

TEST(RangeIndex, MatchesAModelAndFreesItsNodes) {
  constexpr uint64_t kSpace = 40'000;
  const size_t bytes_before = Block::BytesInUse(WriterLock());
  SelfDescribingIndex index;
  std::vector<AddressRange> model(kSpace + 300);
  std::mt19937 random(2);
  const auto remove = [&](uint64_t address) {
    const AddressRange range = model[address];
    ASSERT_EQ(index.RemoveAt(address), !range.empty());
    std::fill_n(&model[range.start], range.size(), AddressRange{});
  };

  for (int step = 0; step < 60'000; ++step) {
    const uint64_t address = random() % kSpace;
    // Phases of growth and of decline, so that leaves split and empty.
    if (random() % 10 < (step / 10'000 % 2 == 0 ? 9U : 1U)) {
      const auto range = AddressRange::Sized(
          address, 1 + random() % (step % 50 == 0 ? 300 : 8));
      const bool free = std::all_of(&model[range.start], &model[range.end],
                                    [](AddressRange at) { return at.empty(); });
      ASSERT_EQ(index.Add(range), free);
      if (free) std::fill_n(&model[range.start], range.size(), range);
    } else {
      for (uint64_t i = 0; i < 10; ++i) remove(address + i);
    }
    const uint64_t probe = random() % kSpace;
    ASSERT_EQ(index.Find(probe), model[probe]);
  }
  for (uint64_t address = 0; address < model.size(); ++address) remove(address);
  // Only the last few retired nodes remain.
  EXPECT_LT(Block::BytesInUse(WriterLock()), bytes_before + (128 << 10));
}

TEST(RangeIndex, ReadersAlwaysFindWhatStaysWhileItsNeighboursChange) {
  constexpr uint64_t kSlots = 2000;
  SelfDescribingIndex index;
  for (uint64_t i = 0; i < kSlots; i += 100)
    ASSERT_TRUE(index.Add({i * 8, i * 8 + 8}));

  std::atomic<bool> done = false;
  std::thread reader([&] {
    for (uint64_t i = 0; !done && !HasFailure(); i = (i + 1) % kSlots) {
      const AddressRange found = index.Find(i * 8 + 3);
      if (i % 100 == 0 || !found.empty()) {
        EXPECT_EQ(found, (AddressRange{i * 8, i * 8 + 8}));
      }
    }
  });
  for (int round = 0; round < 60; ++round) {
    for (uint64_t i = 0; i < kSlots; ++i) {
      if (i % 100 == 0) continue;
      EXPECT_TRUE(round % 2 == 0 ? index.Add({i * 8, i * 8 + 8})
                                 : index.RemoveAt(i * 8));
    }
  }
  done = true;
  reader.join();
}

TEST(AddressCache, NeverAnswersForAnotherAddress) {
  const auto cache = std::make_unique<AddressCache>();
  constexpr uint64_t kAddress = 0x7f0012345678;
  cache->Insert(cache->TakeTicket(), kAddress, 5);
  EXPECT_EQ(cache->Find(kAddress), 5);
  for (int bit = 0; bit < 64; ++bit) {
    EXPECT_EQ(cache->Find(kAddress ^ uint64_t{1} << bit), 0) << bit;
  }
}

TEST(AddressCache, ForgetsJustWhatItIsToldAndRefusesOlderTickets) {
  const auto cache = std::make_unique<AddressCache>();
  constexpr uint64_t kBase = 0x555500000000;
  for (const uint64_t size : {100, 100'000}) {
    const AddressCache::Ticket ticket = cache->TakeTicket();
    const uint64_t addresses[] = {kBase - 1, kBase, kBase + size - 1,
                                  kBase + size};
    for (const uint64_t address : addresses) cache->Insert(ticket, address, 1);
    cache->Forget({kBase, kBase + size});
    cache->Insert(ticket, kBase, 1);
    EXPECT_EQ(cache->Find(addresses[0]), 1);
    EXPECT_EQ(cache->Find(addresses[1]), 0);
    EXPECT_EQ(cache->Find(addresses[2]), 0);
    EXPECT_EQ(cache->Find(addresses[3]), 1);
  }
  cache->Insert(cache->TakeTicket(), kBase, 0x12);
  cache->ForgetValues(0xf, 0x2);
  EXPECT_EQ(cache->Find(kBase), 0);
  EXPECT_EQ(cache->Find(kBase - 1), 1);
}

TEST(AddressCache, HasANewGenerationOnlyIfAValueMayHaveGone) {
  const auto cache = std::make_unique<AddressCache>();
  constexpr uint64_t kBase = 0x555500000000;
  cache->Insert(cache->TakeTicket(), kBase + 1, 1);
  const uint64_t first = cache->generation();
  cache->Forget({kBase + 0x1000, kBase + 0x100000});
  EXPECT_EQ(cache->generation(), first);
  cache->Forget({kBase - 0x100000, kBase + 2});
  const uint64_t second = cache->generation();
  EXPECT_NE(second, first);
  cache->ForgetValues(1, 1);
  EXPECT_NE(cache->generation(), second);
}

TEST(AddressCache, NoOldValueArrivesAfterForget) {
  const auto cache = std::make_unique<AddressCache>();
  constexpr uint64_t kAddress = 0x555500000000;
  constexpr uint32_t kVersions = 300'000;
  std::atomic<uint32_t> version = 1;
  std::thread inserter([&] {
    while (version != kVersions) {
      const AddressCache::Ticket ticket = cache->TakeTicket();
      cache->Insert(ticket, kAddress, version);
    }
  });
  int stale = 0;
  while (version != kVersions) {
    const uint32_t current = ++version;
    cache->Forget({kAddress, kAddress + 1});
    for (int i = 0; i < 8; ++i) {
      const uint32_t found = cache->Find(kAddress);
      if (found != 0 && found != current) ++stale;
    }
  }
  inserter.join();
  EXPECT_EQ(stale, 0);
}

TEST(MapsReader, GivesEachMappingItsOwnPath) {
  // A file at every other page, in more lines than one read takes.
  constexpr size_t kPages = 200;
  const size_t page = getpagesize();
  const int file = memfd_create("two words", 0);
  auto* const pages = static_cast<char*>(mmap(
      nullptr, kPages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::vector<std::string> expected;
  for (size_t i = 0; i < kPages; i += 2) {
    ASSERT_NE(mmap(pages + i * page, page, PROT_READ, MAP_SHARED | MAP_FIXED,
                   file, 0),
              MAP_FAILED);
    expected.insert(expected.end(), {"/memfd:two words (deleted)", ""});
  }

  const AddressRange area =
      AddressRange::Sized(reinterpret_cast<uint64_t>(pages), kPages * page);
  std::vector<std::string> paths;
  MapsReader maps;
  while (const auto range = maps.Next()) {
    if (!area.Contains(range->start)) continue;
    char storage[PATH_MAX];
    BoundedText path(storage);
    maps.ReadPath(path);
    paths.emplace_back(path.view());
  }
  EXPECT_EQ(paths, expected);
  munmap(pages, kPages * page);
  close(file);
}

}  // namespace
}  // namespace unspool::test
