// The registers of one frame, of which some may be unknown. Signal-safe.
#ifndef UNSPOOL_CFI_REGISTERS_H_
#define UNSPOOL_CFI_REGISTERS_H_

#include <cstdint>

#include "cfi/cpu.h"

namespace unspool::cfi {

// Indexed by DWARF number. pc and sp are always known in a frame of a walk.
class Registers {
 public:
  bool Has(uint64_t number) const {
    return number < cpu::kRegisterCount && (known_ >> number & 1) != 0;
  }
  // Requires Has(number).
  uint64_t Get(uint8_t number) const { return values_[number]; }
  void Set(uint8_t number, uint64_t value) {
    values_[number] = value;
    known_ |= uint64_t{1} << number;
  }
  void Forget(uint8_t number) { known_ &= ~(uint64_t{1} << number); }
  void ForgetAll() { known_ = 0; }

  uint64_t pc() const { return values_[cpu::kPcRegister]; }
  uint64_t sp() const { return values_[cpu::kSpRegister]; }

 private:
  uint64_t known_ = 0;
  uint64_t values_[cpu::kRegisterCount];
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_REGISTERS_H_
