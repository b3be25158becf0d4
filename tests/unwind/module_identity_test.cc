// What keeps one library's rules from being used for another.
#include <gtest/gtest.h>
#include <unspool/unspool.h>

#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "base/memory/checked_memory.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"
#include "unwind/self/loader.h"
#include "unwind/self/module_snapshot.h"

namespace unspool::test {
namespace {

// Returns where the library's function was.
uintptr_t ExpectRightThrough(const std::string& path) {
  const Library library(path);
  Comparison seen;
  for (int run = 0; run < 2; ++run) {
    library.Get<Relay>("Plain")(Comparison::CaptureInto, &seen);
    EXPECT_TRUE(seen.Agrees()) << seen;
  }
  return AddressOf(library.Get<Relay>("Plain"));
}

TEST_ISOLATED(ModuleIdentity, HoldsOnAGlibcWithoutDlFindObject) {
  IgnoreFindObjectForTesting();
  for (const std::string build_id : {"sha1", "none"}) {
    const std::string first = FixturePath("twin_256_" + build_id + ".so");
    const std::string second = FixturePath("twin_512_" + build_id + ".so");
    EXPECT_EQ(ExpectRightThrough(first), ExpectRightThrough(second));

    const Library kept(first);
    ASSERT_EQ(unspool_prepare(), 0);
    ExpectRightThrough(first);
  }
}

TEST_ISOLATED(ModuleIdentity, HoldsWhenMoreLibrariesComeThanThereAreOwners) {
  std::array twins = {ElfBytes(FixturePath("twin_256_sha1.so")),
                      ElfBytes(FixturePath("twin_512_sha1.so"))};
  // Libraries at one address compete for the same few owners. With an odd
  // period each owner goes to both shapes in turn.
  uintptr_t last_address = 0;
  int reuses = 0;
  for (uint32_t round = 0; round < 100 && !testing::Test::HasFailure();
       ++round) {
    ElfBytes& twin = twins[round % 3 % 2];
    constexpr size_t kNoteHeaderSize = 16;
    std::memcpy(&twin.Section(".note.gnu.build-id")[kNoteHeaderSize], &round,
                sizeof round);
    const uintptr_t address =
        ExpectRightThrough(twin.WriteTemporary("twin.so"));
    reuses += std::exchange(last_address, address) == address ? 1 : 0;
  }
  EXPECT_GT(reuses, 90);
}

// Reads memory, but has the other twin loaded for the first read of .eh_frame.
struct SwappingReader {
  bool Read(uint64_t address, void* out, size_t size) const {
    if (address != eh_frame || swapped)
      return CheckedReader().Read(address, out, size);
    library.emplace(FixturePath("twin_512_sha1.so"));
    swapped = CheckedReader().Read(address, out, size);
    library.emplace(FixturePath("twin_256_sha1.so"));
    return swapped;
  }

  mutable std::optional<Library> library{FixturePath("twin_256_sha1.so")};
  uint64_t eh_frame = 0;
  mutable bool swapped = false;
};

TEST_ISOLATED(ModuleIdentity, NoTableIsBuiltFromALibraryThatCameAndWent) {
  SwappingReader reader;
  const uintptr_t code = AddressOf(reader.library->Get<Relay>("Plain"));
  const LinkMapEntry listed = {FindLoadedObject(code).value(), false};
  ModuleSnapshot undisturbed;
  ASSERT_EQ(undisturbed.Take(listed, MemoryReader::From(reader)), 0);

  reader.eh_frame = undisturbed.module().eh_frame_start;
  EXPECT_EQ(ModuleSnapshot().Take(listed, MemoryReader::From(reader)), EAGAIN);
  EXPECT_TRUE(reader.swapped);
  EXPECT_TRUE(IsLoadedAt(undisturbed.module().identity, code, Pinned::kNo));
}

}  // namespace
}  // namespace unspool::test
