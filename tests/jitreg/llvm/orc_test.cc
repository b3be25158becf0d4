// LLVM ORC as a client, by each way that unspool learns of its code. BUILD runs
// each suite in the kind of process that it needs.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unspool/jit.h>

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

#include "tests/jitreg/llvm/orc_jit.h"
#include "tests/jitreg/object/chain_trace.h"
#include "tests/support/single_step.h"
#include "tests/support/source_line.h"

namespace unspool::test {
namespace {

using ::testing::Combine;
using ::testing::Values;

enum class Cfi : uint8_t { kEhFrame, kEhFrameAndDebugInfo, kDebugFrame, kNone };

void ReplaceAll(std::string& text, const std::string& from,
                const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos;
       at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

// A function of a Chain. It stores its return address in word $SLOT, and calls
// word $NEXT. The use of a global gives the linker something to change.
constexpr char kFunction[] = R"(
@$NAME_global = global i8* null
define void @$NAME(i8** %chain) $UNWIND section ".text.$NAME" $SCOPE {
  %locals = alloca [$SIZE x i8]
  %local = getelementptr [$SIZE x i8], [$SIZE x i8]* %locals, i64 0, i64 0
  %address = call i8* @llvm.returnaddress(i32 0)
  %slot = getelementptr i8*, i8** %chain, i64 $SLOT
  store i8* %address, i8** %slot
  %next_slot = getelementptr i8*, i8** %chain, i64 $NEXT
  %word = load i8*, i8** %next_slot
  %next = bitcast i8* %word to void (i8**)*
  store volatile i8* %word, i8** @$NAME_global
  call void %next(i8** %chain) $LINE
  store volatile i8 1, i8* %local
  store volatile i8* %address, i8** %slot
  ret void
}
!1$NEXT = distinct !DISubprogram(name: "$NAME", file: !1, line: 1, type: !3,
                                 spFlags: DISPFlagDefinition, unit: !0)
)";

constexpr char kDeclarations[] = R"(
declare i8* @llvm.returnaddress(i32)
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1,
                             emissionKind: FullDebug)
!1 = !DIFile(filename: "query.sql", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!llvm.module.flags = !{!2}
)";

// Compiles NAME_outer and NAME_inner, each in a section of its own.
ChainCode Compile(OrcJit& jit, const std::string& name, Cfi cfi,
                  int frame_size = 40) {
  const bool debug =
      cfi == Cfi::kDebugFrame || cfi == Cfi::kEhFrameAndDebugInfo;
  const bool unwinds = cfi == Cfi::kEhFrame || cfi == Cfi::kEhFrameAndDebugInfo;
  std::string ir = kDeclarations;
  if (debug) ir += "!llvm.dbg.cu = !{!0}\n";
  for (const int depth : {0, 1}) {
    ir += kFunction;
    ReplaceAll(ir, "$SCOPE", debug ? "!dbg !1$NEXT" : "");
    ReplaceAll(ir, "$LINE",
               debug ? ", !dbg !DILocation(line: 2, scope: !1$NEXT)" : "");
    ReplaceAll(ir, "$NAME", name + (depth == 0 ? "_outer" : "_inner"));
    ReplaceAll(ir, "$UNWIND", unwinds ? "uwtable" : "nounwind");
    ReplaceAll(ir, "$SIZE", std::to_string(frame_size + 160 * depth));
    ReplaceAll(ir, "$SLOT", std::to_string(2 + depth));
    ReplaceAll(ir, "$NEXT", std::to_string(depth));
  }
  jit.Add(name, ir);
  return {jit.Lookup(name + "_outer"), jit.Lookup(name + "_inner")};
}

using Variant = std::tuple<Audience, Linker, Cfi>;

std::string NameOf(const testing::TestParamInfo<Variant>& info) {
  constexpr const char* kCfiNames[] = {"EhFrame", "EhFrameAndDebugInfo",
                                       "DebugFrame", "NoCfi"};
  const auto [audience, linker, cfi] = info.param;
  return std::string(linker == Linker::kRtdyld ? "Rtdyld" : "JitLink") +
         kCfiNames[static_cast<int>(cfi)];
}

class Orc : public testing::TestWithParam<Variant> {
 protected:
  unsigned Options() const {
    return cfi == Cfi::kNone ? UNSPOOL_NO_GUESS : kCfiOnly;
  }

