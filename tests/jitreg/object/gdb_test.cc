// The GDB JIT interface, with lists that the tests make and break.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <deque>
#include <iostream>
#include <random>
#include <thread>

#include "tests/jitreg/object/gdb_list.h"
#include "tests/jitreg/object/placed_object.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/seccomp.h"
#include "tests/support/single_step.h"
#include "tests/support/system_calls.h"

// Only in .symtab, as with a static LLVM.
[[gnu::visibility(
    "hidden")]] unspool::test::ListDescriptor __jit_debug_descriptor;

namespace unspool::test {
namespace {

ListDescriptor& list = __jit_debug_descriptor;

struct ListedForGdb {
  explicit ListedForGdb(const std::string& fixture,
                        ListDescriptor& descriptor = list,
                        uintptr_t address = 0)
      : object(fixture, address) {
    descriptor.Add(entry);
  }

  PlacedObject object;
  ChainCode code = object.Code();
  ListEntry entry{object.bytes()};
};

// Objects whose code would lie where nothing is mapped.
class Crowd {
 public:
  explicit Crowd(int count) {
    PlacedObject model("eh_frame");
    for (Elf64_Shdr& section : model.Sections()) section.sh_addr = 0;
    for (int i = 0; i < count; ++i) {
      model.Section(".text.Outer").sh_addr = (1UL << 56) + 4096 * i;
      list.Add(entries_.emplace_back(objects_.emplace_back(model.bytes())));
    }
  }

  ListEntry& operator[](size_t index) { return entries_[index]; }

