#include "tests/unwind/fallback/agreement.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <iomanip>
#include <random>
#include <set>
#include <sstream>
#include <stdexcept>

#include "analysis/analysis.h"
#include "analysis/x86_64/instruction.h"
#include "cfi/frame_section.h"
#include "cfi/row_reader.h"
#include "cfi/search_table.h"

namespace unspool::test {
namespace {

using cfi::Row;
using cfi::RuleKind;

constexpr size_t kMaxDisagreementsKept = 1000;

// The readable segments of every loaded module.
class LoadedMemory {
 public:
  explicit LoadedMemory(uint64_t bias_of_interest) : bias_(bias_of_interest) {
    dl_iterate_phdr(
        [](dl_phdr_info* module, size_t /*size*/, void* self) {
          static_cast<LoadedMemory*>(self)->Add(*module);
          return 0;
        },
        this);
  }

  AddressRange eh_frame_hdr() const { return eh_frame_hdr_; }

  [[gnu::no_sanitize("address")]] bool Read(uint64_t address, void* out,
                                            size_t size) const {
    for (const AddressRange& segment : segments_) {
      if (!segment.Contains(address, size)) continue;
      const auto* bytes = reinterpret_cast<const volatile char*>(address);
      for (size_t i = 0; i < size; ++i) static_cast<char*>(out)[i] = bytes[i];
      return true;
    }
    return false;
  }

 private:
  void Add(const dl_phdr_info& module) {
    for (const auto& header : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      const auto range = AddressRange::Sized(module.dlpi_addr + header.p_vaddr,
                                             header.p_memsz);
      if (header.p_type == PT_LOAD && (header.p_flags & PF_R) != 0) {
        segments_.push_back({AlignDown(range.start, ByteSource::kChunkSize),
                             AlignUp(range.end, ByteSource::kChunkSize)});
      }
      if (header.p_type == PT_GNU_EH_FRAME && module.dlpi_addr == bias_) {
        eh_frame_hdr_ = range;
      }
    }
  }

  uint64_t bias_;
  std::vector<AddressRange> segments_;
  AddressRange eh_frame_hdr_;
};

// Each (register, offset) that some row of a function names.
using SaveSlots = std::set<std::pair<uint8_t, int32_t>>;

SaveSlots SaveSlotsOf(const cfi::FrameSection& section, const cfi::Fde& fde) {
  SaveSlots slots;
  for (cfi::RowReader rows(section, fde); rows.Next();) {
    for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
      if (rows.row().kinds[number] != RuleKind::kAtOffset) continue;
      slots.emplace(number, rows.row().operands[number]);
    }
  }
  return slots;
}

bool Contradicts(const Row& declared, const Row& inferred, uint8_t number,
                 const SaveSlots& slots, bool at_call) {
  const RuleKind kind = inferred.kinds[number];
  if (kind == RuleKind::kUndefined) return false;
  // Between a save and the next write, and after the restore, the value is in
  // both places, and compilers name either.
  if (!at_call && kind == RuleKind::kSameValue &&
      declared.kinds[number] == RuleKind::kAtOffset) {
    return false;
  }
  if (!at_call && kind == RuleKind::kAtOffset &&
      declared.kinds[number] == RuleKind::kSameValue) {
    return !slots.contains({number, inferred.operands[number]});
  }
  return kind != declared.kinds[number] ||
         (kind != RuleKind::kSameValue &&
          inferred.operands[number] != declared.operands[number]);
}

std::string Describe(const Row& row) {
  std::ostringstream text;
  text << "CFA=r" << +row.cfa_register << std::showpos << row.cfa_offset;
  for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
    const RuleKind kind = row.kinds[number];
    if (kind != RuleKind::kAtOffset && kind != RuleKind::kInRegister) continue;
    text << " r" << std::to_string(number)
         << (kind == RuleKind::kAtOffset ? "@" : "=r")
         << std::to_string(row.operands[number]);
  }
  return text.str();
}

class Judge {
 public:
  Judge(ByteSource& code, uint64_t bias, bool at_calls, Agreement* tally)
      : code_(code), bias_(bias), at_calls_(at_calls), tally_(*tally) {}

