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

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_LLVM_ORC_JIT_H_