 private:
  std::deque<std::string> objects_;
  std::deque<ListEntry> entries_;
};

void ExpectKnown(const ChainCode& code, const std::string& inner = "Inner") {
  const ChainTrace chain(code, kCfiOnly);
  EXPECT_TRUE(chain.IsExact()) << chain;
  const JitPlace place(chain.in_inner - 1);
  EXPECT_EQ(place.name, inner);
  EXPECT_EQ(place.location.start, code.inner);
  EXPECT_EQ(place.location.source, UNSPOOL_JIT_SOURCE_GDB_INTERFACE);
}

void ExpectUnknown(const ChainCode& code) {
  const ChainTrace chain(code, kCfiOnly);
  EXPECT_TRUE(chain.StopsInGeneratedCode()) << chain;
  EXPECT_EQ(JitPlace(code.inner).status, UNSPOOL_JIT_NOT_FOUND);
  EXPECT_EQ(ObjectAt(code.inner), "");
}

TEST_BOTH_WAYS(Gdb, GivesRulesNamesAndObjects) {
  for (const char* fixture :
       {"eh_frame", "debug_frame", "many_functions", "executable"}) {
    SCOPED_TRACE(fixture);
    ListedForGdb listed(fixture);
    ExpectKnown(listed.code);
    ExpectKnown(listed.object.Code("Realigned"), "Realigned");
    EXPECT_TRUE(ObjectAt(listed.code.outer) == listed.object.bytes());
    const StepReport report = SingleStep([&] { listed.code.Run([] {}); },
                                         {.capture_options = kCfiOnly});
    EXPECT_EQ(report.exact(), report.steps()) << report;
    list.Remove(listed.entry);
  }
}

// Their relocations fall at every place in the pieces that are read.
TEST_ISOLATED(Gdb, FindsEveryFunctionOfALargeObject) {
  ListedForGdb listed("many_functions");
  for (int i = 0; i < 256; ++i) {
    std::string name = "Fill";
    for (const int shift : {6, 4, 2, 0}) name += std::to_string(i >> shift & 3);
    ExpectKnown(listed.object.Code(name), name);
  }
}

TEST_ISOLATED(Gdb, CutsALongNameShort) {
  const ListedForGdb listed("no_cfi");
  unspool_jit_location location = {};
  location.size = sizeof location;
  char name[] = "xxxxx";
  ASSERT_EQ(
      unspool_jit_locate(listed.code.inner, &location, name, 4, nullptr, 0),
      UNSPOOL_JIT_OK);
  EXPECT_EQ(std::string(name, 5), std::string("Inn\0x", 5));
  EXPECT_EQ(location.name_length, 5);
}

TEST_ISOLATED(Gdb, NothingOutlivesItsEntry) {
  for (const int position : {0, 1, 2}) {
    std::array<ListedForGdb, 3> listed = {ListedForGdb("eh_frame"),
                                          ListedForGdb("eh_frame"),
                                          ListedForGdb("eh_frame")};
    for (const ListedForGdb& each : listed) ExpectKnown(each.code);
    for (int i = 0; i < 3; ++i) {
      ListedForGdb& removed = listed[(position + i) % 3];
      ExpectKnown(removed.code);
      list.Remove(removed.entry);
      ExpectUnknown(removed.code);
    }
  }
}

TEST_ISOLATED(Gdb, NewCodeAtTheSameAddressesGetsItsOwnRules) {
  const uintptr_t address = PlacedObject("eh_frame").base();
  for (int i = 0; i < 200; ++i) {
    ListedForGdb listed(i % 2 == 0 ? "eh_frame" : "other_frames", list,
                        address);
    ExpectKnown(listed.code);
    list.Remove(listed.entry);
  }
}

TEST_ISOLATED(Gdb, AnEntryThatOutlivesItsCodeIsNotBelieved) {
  std::optional<PlacedObject> object(std::in_place, "eh_frame");
  const uintptr_t address = object->base();
  const ChainCode freed = object->Code();
  const std::string bytes = object->bytes();
  ListEntry entry(bytes);
  list.Add(entry);
  const Crowd earlier(5);
  ExpectKnown(freed);
  object.reset();
  EXPECT_EQ(JitPlace(freed.inner).status, UNSPOOL_JIT_NOT_FOUND);
  ExpectUnknown(object.emplace("other_frames", address).Code());
  object.reset();

  // The very same code under another name.
  ListedForGdb newer("eh_frame", list, address);
  newer.object.Symbol("Inner").st_name += 2;
  const Crowd later(5);
  for (int i = 0; i < 200; ++i) {
    ASSERT_EQ(JitPlace(freed.inner).name, "ner");
    // Misses make it read the whole list again.
    const JitPlace ignored(4096);
  }
}

TEST_ISOLATED(Gdb, FindsEntriesAddedAnywhereAfterASearchFailed) {
  Crowd crowd(100);
  PlacedObject first("eh_frame");
  PlacedObject second("debug_frame");
  ListEntry entries[] = {ListEntry(first.bytes()), ListEntry(second.bytes())};
  ExpectUnknown(first.Code());
  list.Add(entries[0]);
  const Crowd later(10);
  ExpectKnown(first.Code());
  ExpectUnknown(second.Code());
  list.Add(entries[1], &crowd[0]);
  ExpectKnown(second.Code());
}

TEST_BOTH_WAYS(Gdb, FindsTheDescriptorsOfLibrariesAsTheyComeAndGo) {
  const ListedForGdb in_program("eh_frame");
  const auto descriptor_of = [](const Library& library) -> ListDescriptor& {
    return *library.Get<ListDescriptor*()>("Descriptor")();
  };
  for (int i = 0; i < 2; ++i) {
    ExpectKnown(in_program.code);
    const Library exported(FixturePath("exported_descriptor.so"));
    const ListedForGdb in_exported("eh_frame", descriptor_of(exported));
    ExpectKnown(in_exported.code);

    std::optional<Library> hidden(FixturePath("hidden_descriptor.so"));
    const ListedForGdb in_hidden("debug_frame", descriptor_of(*hidden));
    for (const ListedForGdb* each : {&in_hidden, &in_exported, &in_program}) {
      ExpectKnown(each->code);
    }
    hidden.reset();
    ExpectUnknown(in_hidden.code);
  }
}

TEST_ISOLATED(Gdb, NeedsAFileDescriptorOnlyForSymtabAndTriesAgain) {
  const Library exported(FixturePath("exported_descriptor.so"));
  const ListedForGdb in_exported(
      "eh_frame", *exported.Get<ListDescriptor*()>("Descriptor")());
  const ListedForGdb in_program("eh_frame");
  rlimit limit;
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit none = {0, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const JitPlace found(in_exported.code.inner);
  const JitPlace missed(in_program.code.inner);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_EQ(found.name, "Inner");
  EXPECT_EQ(missed.status, UNSPOOL_JIT_NOT_FOUND);
  ExpectKnown(in_program.code);
}

TEST_ISOLATED(Gdb, WorksWithoutProcessVmReadv) {
  FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
  ExpectKnown(ListedForGdb("eh_frame").code);
}

// So it has no index, no buffers and no hints.
TEST_ISOLATED(Gdb, WorksInASandboxThatKillsForMmap) {
  const ListedForGdb listed("eh_frame");
  const Crowd crowd(5);
  FilterSystemCall(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
  ExpectKnown(listed.code);
}

TEST_ISOLATED(Gdb, SurvivesBrokenLists) {
  PlacedObject unlisted("eh_frame");
  Crowd crowd(5);
  const ListedForGdb listed("eh_frame");
  ListEntry dangling({reinterpret_cast<const char*>(4096), SIZE_MAX / 2});
  list.Add(dangling);
  for (ListEntry* end :
       {reinterpret_cast<ListEntry*>(8), &crowd[0], &dangling}) {
    crowd[0].next = end;
    for (int i = 0; i < 20; ++i) ExpectUnknown(unlisted.Code());
    ExpectKnown(listed.code);
  }
  list.version = 2;
  ExpectUnknown(listed.code);
}

TEST_ISOLATED(Gdb, SurvivesDamagedObjects) {
  std::mt19937 random(1);
  ListedForGdb listed("eh_frame");
  std::string& bytes = listed.object.bytes();
  const std::string whole = bytes;
  int exact = 0;
  for (int i = 0; i < 1000; ++i) {
    for (int j = 0; j < 4; ++j) bytes[random() % bytes.size()] = random();
    exact += ChainTrace(listed.code, kCfiOnly).IsExact();
    const JitPlace ignored(listed.code.inner);
    std::ranges::copy(whole, bytes.begin());
  }
  EXPECT_GT(exact, 100);
  EXPECT_LT(exact, 1000);
  ExpectKnown(listed.code);
}

TEST_ISOLATED(Gdb, ReadsWhileOtherThreadsChangeAndUnmapTheList) {
  const ListedForGdb kept("eh_frame");
  ExpectKnown(kept.code);
  PlacedObject changing("other_frames");
  const ChainCode code = changing.Code();
  std::atomic<bool> done = false;
  std::thread jit([&, &bytes = changing.bytes()] {
    const size_t size = sizeof(ListEntry) + bytes.size();
    while (!done) {
      auto* const memory =
          static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      char* const copy = memory + sizeof(ListEntry);
      std::ranges::copy(bytes, copy);
      ListEntry& entry = *new (memory) ListEntry({copy, bytes.size()});
      list.Add(entry);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      list.Remove(entry);
      munmap(memory, size);
    }
  });
  const auto capture = [&] {
    for (int i = 0; i < 500; ++i) {
      // A rule may be missing, but one that is given is right.
      for (const ChainCode& each : {code, kept.code}) {
        const ChainTrace chain(each, kCfiOnly);
        const bool stopped =
            !chain.trace.complete() && chain.trace.result.count <= 3 &&
            chain.trace.result.address == chain.trace.frames().back().pc;
        EXPECT_TRUE(chain.IsExact() || stopped) << chain;
      }
      EXPECT_THAT(JitPlace(code.inner).name, testing::AnyOf("", "Inner"));
    }
  };
  std::thread other(capture);
  capture();
  other.join();
  done = true;
  jit.join();
  ExpectKnown(kept.code);
}

TEST_ISOLATED(Gdb, SeesTheFirst32768EntriesOfAList) {
  const ListedForGdb beyond("eh_frame");
  const ListedForGdb last("eh_frame");
  const Crowd crowd(32767);
  ExpectKnown(last.code);
  ExpectUnknown(beyond.code);
}

// The system calls of ten lookups each, of a listed and of an unlisted address.
std::array<size_t, 2> CostsAmong(int other_objects) {
  const WatchedRun run = WatchSystemCalls([&] {
    const ListedForGdb listed("eh_frame");
    const Crowd crowd(other_objects);
    if (JitPlace(listed.code.inner).name != "Inner") return 1;
    StartBeingWatched();
    for (const uintptr_t pc : {listed.code.inner, uintptr_t{4096}}) {
      OpenWindow();
      for (int i = 0; i < 10; ++i) const JitPlace ignored(pc);
      CloseWindow();
    }
    return 0;
  });
  EXPECT_EQ(run.outcome, ExitedWith(0));
  return {run.windows.at(0).size(), run.windows.at(1).size()};
}

TEST(Gdb, CostsNoMoreWithThousandsOfObjects) {
  const std::array<size_t, 2> few = CostsAmong(10);
  const std::array<size_t, 2> many = CostsAmong(1000);
  // The counts vary a little with where malloc puts the objects.
  EXPECT_LT(many[0], 2 * few[0]);
  EXPECT_LT(many[1], 2 * few[1]);
}

#ifndef __SANITIZE_ADDRESS__
// Static, so that they do not count as stack.
FullTrace trace;
std::array<char, 64> name;
unspool_jit_location location;

[[gnu::noinline]] size_t StackBytesOf(void (*call)()) {
  constexpr size_t kWords = 2048;
  constexpr uintptr_t kPaint = 0xa5c3a5c3a5c3a5c3;
  // An alloca lies at the very end of the frame.
  auto* const top = static_cast<volatile uintptr_t*>(alloca(1)) - 2;
  volatile uintptr_t* word = top;
  while (word != top - kWords) *--word = kPaint;
  call();
  while (word != top && *word == kPaint) ++word;
  return (top - word + 2) * sizeof(uintptr_t);
}

void ExpectCleanCapture() {
  static size_t most = 0;
  errno = EDOM;
  const size_t bytes = StackBytesOf([] {
    trace.result =
        unspool_capture(trace.buffer.data(), kMaxFrames, 0, kCfiOnly);
  });
  EXPECT_EQ(errno, EDOM);
  EXPECT_TRUE(trace.complete()) << trace;
  EXPECT_LT(bytes, 4096);
  if (bytes > most) std::cout << "Bytes of stack: " << (most = bytes) << '\n';
}

TEST_ISOLATED(Gdb, StaysWithinTheStackBudgetAndKeepsErrno) {
  for (const char* fixture : {"eh_frame", "debug_frame", "many_functions"}) {
    ListedForGdb listed(fixture);
    // The second of each goes straight to its FDE, and from there to the CIE.
    for (const char* inner : {"Realigned", "Realigned", "Inner", "Inner"}) {
      listed.object.Code(inner).Run(ExpectCleanCapture);
    }
    list.Remove(listed.entry);
  }
  const ListedForGdb listed("eh_frame");
  location.size = sizeof location;
  location.start = listed.code.inner;
  EXPECT_LT(StackBytesOf([] {
              unspool_jit_locate(location.start, &location, name.data(),
                                 name.size(), nullptr, 0);
            }),
            4096);
  EXPECT_STREQ(name.data(), "Inner");
}
#endif

}  // namespace
}  // namespace unspool::test
