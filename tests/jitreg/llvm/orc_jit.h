// A real ORC JIT behind an interface that needs none of LLVM's headers.
#ifndef UNSPOOL_TESTS_JITREG_LLVM_ORC_JIT_H_
#define UNSPOOL_TESTS_JITREG_LLVM_ORC_JIT_H_

#include <cstdint>
#include <memory>
#include <string>

namespace unspool::test {

enum class Linker : uint8_t { kRtdyld, kJitLink };

// Whom the JIT tells of its code, besides libgcc.
enum class Audience : uint8_t { kNobody, kUnspool, kGdb };

// LLVM's errors end the process.
class OrcJit {
 public:
  OrcJit(Linker linker, Audience audience);
  ~OrcJit();

  // Adds a module of textual IR, under a resource tracker called `name`.
  void Add(const std::string& name, const std::string& ir);
  uintptr_t Lookup(const std::string& symbol);
  void Remove(const std::string& name);
  void Transfer(const std::string& from, const std::string& to);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

enum class IrStage : uint8_t { kAsWritten, kOptimised };

// With no LLJIT, and in the large code model. The IR of that stage goes to
// `folder`. The code stays for good.
uintptr_t CompileWithOwnLayers(const std::string& ir, const std::string& symbol,
                               const std::string& folder, IrStage stage);

// The optimiser takes out the first block's add.
inline constexpr char kLoopIr[] = R"(
define i64 @sum_rows(i64* %row, i64 %count) {
start:
  %unused = add i64 %count, 1
  br label %loop
loop:
  %index = phi i64 [0, %start], [%next, %loop]
  %sum = phi i64 [-1, %start], [%total, %loop]
  %cell = load volatile i64, i64* %row
  %share = udiv i64 %sum, %cell
  %total = sub i64 %cell, %share
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %end
end:
  ret i64 %total
})";

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_LLVM_ORC_JIT_H_
