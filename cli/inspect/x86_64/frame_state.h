// What the instructions along one path have done to a frame, and whether a row
// says so. It runs the machine of the unwinder's own analysis, with values told
// in terms of the function's entry.
#ifndef UNSPOOL_CLI_INSPECT_X86_64_FRAME_STATE_H_
#define UNSPOOL_CLI_INSPECT_X86_64_FRAME_STATE_H_

#include <functional>
#include <string>

#include "analysis/x86_64/machine.h"
#include "cli/inspect/declared_rules.h"

namespace unspool::cli {

enum class Verdict : uint8_t { kAgrees, kUndecided, kDisagrees };

class FrameState {
 public:
  // Takes a subject, its declared rule and the computed one.
  using Report = std::function<void(std::string, std::string, std::string)>;

  // For code that no known path leads to: its row is taken on trust.
  explicit FrameState(const DeclaredRules::Rule& rule);

  // Reports each rule where it starts to be wrong. What cannot be decided is
  // taken on trust from here on.
  Verdict Compare(const DeclaredRules::Rule& rule, const cpu::Instruction& next,
                  const Report& report);

  void Execute(const cpu::Instruction& instruction);
  void EndStackProbe() { machine_.Set(cpu::kRsp, machine_.Get(cpu::kR11)); }

 private:
  static constexpr uint8_t kCfaBit = cpu::kRegisterCount;

  Verdict JudgeCfa(const DeclaredRules::Rule& rule,
                   const cpu::Instruction& next, std::string* computed);
  Verdict JudgeRegister(const cfi::Row& row, uint8_t number,
                        std::string* computed);
  void Trust(const cfi::Row& row, uint8_t number);
  std::string ComputedCfa(uint8_t preferred) const;
  std::string ComputedPlace(uint8_t number) const;

  cpu::Machine machine_{nullptr};
  // A bit for each register, and kCfaBit: wrong at the last instruction.
  uint32_t wrong_ = 0;
  // Registers that the last instruction wrote, and the rule that it had.
  uint16_t written_ = 0;
  const DeclaredRules::Rule* last_rule_ = nullptr;
  bool cfa_was_right_ = false;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_X86_64_FRAME_STATE_H_
