// Follows every path through an FDE, running each instruction once. Code that
// no path reaches, such as a landing pad or a case of a switch, starts a new
// one.
#include "cli/inspect/cfi_check.h"

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "analysis/x86_64/call_site.h"
#include "cli/inspect/x86_64/frame_state.h"

namespace unspool::cli {
namespace {

using cpu::Operation;

class FdeCheck {
 public:
  FdeCheck(Binary& binary, const DeclaredRules& rules, AddressRange fde,
           CheckResult* result)
      : code_(binary.memory()),
        rules_(rules),
        fde_(fde),
        result_(*result),
        sizes_(fde.size()) {}

  void Run() {
    bool has_hidden_entries = true;
    bool is_out_of_step = false;
    for (uint64_t address = fde_.start; address < fde_.end;) {
      if (const uint8_t size = sizes_[address - fde_.start]) {
        address += size;
        is_out_of_step = false;
        continue;
      }
      const cpu::Instruction instruction = cpu::Decode(code_, address);
      // Nothing tells where the next instruction starts, as after one of APX.
      const bool is_unknown = instruction.next <= address;
      result_.undecided += is_unknown && !is_out_of_step;
      is_out_of_step |= is_unknown;
      const bool is_padding = is_unknown ||
                              instruction.operation == Operation::kNop ||
                              instruction.operation == Operation::kStop;
      if (is_padding || !has_hidden_entries || is_out_of_step) {
        result_.undecided += !is_padding;
        address = std::max(address + 1, instruction.next);
        continue;
      }
      // A part that was split off a function has many ways in.
      const DeclaredRules::Rule& rule = *rules_.At(address);
      Follow({address, FrameState(rule)});
      has_hidden_entries = has_hidden_entries_ |=
          rule.compact != cfi::CompactRule::FromFrameSize(0, 0);
    }
  }

 private:
  struct Path {
    uint64_t address;
    FrameState state;
    // The last instructions, oldest first. 0 for none.
    std::array<uint64_t, 4> trail = {};
    // It came past a call, which may never return.
    bool is_doubtful = false;
  };

  // What follows a call comes last, so that surer paths get there first.
  void Follow(const Path& first) {
    pending_ = {first};
    while (!pending_.empty()) {
      Path path = pending_.front();
      pending_.pop_front();
      while (Step(path)) {
      }
    }
  }

  Verdict Compare(Path& path, const DeclaredRules::Rule& rule,
                  const cpu::Instruction& instruction) {
    return path.state.Compare(
        rule, instruction,
        [&](std::string subject, std::string declared, std::string computed) {
          if (!reported_.insert(subject + " " + declared + " " + computed)
                   .second)
            return;
          std::vector<uint64_t> trail(path.trail.begin(), path.trail.end());
          std::erase(trail, 0);
          result_.disagreements.push_back(
              {path.address, trail, std::move(subject), std::move(declared),
               std::move(computed)});
        });
  }

  // Returns whether the path goes on.
  bool Step(Path& path) {
    const uint64_t address = path.address;
    const DeclaredRules::Rule* rule = rules_.At(address);
    const cpu::Instruction instruction = cpu::Decode(code_, address);
    if (rule == nullptr || instruction.next <= address) return false;
    if (!fde_.Contains(address) || sizes_[address - fde_.start] != 0) {
      if (!path.is_doubtful) Compare(path, *rule, instruction);
      return false;
    }
    sizes_[address - fde_.start] = instruction.next - address;
    path.is_doubtful &= instruction.operation == Operation::kNop;
    const Verdict verdict = Compare(path, *rule, instruction);
    ++(verdict == Verdict::kAgrees      ? result_.agree
       : verdict == Verdict::kUndecided ? result_.undecided
                                        : result_.disagree);

    std::shift_left(path.trail.begin(), path.trail.end(), 1);
    path.trail.back() = address;
    path.address = instruction.next;
    return Execute(path, *rule, address, instruction) &&
           fde_.Contains(path.address);
  }

  bool Execute(Path& path, const DeclaredRules::Rule& rule, uint64_t address,
               const cpu::Instruction& instruction) {
    const cpu::Operand& target = instruction.first;
    const bool is_direct = target.kind == cpu::Operand::Kind::kConstant;
    if (instruction.operation == Operation::kCall && is_direct &&
        target.value == instruction.next) {
      path.state.Execute({.first = target,
                          .written_registers = 1 << cpu::kRsp,
                          .operation = Operation::kPush});
      return true;
    }
    path.state.Execute(instruction);
    switch (instruction.operation) {
      case Operation::kBranch:
      case Operation::kJump:
        has_hidden_entries_ |= !is_direct;
        if (is_direct)
          pending_.push_front({target.value, path.state, path.trail});
        if (cpu::EndsStackProbe(code_, address, instruction))
          path.state.EndStackProbe();
        return instruction.operation == Operation::kBranch;
      case Operation::kCall:
        has_hidden_entries_ = true;
        if (MayReturn(rule, instruction))
          pending_.push_back({path.address, path.state, path.trail, true});
        return false;
      case Operation::kSystemCall:
        // Such as exit.
        path.is_doubtful = true;
        return rules_.At(path.address) == &rule;
      default:
        return instruction.operation != Operation::kReturn &&
               instruction.operation != Operation::kStop;
    }
  }

  // A call leaves the frame as it was, so another row after it is for other
  // code.
  bool MayReturn(const DeclaredRules::Rule& rule,
                 const cpu::Instruction& call) {
    constexpr int kMaxPadding = 8;
    uint64_t next = call.next;
    for (int i = 0; i < kMaxPadding; ++i) {
      const cpu::Instruction padding = cpu::Decode(code_, next);
      if (padding.operation != Operation::kNop) break;
      next = padding.next;
    }
    return fde_.Contains(next) && rules_.At(next) == &rule;
  }

  ByteSource& code_;
  const DeclaredRules& rules_;
  AddressRange fde_;
  CheckResult& result_;
  // Of the instructions that have been run, by offset.
  std::vector<uint8_t> sizes_;
  std::deque<Path> pending_;
  std::set<std::string> reported_;
  // If not, what no path reaches is data.
  bool has_hidden_entries_ = false;
};

}  // namespace

void CheckFde(Binary& binary, const DeclaredRules& rules, AddressRange fde,
              CheckResult* result) {
  for (auto code = std::ranges::upper_bound(binary.code(), fde.start, {},
                                            &AddressRange::end);
       code != binary.code().end() && code->start < fde.end; ++code)
    FdeCheck(binary, rules, fde.Intersection(*code), result).Run();
}

}  // namespace unspool::cli
