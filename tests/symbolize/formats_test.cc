// Every way that debug info is stored, against llvm-symbolizer.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "symbolize/symbolizer.h"
#include "tests/support/source_line.h"
#include "tests/symbolize/fixture.h"
#include "tests/symbolize/oracle.h"

namespace unspool::test {
namespace {

using symbolize::Answer;
using symbolize::Place;
using symbolize::Places;
using symbolize::Symbolizer;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct Format {
  const char* name;
  const char* compiler;
  // Turns a copy of the program, "changed", into what is tested.
  const char* change = "";
};

void PrintTo(const Format& format, std::ostream* out) {
  *out << format.compiler;
}

constexpr char kSeparate[] =
    "objcopy --only-keep-debug changed changed.debug; strip changed;";

const Format kFormats[] = {
    {"Gcc4", "g++ -O2 -gdwarf-4"},
    {"Gcc5", "g++ -O2 -gdwarf-5"},
    {"Gcc5Unoptimised", "g++ -O0 -gdwarf-5 -no-pie"},
    {"Gcc5WithLto", "g++ -O2 -gdwarf-5 -flto"},
    {"Gcc5WithTypeUnits", "g++ -O2 -gdwarf-5 -fdebug-types-section"},
    {"Clang4", "clang++ -O2 -gdwarf-4 -fuse-ld=lld"},
    {"Clang5", "clang++ -O2 -gdwarf-5 -fuse-ld=lld"},
    {"Clang5With64Bits", "clang++ -O2 -gdwarf-5 -gdwarf64 -fuse-ld=lld"},
    {"ClangLinesOnly", "clang++ -O2 -gline-tables-only -fuse-ld=lld"},
    {"Zlib", "g++ -O2 -g", "objcopy --compress-debug-sections=zlib changed"},
    {"ZlibGnu", "g++ -O2 -g",
     "objcopy --compress-debug-sections=zlib-gnu changed"},
    {"Zstd", "g++ -O2 -g", "objcopy --compress-debug-sections=zstd changed"},
    {"Dwz", "g++ -O2 -g", "cp app twin; dwz -m shared.debug changed twin"},
    {"Dwz4", "g++ -O2 -gdwarf-4",
     "cp app twin; dwz -m $PWD/shared.debug changed twin"},
    {"DwzStandard", "g++ -O2 -g",
     "cp app twin; dwz --dwarf-5 -m shared.debug changed twin"},
    {"GccSplit4", "g++ -O2 -gdwarf-4 -gsplit-dwarf"},
    {"GccSplit5", "g++ -O2 -gdwarf-5 -gsplit-dwarf"},
    {"ClangSplit4", "clang++ -O2 -gdwarf-4 -gsplit-dwarf -fuse-ld=lld"},
    {"ClangSplit5", "clang++ -O2 -gdwarf-5 -gsplit-dwarf -fuse-ld=lld"},
    {"Package4", "g++ -O2 -gdwarf-4 -gsplit-dwarf",
     "dwp *.dwo -o changed.dwp; mkdir away; mv *.dwo away"},
    {"Package5", "clang++ -O2 -gdwarf-5 -gsplit-dwarf -fuse-ld=lld",
     "llvm-dwp-14 *.dwo -o changed.dwp; mkdir away; mv *.dwo away"},
};

class Formats : public testing::TestWithParam<Format> {};

// The chain that the source itself says there is.
void ExpectEntryChain(const std::vector<Places>& found,
                      const std::string& folder) {
  const auto at = [&](const char* function, const std::string& file,
                      const char* marker) {
    const std::string path = "tests/symbolize/fixtures/" + file;
    return testing::AllOf(
        Field(&Place::function, HasSubstr(function)),
        Field(&Place::line, LineOf(path, marker)),
        Field(&Place::file,
              testing::ResultOf(
                  [](const std::string& name) { return AbsolutePath(name); },
                  AbsolutePath(folder + "/" + path))));
  };
  EXPECT_THAT(found, Contains(ElementsAre(
                         at("Inner", "lib/shapes.h", "Inner calls Opaque."),
                         at("Outer", "lib/shapes.h", "Outer calls Inner."),
                         at("Entry", "first.cc", "Entry calls Outer."))));
}

TEST_P(Formats, GiveTheChainsThatLlvmGives) {
  const std::string folder = BuildFixture(GetParam().compiler);
  Shell(folder, std::string("cp app changed\n") + GetParam().change);
  // LLVM gives _init, in a section of its own, the name of another file.
  const std::vector<uint64_t> sites = CallSites(folder + "/app", ".text");
  const Answer answer = Symbolizer({}).Find({folder + "/changed"}, sites);
  EXPECT_TRUE(answer.problem.ok()) << answer.problem.message();
  ExpectEntryChain(answer.places, folder);
  Shell(folder, "[ ! -d away ] || mv away/* .");
  const Agreement agreement =
      CompareWithLlvm(folder + "/app", sites, answer.places);
  EXPECT_EQ(agreement.agreed, agreement.total) << agreement.first_differences;
  EXPECT_GE(agreement.with_inlining, 8);
}

INSTANTIATE_TEST_SUITE_P(, Formats, testing::ValuesIn(kFormats),
                         [](const auto& format) { return format.param.name; });

// LLVM 14 is no oracle here: it believes in the discarded function.
TEST(DiscardedCode, LendsItsNameAndLinesToNothing) {
  const uint32_t first_line =
      LineOf("tests/symbolize/fixtures/first.cc", "int Discarded");
  for (const std::string flags :
       {"-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -fuse-ld=gold",
        "-gdwarf-5 -fuse-ld=lld"}) {
    const std::string folder =
        BuildFixture("g++ -O2 -DWITH_DISCARDED " + flags);
    const Answer answer =
        Symbolizer({}).Find({folder + "/app"}, CallSites(folder + "/app"));
    ExpectEntryChain(answer.places, folder);
    for (const Places& places : answer.places) {
      for (const Place& place : places) {
        EXPECT_THAT(place.function, Not(HasSubstr("Discarded")));
        EXPECT_FALSE(place.file.ends_with("first.cc") &&
                     place.line - first_line < 4)
            << flags;
      }
    }
  }
}

class DebugFile : public testing::Test {
 protected:
  void Build(const std::string& flags, const std::string& script) {
    folder_ = BuildFixture("g++ -O2 -g " + flags);
    sites_ = CallSites(folder_ + "/app");
    Shell(folder_, "mkdir store; cp app changed;" + script);
  }

