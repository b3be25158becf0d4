// LLVM's demanglers of C++ and of Rust's v0 names, within a bound on memory.
#ifndef UNSPOOL_SYMBOLIZE_NAMES_LLVM_DEMANGLER_H_
#define UNSPOOL_SYMBOLIZE_NAMES_LLVM_DEMANGLER_H_

#include <string>
#include <string_view>

namespace unspool::symbolize {

// Whether the build has found LLVM's demangler. Without it, names that GCC's
// cannot read stay mangled.
bool HasLlvmDemangler();

// Empty if it fails.
std::string DemangleByLlvm(std::string_view name);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_NAMES_LLVM_DEMANGLER_H_
