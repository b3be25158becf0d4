// C++ calls generated code, which calls generated code, which calls back.
#include <asmjit/x86.h>
#include <gmock/gmock.h>
#include <unspool/jit.h>

#include <algorithm>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tests/support/isolation.h"
#include "tests/support/single_step.h"

namespace unspool::test {
namespace {

using Function = int (*)();
using testing::ContainsRegex;

int Callback() { return 1; }

// The function keeps many values alive across its call, so asmjit saves and
// uses every register that it may.
Function CompileCallTo(asmjit::JitRuntime& runtime, Function callee,
                       unspool_jit_unwind unwind) {
  asmjit::CodeHolder holder;
  holder.init(runtime.environment());
  asmjit::x86::Compiler compiler(&holder);
  asmjit::FuncNode* node = compiler.addFunc(asmjit::FuncSignatureT<int>());
  if (unwind == UNSPOOL_JIT_UNWIND_FRAME_POINTER)
    node->frame().setPreservedFP();
  asmjit::x86::Gp values[16];
  for (asmjit::x86::Gp& value : values) {
    value = compiler.newInt32();
    compiler.mov(value, 1);
  }
  const asmjit::x86::Gp sum = compiler.newInt32();
  asmjit::InvokeNode* call = nullptr;
  compiler.invoke(&call, asmjit::imm(callee), asmjit::FuncSignatureT<int>());
  call->setRet(0, sum);
  for (const asmjit::x86::Gp& value : values) compiler.add(sum, value);
  compiler.ret(sum);
  compiler.endFunc();
  EXPECT_EQ(compiler.finalize(), asmjit::kErrorOk);
  Function function = nullptr;
  EXPECT_EQ(runtime.add(&function, &holder), asmjit::kErrorOk);

  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<const void*>(function);
  code.code_size = holder.codeSize();
  code.unwind = unwind;
  unspool_jit_handle handle = 0;
  EXPECT_EQ(unspool_jit_register(&code, &handle), UNSPOOL_JIT_OK);
  return function;
}

void ExpectAsmjitExact(unspool_jit_unwind unwind, unsigned options) {
  asmjit::JitRuntime runtime;
  const Function outer =
      CompileCallTo(runtime, CompileCallTo(runtime, Callback, unwind), unwind);
  int sum = 0;
  const StepReport report =
      SingleStep([&] { sum = outer(); }, {.capture_options = options});
  EXPECT_EQ(sum, 33);
  EXPECT_GT(report.without_cfi.steps(), 64);
  EXPECT_EQ(report.exact(), report.steps()) << report;
}

TEST_ISOLATED(Asmjit, RegisteredAsKeepingAFramePointer) {
  ExpectAsmjitExact(UNSPOOL_JIT_UNWIND_FRAME_POINTER,
                    UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS);
}

TEST_ISOLATED(Asmjit, RegisteredWithNothing) {
  ExpectAsmjitExact(UNSPOOL_JIT_UNWIND_NOTHING, UNSPOOL_NO_GUESS);
}

// A JIT-compiled pattern that calls `callout` once as it matches.
class Pattern {
 public:
  Pattern(int (*callout)(pcre2_callout_block*, void*), void* data) {
    int error = 0;
    PCRE2_SIZE offset = 0;

    code_ = pcre2_compile(Text("a(?C1)b"), PCRE2_ZERO_TERMINATED, 0, &error,
                          &offset, nullptr);
    EXPECT_EQ(pcre2_jit_compile(code_, PCRE2_JIT_COMPLETE), 0);
    pcre2_set_callout(context_, callout, data);
  }
  ~Pattern() {
    pcre2_match_context_free(context_);
    pcre2_match_data_free(match_);
    pcre2_code_free(code_);
  }

  bool Match() {
    return pcre2_jit_match(code_, Text("ab"), 2, 0, 0, match_, context_) > 0;
  }

 private:
  static PCRE2_SPTR Text(const char* text) {
    return reinterpret_cast<PCRE2_SPTR>(text);
  }

  pcre2_code* code_;
  pcre2_match_data* match_ = pcre2_match_data_create(2, nullptr);
  pcre2_match_context* context_ = pcre2_match_context_create(nullptr);
};

int MatchInner(pcre2_callout_block* /*block*/, void* inner) {
  return static_cast<Pattern*>(inner)->Match() ? 0 : 1;
}

int Innermost(pcre2_callout_block* /*block*/, void* /*data*/) { return 0; }

TEST_ISOLATED(Pcre2, ACalloutWithinACalloutHasItsExactTrace) {
  Pattern inner(Innermost, nullptr);
  Pattern outer(MatchInner, &inner);
  ASSERT_TRUE(outer.Match());
  const StepReport report =
      SingleStep([&] { outer.Match(); }, {.max_mismatches = 100'000});
  ASSERT_THAT(report.pcs, testing::Contains(AddressOf(Innermost)));
  EXPECT_GT(report.without_cfi.steps(), 100);
  EXPECT_EQ(std::ranges::count(report.without_cfi.mismatches,
                               AddressOf(Innermost), &Mismatch::pc),
            0)
      << report;
  EXPECT_EQ(report.wrong(), 0) << report;
}

TEST(Examples, PrintWholeTraces) {
  EXPECT_THAT(OutputOf({"examples/asmjit_backtrace"}),
              ContainsRegex("#1 filter_row at query.sql:3 [^\n]*\n"
                            "#2 scan_table at query.sql:2 .table.\n"
                            "#3 [^\n]*asmjit_backtrace.*reached the root"));
  EXPECT_THAT(OutputOf({"examples/pcre2_backtrace"}),
              ContainsRegex("in anonymous code [^\n]*\n"
                            "[^\n]*libpcre2[^\n]* .analysis.\n"
                            ".*pcre2_backtrace.*reached the root"));
}

}  // namespace
}  // namespace unspool::test