  void ExpectKnown(const ChainCode& code, const std::string& name) const {
    // The second capture finds what the first has cached.
    for (int i = 0; i < 2; ++i) {
      const ChainTrace chain(code, Options());
      EXPECT_TRUE(chain.IsExact()) << chain;
      ExpectFunction(chain.in_inner - 1, code.inner, name + "_inner");
      ExpectFunction(chain.in_outer - 1, code.outer, name + "_outer");
    }
  }

  void ExpectFunction(uintptr_t pc, uintptr_t start,
                      const std::string& name) const {
    constexpr unspool_jit_source kSourceByAudience[] = {
        UNSPOOL_JIT_SOURCE_REGISTER_FRAME, UNSPOOL_JIT_SOURCE_REGISTERED,
        UNSPOOL_JIT_SOURCE_GDB_INTERFACE};
    const JitPlace place(pc);
    ASSERT_EQ(place.status, UNSPOOL_JIT_OK);
    EXPECT_EQ(place.location.source,
              kSourceByAudience[static_cast<int>(audience)]);
    EXPECT_EQ(place.location.start, start);
    EXPECT_EQ(place.name, audience == Audience::kNobody ? "" : name);
  }

  void ExpectForgotten(uintptr_t pc) const {
    // LLVM 14's JITLink leaves removed code mapped, and listed for GDB.
    if (audience == Audience::kGdb && linker == Linker::kJitLink) return;
    EXPECT_EQ(JitPlace(pc).status, UNSPOOL_JIT_NOT_FOUND);
  }

