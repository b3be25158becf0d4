#include "profile/calls/targets.h"

#include <map>
#include <set>

#include "base/cpu.h"
#include "symbolize/names/demangler.h"

namespace unspool::profile {
namespace {

// The function itself goes on there, so that is no call of its own.
bool IsPart(std::string_view symbol) {
  return symbol.ends_with(".cold") ||
         symbol.find(".cold.") != std::string_view::npos ||
         symbol.find(".part.") != std::string_view::npos;
}

// Many kernels take the opcode of a VEX or EVEX instruction for a branch or a
// no-op, and emulate that in its place.
bool IsUnsafeToProbe(const std::string& code) {
  return cpu::kElfMachine == EM_X86_64 &&
         std::string_view("\xc4\xc5\x62").find(code[0]) !=
             std::string_view::npos;
}

void Locate(const symbolize::ElfFile& file, uint64_t address, Trap trap,
            CallTarget& target) {
  const auto segment = file.image().LoadedSegmentAt(address);
  const std::string code = file.ReadLoaded(address, 1);
  if (!segment || code.empty()) {
    target.fate = CallTarget::kNoSymbol;
  } else if (trap == Trap::kUprobe && IsUnsafeToProbe(code)) {
    target.fate = CallTarget::kUnsafeToProbe;
  } else {
    target.file_offset = address - segment->p_vaddr + segment->p_offset;
  }
}

std::map<uint64_t, CallTarget> MatchSymbols(
    const symbolize::SymbolIndex& symbols, const FunctionFilter& filter) {
  std::map<uint64_t, CallTarget> matches;
  symbols.ForEach([&](uint64_t address, std::string_view symbol, int type) {
    if (type != STT_FUNC && type != STT_GNU_IFUNC) return;
    std::string name = symbolize::Demangled(std::string(symbol));
    if (filter.Judge(name, symbol) == FunctionFilter::kUnmatched) return;
    CallTarget& target = matches[address];
    // Inner aliases are longer, as __GI___libc_malloc is.
    if (target.name.empty() || name.size() < target.name.size())
      target.name = std::move(name);
    if (type == STT_GNU_IFUNC) target.fate = CallTarget::kIndirect;
    if (IsPart(symbol)) target.fate = CallTarget::kPartOfAnother;
  });
  // Any of a function's names excludes it.
  symbols.ForEach([&](uint64_t address, std::string_view symbol, int /*type*/) {
    if (const auto found = matches.find(address);
        found != matches.end() &&
        filter.Excludes(symbolize::Demangled(std::string(symbol)), symbol))
      found->second.fate = CallTarget::kExcluded;
  });
  return matches;
}

// Returns the matches that the symbols do not show.
std::vector<CallTarget> MatchDebugInfo(
    symbolize::Module& module, const FunctionFilter& filter,
    std::map<uint64_t, CallTarget>& matches) {
  std::map<std::string, std::set<uint64_t>> addresses;
  module.ForEachFunction([&](std::string_view name, uint64_t address) {
    if (!name.empty()) addresses[std::string(name)].insert(address);
  });
  std::vector<CallTarget> others;
  for (auto& [symbol, starts] : addresses) {
    const bool is_inlined = starts.erase(0) != 0;
    bool lacks_symbol = false;
    for (const uint64_t start : starts) {
      lacks_symbol |= module.symbols().Find(start, "").name.empty();
      if (const auto found = matches.find(start); found != matches.end())
        found->second.is_also_inlined |= is_inlined;
    }
    if (!starts.empty() && !lacks_symbol) continue;
    std::string name = symbolize::Demangled(symbol);
    if (const auto verdict = filter.Judge(name, symbol);
        verdict != FunctionFilter::kUnmatched)
      others.push_back({std::move(name), verdict == FunctionFilter::kExcluded
                                             ? CallTarget::kExcluded
                                         : lacks_symbol
                                             ? CallTarget::kNoSymbol
                                             : CallTarget::kOnlyInlined});
  }
  return others;
}

}  // namespace

const char* DescribeFate(CallTarget::Fate fate) {
  switch (fate) {
    case CallTarget::kCounted:
      return "counted";
    case CallTarget::kExcluded:
      return "excluded";
    case CallTarget::kOnlyInlined:
      return "only inlined";
    case CallTarget::kNoSymbol:
      return "no symbol";
    case CallTarget::kIndirect:
      return "an IFUNC, so include its variants";
    case CallTarget::kPartOfAnother:
      return "a part of another function";
    case CallTarget::kUnsafeToProbe:
      return "starts with an instruction that is unsafe to probe";
    case CallTarget::kOverLimit:
      return "more than the system can watch";
  }
  return "";
}

void FileTargets::Fit(size_t& room) {
  for (CallTarget& target : targets) {
    if (target.fate != CallTarget::kCounted) continue;
    if (room == 0) {
      target.fate = CallTarget::kOverLimit;
    } else {
      --room;
    }
  }
}

FileTargets FindCallTargets(const symbolize::ModuleSource& source,
                            const CallChoice& choice,
                            symbolize::Detail detail) {
  const auto file = symbolize::OpenModuleFile(source);
  if (!file.ok()) return {};
  symbolize::Budget budget(choice.symbols.memory_limit, [] { return false; });
  symbolize::DebugFiles debug_files(choice.symbols.debug_directories,
                                    choice.symbols.download);
  symbolize::Module module(source, detail, debug_files, {&budget, false});
  std::map<uint64_t, CallTarget> matches =
      MatchSymbols(module.symbols(), choice.filter);
  std::vector<CallTarget> others =
      MatchDebugInfo(module, choice.filter, matches);
  FileTargets found = {{}, module.is_stripped()};
  for (auto& [address, target] : matches) {
    if (target.fate == CallTarget::kCounted)
      Locate(**file, address, choice.trap, target);
    found.targets.push_back(std::move(target));
  }
  std::ranges::move(others, std::back_inserter(found.targets));
  return found;
}

}  // namespace unspool::profile