  void Compare(uint64_t function, uint64_t pc, const Row& declared,
               const SaveSlots& slots) {
    Row inferred;
    if (cfi::InferRow(code_, {pc, at_calls_}, &inferred) ==
        cfi::Inference::kNone) {
      ++tally_.no_answer;
      return;
    }
    const bool same_base = inferred.cfa_register == declared.cfa_register;
    bool differs = same_base && inferred.cfa_offset != declared.cfa_offset;
    bool lost_register = false;
    for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
      if (number != cpu::kPcRegister && !cpu::IsCalleeSaved(number)) continue;
      differs |= Contradicts(declared, inferred, number, slots, at_calls_);
      lost_register |= inferred.kinds[number] == RuleKind::kUndefined;
    }
    if (!differs) {
      ++(same_base ? tally_.agree : tally_.other_base);
      if (same_base && lost_register) ++tally_.lost_register;
      return;
    }
    ++tally_.disagree;
    if (function == last_reported_ ||
        tally_.disagreements.size() == kMaxDisagreementsKept) {
      return;
    }
    last_reported_ = function;
    std::ostringstream line;
    line << "0x" << std::hex << pc - bias_ << ": declared "
         << Describe(declared) << "; inferred " << Describe(inferred);
    tally_.disagreements.push_back(line.str());
  }

 private:
  ByteSource& code_;
  uint64_t bias_;
  bool at_calls_;
  Agreement& tally_;
  uint64_t last_reported_ = 0;
};

// Calls visit(pc, instruction, row) for what can execute in a function.
template <typename Visitor>
void ForEachInstruction(ByteSource& code, const cfi::FrameSection& section,
                        const cfi::Fde& fde, Visitor visit) {
  using cpu::Operation;
  uint64_t pc = fde.code.start;
  bool is_reached = true;
  for (cfi::RowReader rows(section, fde); rows.Next();) {
    const Row& row = rows.row();
    while (pc < rows.code().end) {
      const cpu::Instruction instruction = cpu::Decode(code, pc);
      if (instruction.next == 0) return;
      const Operation operation = instruction.operation;
      const bool is_padding = !is_reached && operation == Operation::kNop;
      if (!is_padding && operation != Operation::kStop && !row.is_root() &&
          row.cfa_kind == cfi::CfaKind::kRegisterOffset) {
        visit(pc, instruction, row);
      }
      is_reached = !is_padding && operation != Operation::kJump &&
                   operation != Operation::kReturn &&
                   operation != Operation::kCall &&
                   operation != Operation::kStop;
      pc = instruction.next;
    }
  }
}

uint64_t LoadAndFindBias(const std::string& soname) {
  void* handle = dlopen(soname.c_str(), RTLD_NOW | RTLD_LOCAL);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) {
    throw std::runtime_error(dlerror());
  }
  return map->l_addr;
}

}  // namespace

LibraryAgreement MeasureAgreement(const std::string& soname,
                                  int64_t sample_size) {
  const uint64_t bias = LoadAndFindBias(soname);
  const LoadedMemory memory(bias);
  ByteSource code(kAllAddresses, MemoryReader::From(memory));
  ByteSource header(memory.eh_frame_hdr(), MemoryReader::InPlace());
  const cfi::SearchTable table(header);
  ByteSource frames({table.eh_frame_address(), UINT64_MAX},
                    MemoryReader::From(memory));
  cfi::FrameSection section(frames, {.start = table.eh_frame_address(),
                                     .memory = MemoryReader::From(memory)});
  if (table.size() == 0) throw std::runtime_error(soname + " has no CFI");

  // Functions are drawn evenly and then thinned at one rate, which keeps every
  // instruction equally likely. On average one in 16 is a call.
  constexpr uint32_t kInstructionsPerCall = 16;
  std::vector<uint64_t> order(table.size());
  for (uint64_t i = 0; i < order.size(); ++i) order[i] = table[i].fde_address;
  std::mt19937 random(1);
  std::shuffle(order.begin(), order.end(), random);

  LibraryAgreement result;
  Judge instructions(code, bias, false, &result.instructions);
  Judge calls(code, bias, true, &result.return_addresses);
  const bool takes_all = sample_size == 0;
  for (const uint64_t address : order) {
    if (!takes_all && result.instructions.total() >= sample_size) break;
    const std::optional<cfi::Fde> fde = section.ReadFde(address);
    if (!fde) continue;
    const SaveSlots slots = SaveSlotsOf(section, *fde);
    ForEachInstruction(
        code, section, *fde,
        [&](uint64_t pc, const cpu::Instruction& instruction, const Row& row) {
          if (takes_all || random() % kInstructionsPerCall == 0) {
            instructions.Compare(address, pc, row, slots);
          }
          if (instruction.operation == cpu::Operation::kCall) {
            calls.Compare(address, instruction.next, row, slots);
          }
        });
  }
  return result;
}

std::ostream& operator<<(std::ostream& out, const Agreement& agreement) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(3) << agreement.total() << ": "
       << agreement.Percent(agreement.agree) << "% agree ("
       << agreement.Percent(agreement.lost_register) << "% lose a register), "
       << agreement.Percent(agreement.other_base) << "% other base, "
       << agreement.Percent(agreement.no_answer) << "% no answer, "
       << agreement.Percent(agreement.disagree) << "% disagree ("
       << agreement.disagree << ')';
  return out << text.str();
}

}  // namespace unspool::test
