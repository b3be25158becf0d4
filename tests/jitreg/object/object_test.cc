// unspool_jit_register_object and unspool_jit_read_object.
#include <gtest/gtest.h>
#include <unspool/jit.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <random>
#include <string>

#include "tests/jitreg/object/placed_object.h"
#include "tests/support/single_step.h"

namespace unspool::test {
namespace {

struct Registration {
  explicit Registration(const std::string& bytes)
      : status(
            unspool_jit_register_object(bytes.data(), bytes.size(), &handle)) {}
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() { unspool_jit_unregister(handle); }

  unspool_jit_handle handle = 0;
  unspool_jit_status status;
};

void ExpectExact(const ChainCode& code, const std::string& inner = "Inner") {
  const ChainTrace chain(code, kCfiOnly);
  EXPECT_TRUE(chain.IsExact()) << chain;
  EXPECT_EQ(JitPlace(chain.in_outer - 1).name, "Outer");
  EXPECT_EQ(JitPlace(chain.in_inner - 1).name, inner);
  EXPECT_EQ(JitPlace(chain.in_inner - 1).location.start, code.inner);
}

TEST(Object, GivesRulesAndNamesUntilItIsUnregistered) {
  for (const char* fixture :
       {"eh_frame", "debug_frame", "many_functions", "executable"}) {
    SCOPED_TRACE(fixture);
    PlacedObject object(fixture);
    {
      const Registration registration(object.bytes());
      ASSERT_EQ(registration.status, UNSPOOL_JIT_OK);
      ExpectExact(object.Code());
      ExpectExact(object.Code("Realigned"), "Realigned");
      const ChainCode code = object.Code();
      const StepReport report =
          SingleStep([&] { code.Run([] {}); }, {.capture_options = kCfiOnly});
      EXPECT_EQ(report.exact(), report.steps()) << report;
    }
    EXPECT_TRUE(ChainTrace(object.Code(), kCfiOnly).StopsInGeneratedCode());
    EXPECT_EQ(JitPlace(object.Find("Outer")).status, UNSPOOL_JIT_NOT_FOUND);
  }
}

TEST(Object, WithNoCfiGivesNames) {
  PlacedObject object("no_cfi");
  const Registration registration(object.bytes());
  const ChainTrace chain(object.Code(), kCfiOnly);
  EXPECT_TRUE(chain.StopsInGeneratedCode()) << chain;
  EXPECT_EQ(JitPlace(chain.in_inner - 1).name, "Inner");
}

TEST(Object, ClaimsOnlyItsSections) {
  PlacedObject object("eh_frame");
  const Elf64_Shdr outer = object.Section(".text.Outer");
  const uintptr_t dropped = object.Find("Realigned");
  object.Section(".text.Realigned").sh_addr = 0;
  const Registration registration(object.bytes());
  ExpectExact(object.Code());
  EXPECT_EQ(JitPlace(outer.sh_addr + outer.sh_size).status,
            UNSPOOL_JIT_NOT_FOUND);
  EXPECT_EQ(JitPlace(dropped).status, UNSPOOL_JIT_NOT_FOUND);
  EXPECT_EQ(Registration(object.bytes()).status, UNSPOOL_JIT_OVERLAP);
}

TEST(Object, MayHaveBeenRelocated) {
  for (const bool keeps_relocations : {false, true}) {
    PlacedObject object("eh_frame");
    const uintptr_t address = object.base() + PlacedObject::kMappedSize / 2;
    object.Section(".eh_frame").sh_addr = address;
    const auto symbols = object.Contents<Elf64_Sym>(".symtab");
    for (Elf64_Sym& symbol : symbols) {
      if (symbol.st_shndx >= SHN_LORESERVE) continue;
      symbol.st_value += object.Sections()[symbol.st_shndx].sh_addr;
    }
    for (const auto& item : object.Contents<Elf64_Rela>(".rela.eh_frame")) {
      ASSERT_EQ(ELF64_R_TYPE(item.r_info), R_X86_64_PC32);
      const int32_t distance = symbols[ELF64_R_SYM(item.r_info)].st_value +
                               item.r_addend - (address + item.r_offset);
      std::memcpy(&object.Contents<char>(".eh_frame")[item.r_offset], &distance,
                  sizeof distance);
    }
    if (!keeps_relocations) object.Section(".rela.eh_frame").sh_type = SHT_NULL;
    const Registration registration(object.bytes());
    ExpectExact(
        {object.Symbol("Outer").st_value, object.Symbol("Inner").st_value});
  }
}

TEST(Object, MayListRelocationsInAnyOrder) {
  PlacedObject object("debug_frame");
  std::ranges::reverse(object.Contents<Elf64_Rela>(".rela.debug_frame"));
  const Registration registration(object.bytes());
  ExpectExact(object.Code());
}

TEST(Object, IsCopiedAndCanBeReadInPiecesAfterAMove) {
  PlacedObject object("library");
  std::string given = object.bytes();
  const Registration registration(given);
  std::ranges::fill(given, 'x');
  const uintptr_t start = object.base() + object.Section(".text").sh_addr;
  ASSERT_EQ(unspool_jit_move(registration.handle,
                             reinterpret_cast<const void*>(start)),
            UNSPOOL_JIT_OK);
  ExpectExact(object.Code());

  unspool_jit_object found = {};
  found.size = sizeof found;
  std::string read;
  std::array<char, 1001> piece;
  do {
    ASSERT_EQ(unspool_jit_read_object(start, &found, read.size(), piece.data(),
                                      piece.size()),
              UNSPOOL_JIT_OK);
    read.append(piece.data(),
                std::min(piece.size(), found.object_size - read.size()));
  } while (read.size() < found.object_size);
  EXPECT_TRUE(read == object.bytes());
  EXPECT_EQ(found.bias, object.base());
  EXPECT_EQ(found.source, UNSPOOL_JIT_SOURCE_REGISTERED);
  EXPECT_EQ(unspool_jit_read_object(start, &found, SIZE_MAX, piece.data(), 1),
            UNSPOOL_JIT_OK);
}

TEST(Object, CallsCheckTheirArguments) {
  unspool_jit_handle handle = 0;
  EXPECT_EQ(unspool_jit_register_object(nullptr, 64, &handle),
            UNSPOOL_JIT_INVALID_ARGUMENT);
  EXPECT_EQ(unspool_jit_register_object("", 1, nullptr),
            UNSPOOL_JIT_INVALID_ARGUMENT);
  unspool_jit_object found = {};
  EXPECT_EQ(unspool_jit_read_object(1, &found, 0, nullptr, 0),
            UNSPOOL_JIT_INVALID_ARGUMENT);
  found.size = sizeof found;
  EXPECT_EQ(unspool_jit_read_object(1, &found, 0, nullptr, 1),
            UNSPOOL_JIT_INVALID_ARGUMENT);
  EXPECT_EQ(unspool_jit_read_object(1, &found, 0, nullptr, 0),
            UNSPOOL_JIT_NOT_FOUND);
}

void ExpectRefused(unspool_jit_status expected, const char* description,
                   const std::function<void(PlacedObject&)>& damage) {
  SCOPED_TRACE(description);
  PlacedObject object("eh_frame");
  const uintptr_t outer = object.Find("Outer");
  damage(object);
  const Registration registration(object.bytes());
  EXPECT_EQ(registration.status, expected);
  EXPECT_EQ(registration.handle, 0);
  EXPECT_EQ(JitPlace(outer).status, UNSPOOL_JIT_NOT_FOUND);
}

#define EXPECT_REFUSED(status, damage) \
  ExpectRefused(UNSPOOL_JIT_##status, #damage, [](PlacedObject& o) { damage; })

Elf64_Rela& FirstRelocation(PlacedObject& object) {
  return object.Contents<Elf64_Rela>(".rela.eh_frame")[0];
}

TEST(Object, ThatIsMalformedGetsASpecificErrorAndChangesNothing) {
  EXPECT_REFUSED(MALFORMED_OBJECT, o.bytes().clear());
  EXPECT_REFUSED(MALFORMED_OBJECT, o.bytes().pop_back());
  EXPECT_REFUSED(MALFORMED_OBJECT, o.bytes()[1] = 'X');
  EXPECT_REFUSED(MALFORMED_OBJECT, o.header().e_machine = EM_S390);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.header().e_type = ET_CORE);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.header().e_shstrndx = 999);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.header().e_shentsize = 40);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.Section(".eh_frame").sh_size = 1 << 20);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.Section(".text.Inner").sh_addr = -2);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.Section(".symtab").sh_link = 0);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.Symbol("Inner").st_name = 1 << 20);
  EXPECT_REFUSED(MALFORMED_OBJECT, o.Section(".rela.eh_frame").sh_size -= 1);
  EXPECT_REFUSED(MALFORMED_OBJECT, FirstRelocation(o).r_offset = -2);
  EXPECT_REFUSED(MALFORMED_OBJECT, FirstRelocation(o).r_info += 999UL << 32);
  EXPECT_REFUSED(MALFORMED_OBJECT, FirstRelocation(o).r_info += 100);
  EXPECT_REFUSED(MALFORMED_CFI, o.Contents<char>(".eh_frame")[2] = 1);
  EXPECT_REFUSED(MALFORMED_CFI, o.Contents<char>(".eh_frame")[8] = 9);
  EXPECT_REFUSED(OVERLAP, o.Section(".text.Inner").sh_addr = o.base() + 1);
  EXPECT_REFUSED(TOO_LARGE, o.Section(".text.Inner").sh_addr = 4096);
  EXPECT_REFUSED(NO_CODE, for (auto& each : o.Sections()) each.sh_addr = 0);
  EXPECT_REFUSED(
      CFI_MISSES_CODE,
      for (auto& each
           : o.Contents<Elf64_Rela>(".rela.eh_frame")) each.r_addend = 1 << 20);
}

TEST(Object, WithRandomDamageIsRefusedOrCanBeUnregistered) {
  std::mt19937 random(1);
  for (const char* fixture : {"eh_frame", "debug_frame", "executable"}) {
    PlacedObject object(fixture);
    const ChainCode code = object.Code();
    int refused = 0;
    for (int i = 0; i < 1000; ++i) {
      std::string bytes = object.bytes();
      for (int j = 0; j < 4; ++j) bytes[random() % bytes.size()] = random();
      refused += Registration(bytes).status != UNSPOOL_JIT_OK;
      ASSERT_EQ(JitPlace(code.inner).status, UNSPOOL_JIT_NOT_FOUND);
    }
    EXPECT_GT(refused, 50) << fixture;
    EXPECT_LT(refused, 1000) << fixture;
  }
}

}  // namespace
}  // namespace unspool::test
