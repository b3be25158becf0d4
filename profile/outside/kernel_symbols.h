// The running kernel's functions, from /proc/kallsyms.
#ifndef UNSPOOL_PROFILE_OUTSIDE_KERNEL_SYMBOLS_H_
#define UNSPOOL_PROFILE_OUTSIDE_KERNEL_SYMBOLS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace unspool::profile {

class KernelSymbols {
 public:
  struct Function {
    uint64_t start;
    std::string name;
  };

  KernelSymbols();

  // So it is where the system hides their addresses.
  bool empty() const { return functions_.empty(); }

  // Null outside the kernel's and its modules' code.
  const Function* FunctionAt(uint64_t address) const;

  // 0 if there is none.
  uint64_t AddressOf(std::string_view name) const;

  // Raw bytes. Empty if it cannot be read.
  static std::string BuildId();

 private:
  // In rising order.
  std::vector<Function> functions_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_KERNEL_SYMBOLS_H_
