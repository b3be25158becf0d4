// A DWARF expression, after its length. The input is also its memory.
#include "cfi/expression.h"
#include "fuzz/harness.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const Memory memory = {input, 0};
  const auto evaluate = [&](ByteSource& bytes, std::optional<uint64_t> cfa,
                            uint8_t register_stride) {
    const StepLimit limit(100 * cfi::kMaxExpressionSteps);
    cfi::Registers registers;
    for (uint8_t number = 0; number < cpu::kRegisterCount;
         number += register_stride)
      registers.Set(number, number);
    const cfi::FrameSection section(bytes, {.bias = 1});
    return cfi::EvaluateExpression(section, 0, cfa, registers,
                                   MemoryReader::From(memory));
  };

  ByteSource in_place(input, 0x1000);
  const Memory section = {input, 0x1000};
  ByteSource copied(section.range(), MemoryReader::From(section));
  const cfi::Evaluation full = evaluate(in_place, 8, 1);
  const cfi::Evaluation same = evaluate(copied, 8, 1);
  FUZZ_CHECK(same.error == full.error &&
             (!full.ok() || same.value == full.value));

  // A register that is lost may cost the result, but never changes it.
  const cfi::Evaluation partial = evaluate(in_place, 8, 2);
  FUZZ_CHECK(partial.error == cfi::EvaluationError::kUnknownRegister ||
             (partial.error == full.error &&
              (!full.ok() || partial.value == full.value)));

  // Nor does a value at the bottom of the stack that it never touches.
  const cfi::Evaluation bare = evaluate(in_place, std::nullopt, 1);
  FUZZ_CHECK(!bare.ok() || !full.ok() || bare.value == full.value);
}

}  // namespace unspool::fuzz