  Audience audience = std::get<0>(GetParam());
  Linker linker = std::get<1>(GetParam());
  Cfi cfi = std::get<2>(GetParam());
  std::optional<OrcJit> storage{std::in_place, linker, audience};
  OrcJit& jit = *storage;
};

TEST_P(Orc, GivesTheExactTraceWithNames) {
  const ChainCode code = Compile(jit, "query", cfi);
  if (cfi == Cfi::kNone) {
    const ChainTrace chain(code, kCfiOnly);
    EXPECT_TRUE(chain.StopsInGeneratedCode()) << chain;
  }
  ExpectKnown(code, "query");

  if (audience == Audience::kNobody) return;
  const std::string object = ObjectAt(code.inner);
  EXPECT_EQ(object.size(), JitPlace(code.inner).location.object_size);
  EXPECT_EQ(object.find(".debug_frame") != std::string::npos,
            cfi == Cfi::kDebugFrame);
  EXPECT_EQ(object.find(".eh_frame") != std::string::npos,
            cfi != Cfi::kDebugFrame && cfi != Cfi::kNone);
}

// llvm-symbolizer reads the object that has been registered.
TEST(OwnLayers, GiveLinesOfTheIrAsWrittenOrAsOptimised) {
  for (const IrStage stage : {IrStage::kAsWritten, IrStage::kOptimised}) {
    const std::string folder = AbsolutePath(MakeFolder());
    const uintptr_t start =
        CompileWithOwnLayers(kLoopIr, "sum_rows", folder + "/new 100%", stage);
    const std::string file =
        std::filesystem::directory_iterator(folder + "/new 100%")->path();
    EXPECT_EQ(ReadFile(file).find("%unused") != std::string::npos,
              stage == IrStage::kAsWritten);
    WriteFile(folder + "/object", ObjectAt(start));
    const std::string lines = Shell(
        folder, "seq " + std::to_string(start) + " " +
                    std::to_string(start + JitPlace(start).location.code_size) +
                    " | llvm-symbolizer-19 --obj=object");
    for (const char* text : {"udiv", "br i1", "ret i64"})
      EXPECT_THAT(lines,
                  testing::HasSubstr(file + ":" +
                                     std::to_string(LineOf(file, text)) + ":"));
  }
}

TEST_P(Orc, IsExactAtEveryInstruction) {
  const ChainCode code = Compile(jit, "query", cfi);
  const auto workload = [&] { code.Run([] {}); };
  const StepReport report =
      SingleStep(workload, {.capture_options = Options()});
  EXPECT_THAT(report.pcs, testing::IsSupersetOf({code.outer, code.inner}));
  EXPECT_EQ(report.exact(), report.steps()) << report;
}

// Each module may get the addresses of the last, but has other frame sizes.
TEST_P(Orc, ForgetsRemovedCode) {
  const ChainCode kept = Compile(jit, "kept", cfi);
  for (int i = 0; i < 4; ++i) {
    const std::string name = "query" + std::to_string(i);
    const ChainCode code = Compile(jit, name, cfi, 40 + 16 * i);
    ExpectKnown(code, name);
    jit.Remove(name);
    ExpectForgotten(code.inner);
  }
  ExpectKnown(kept, "kept");
  storage.reset();
  ExpectForgotten(kept.outer);
}

TEST_P(Orc, FollowsCodeToAnotherResourceTracker) {
  const ChainCode code = Compile(jit, "first", cfi);
  jit.Add("data", "@counter = global i64 0");
  jit.Lookup("counter");
  jit.Transfer("first", "data");
  ExpectKnown(code, "first");
  jit.Remove("data");
  ExpectForgotten(code.outer);
}

const auto kLinkers = Values(Linker::kRtdyld, Linker::kJitLink);

INSTANTIATE_TEST_SUITE_P(Attached, Orc,
                         Combine(Values(Audience::kUnspool), kLinkers,
                                 Values(Cfi::kEhFrame, Cfi::kDebugFrame,
                                        Cfi::kNone)),
                         NameOf);

// JITLink lists only objects that have debug info.
INSTANTIATE_TEST_SUITE_P(
    Gdb, Orc,
    Values(Variant{Audience::kGdb, Linker::kRtdyld, Cfi::kEhFrame},
           Variant{Audience::kGdb, Linker::kRtdyld, Cfi::kDebugFrame},
           Variant{Audience::kGdb, Linker::kRtdyld, Cfi::kNone},
           Variant{Audience::kGdb, Linker::kJitLink, Cfi::kEhFrameAndDebugInfo},
           Variant{Audience::kGdb, Linker::kJitLink, Cfi::kDebugFrame}),
    NameOf);

INSTANTIATE_TEST_SUITE_P(Hooked, Orc,
                         Combine(Values(Audience::kNobody), kLinkers,
                                 Values(Cfi::kEhFrame)),
                         NameOf);

TEST(Hooked, ExceptionsStillPassThroughGeneratedCode) {
  for (const Linker linker : {Linker::kRtdyld, Linker::kJitLink}) {
    OrcJit jit(linker, Audience::kNobody);
    const ChainCode code = Compile(jit, "query", Cfi::kEhFrame);
    EXPECT_EQ(JitPlace(code.inner).status, UNSPOOL_JIT_OK);
    EXPECT_THROW(code.Run([] { throw std::range_error("from the callback"); }),
                 std::range_error);

    const unspool_frame frame = {code.inner, 0, 0, 0};
    EXPECT_TRUE(HasCfi(frame));
    jit.Remove("query");
    EXPECT_FALSE(HasCfi(frame));
  }
}

// Otherwise the other suites would prove nothing.
TEST(Unhooked, CodeThatNobodyIsToldOfIsUnknown) {
  OrcJit jit(Linker::kRtdyld, Audience::kNobody);
  const ChainTrace chain(Compile(jit, "query", Cfi::kEhFrame), kCfiOnly);
  EXPECT_TRUE(chain.StopsInGeneratedCode()) << chain;
}

TEST(StaticLlvm, DoesNotExportItsDescriptor) {
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "__jit_debug_descriptor"), nullptr);
}

}  // namespace
}  // namespace unspool::test