  Answer Find(size_t memory_limit = 1 << 30) const {
    return Symbolizer({{folder_ + "/store"}, memory_limit})
        .Find({folder_ + "/changed"}, sites_);
  }

  static void ExpectNamesOnly(const Answer& answer) {
    EXPECT_THAT(answer.places, Contains(ElementsAre(Place{"Entry"})));
    EXPECT_THAT(answer.places,
                Contains(ElementsAre(
                    Field(&Place::function, HasSubstr("WithColdPart")))));
    EXPECT_THAT(answer.places, Each(Each(Field(&Place::line, 0))));
  }

  std::string folder_;
  std::vector<uint64_t> sites_;
};

TEST_F(DebugFile, IsFoundByBuildId) {
  Build("", std::string(kSeparate) + R"(
    id=$(readelf -n changed | sed -n 's/.*Build ID: //p')
    mkdir -p store/.build-id/${id:0:2}; mv changed.debug store/.build-id/${id:0:2}/${id:2}.debug)");
  ExpectEntryChain(Find().places, folder_);
}

TEST_F(DebugFile, IsFoundUnderAnyNameInAGivenFolder) {
  Build("", std::string(kSeparate) +
                "mkdir store/v2; cp changed store/stripped; mv changed.debug "
                "store/v2/x");
  ExpectEntryChain(Find().places, folder_);
}

TEST_F(DebugFile, IsFoundByLinkAndChecksum) {
  Build("-Wl,--build-id=none",
        std::string(kSeparate) +
            "objcopy --add-gnu-debuglink=changed.debug changed; mkdir .debug; "
            "mv changed.debug .debug");
  ExpectEntryChain(Find().places, folder_);
  Shell(folder_, "echo >> .debug/changed.debug");
  EXPECT_THAT(Find().places, Each(IsEmpty()));
}

TEST_F(DebugFile, OfAnotherBuildIsNotUsed) {
  const std::string other = BuildFixture("g++ -O1 -g");
  Build("", std::string(kSeparate) +
                "objcopy --add-gnu-debuglink=changed.debug changed; cp " +
                other + "/app changed.debug");
  EXPECT_THAT(Find().places, Each(IsEmpty()));
}

TEST_F(DebugFile, SymbolsAloneGiveNames) {
  Build("", "strip --strip-debug changed");
  ExpectNamesOnly(Find());
}

TEST_F(DebugFile, MiniDebugInfoGivesNames) {
  Build("", std::string(kSeparate) +
                "strip --strip-debug changed.debug; xz changed.debug; objcopy "
                "--add-section .gnu_debugdata=changed.debug.xz changed");
  ExpectNamesOnly(Find());
}

TEST_F(DebugFile, AnExportedSymbolDoesNotNameItsStrippedNeighbours) {
  Build("-Wl,--export-dynamic-symbol=Entry", "strip changed");
  const Answer answer = Find();
  EXPECT_EQ(std::ranges::count(answer.places, Places{{"Entry"}}), 1);
  EXPECT_EQ(std::ranges::count(answer.places, Places{}), sites_.size() - 1);
}

TEST_F(DebugFile, SplitUnitOfAnotherBuildIsReportedAndNotUsed) {
  const std::string other = BuildFixture("g++ -O1 -g -gsplit-dwarf");
  Build("-gsplit-dwarf", "cp " + other + "/*.dwo .");
  const Answer answer = Find();
  EXPECT_THAT(answer.problem.message(),
              HasSubstr(".dwo' is missing or is of another build"));
  EXPECT_THAT(answer.places, Each(testing::SizeIs(testing::Le(1))));
}

TEST_F(DebugFile, MissingDwzFileIsReportedAndInventsNoName) {
  Build("", "cp app twin; dwz -m shared.debug changed twin; rm shared.debug");
  const Answer answer = Find();
  EXPECT_THAT(answer.problem.message(), HasSubstr("dwz"));
  EXPECT_THAT(answer.places,
              Each(Each(Field(&Place::function, Not(HasSubstr("DW_FORM"))))));
}

TEST_F(DebugFile, OverTheMemoryLimitGivesNamesAndSaysSo) {
  Build("",
        "head -c 1000000 /dev/zero > zeros; objcopy --update-section "
        ".debug_str=zeros changed");
  const Answer answer = Find(500000);
  EXPECT_THAT(answer.problem.message(),
              HasSubstr("memory limit of 500000 bytes"));
  ExpectNamesOnly(answer);
}

}  // namespace
}  // namespace unspool::test
