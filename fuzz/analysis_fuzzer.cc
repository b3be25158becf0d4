// Machine code, through instruction analysis and the disassembler. The input is
// also the stack.
#include "analysis/analysis.h"
#include "analysis/disassembly.h"
#include "analysis/x86_64/call_site.h"
#include "cfi/apply_row.h"
#include "fuzz/harness.h"

namespace unspool::fuzz {
namespace {

constexpr uint64_t kCodeAddress = 0x40'0000;
constexpr uint64_t kStackAddress = 0x7f'0000;

struct Result {
  cfi::Inference inference;
  cfi::Row row = {};

  bool operator==(const Result&) const = default;
};

Result Analyse(ByteSource& code, const cfi::AnalysisQuery& query,
               bool from_entry) {
  const StepLimit limit(4'000'000);
  Result result = {};
  result.inference = from_entry ? cfi::InferRowFromEntry(code, kCodeAddress,
                                                         query, &result.row)
                                : cfi::InferRow(code, query, &result.row);
  return result;
}

void CheckRow(const Result& result, const cfi::AnalysisQuery& query,
              const cfi::LiveFrame& live) {
  if (result.inference == cfi::Inference::kNone) return;
  FUZZ_CHECK(query.live != nullptr ||
             result.inference == cfi::Inference::kForAddress);
  FUZZ_CHECK(result.row.cfa_kind == cfi::CfaKind::kRegisterOffset &&
             !result.row.is_root());
  for (const cfi::RuleKind kind : result.row.kinds)
    FUZZ_CHECK(kind < cfi::RuleKind::kAtExpression);
  cfi::Registers caller;
  cfi::ApplyRow(result.row, nullptr, live.registers, live.memory, &caller);
}

void CheckDisassembly(Input input, ByteSource& code, uint64_t pc,
                      const cfi::Registers& registers) {
  const auto shown =
      cfi::Disassemble(AsText(input.subspan(pc - kCodeAddress)), pc);
  FUZZ_CHECK(cpu::Decode(code, pc).next == (shown ? pc + shown->size : 0));
  if (!shown) return;
  for (const cfi::MemoryOperand& operand : shown->memory())
    FUZZ_CHECK(operand.Address(registers, 0).has_value());
}

}  // namespace

void Fuzz(Input input) {
  if (input.size() < 2) return;
  const uint8_t flags = input.back();
  const uint64_t pc = kCodeAddress + input[input.size() - 2] % input.size();
  const Memory stack = {input, kStackAddress};
  cfi::Registers registers;
  for (uint8_t number = 0; number < cpu::kRegisterCount; ++number)
    registers.Set(
        number, (number % 2 == 0 ? kStackAddress : kCodeAddress) + 8 * number);
  registers.Set(cpu::kSpRegister, kStackAddress + (flags & 8));
  registers.Set(cpu::kPcRegister, pc);

  const cfi::LiveFrame live = {registers, MemoryReader::From(stack)};
  const cfi::AnalysisQuery query = {
      .pc = pc,
      .is_return_address = (flags & 1) != 0,
      .live = (flags & 2) != 0 ? &live : nullptr,
      .effort = (flags & 4) != 0 ? cfi::Effort::kThorough : cfi::Effort::kQuick,
      .may_be_v8 = (flags & 32) != 0};
  const Memory memory = {input, kCodeAddress};
  ByteSource in_place(input, kCodeAddress);
  ByteSource copied(memory.range(), MemoryReader::From(memory));
  const bool from_entry = (flags & 16) != 0;
  const Result result = Analyse(in_place, query, from_entry);
  FUZZ_CHECK(Analyse(copied, query, from_entry) == result);
  CheckRow(result, query, live);
  CheckDisassembly(input, in_place, pc, registers);
}

}  // namespace unspool::fuzz
