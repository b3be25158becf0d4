#include "profile/outside/kernel_symbols.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "elf/notes.h"

namespace unspool::profile {

KernelSymbols::KernelSymbols() {
  std::ifstream list("/proc/kallsyms");
  // "ADDRESS TYPE NAME", and perhaps a tab and its module.
  for (std::string line; std::getline(list, line);) {
    char* rest = nullptr;
    const uint64_t address = std::strtoull(line.c_str(), &rest, 16);
    const std::string_view fields = rest;
    if (address == 0 || fields.size() < 4 ||
        std::string_view("tTwW").find(fields[1]) == std::string_view::npos)
      continue;
    functions_.push_back(
        {address, std::string(fields.substr(3, fields.find('\t') - 3))});
  }
  std::ranges::stable_sort(functions_, {}, &Function::start);
}

const KernelSymbols::Function* KernelSymbols::FunctionAt(
    uint64_t address) const {
  // The list has no sizes, and may lack code that was generated.
  constexpr uint64_t kMaxSize = 64 << 10;
  const auto next =
      std::ranges::upper_bound(functions_, address, {}, &Function::start);
  return next != functions_.begin() && address - next[-1].start < kMaxSize
             ? &next[-1]
             : nullptr;
}

uint64_t KernelSymbols::AddressOf(std::string_view name) const {
  const auto found = std::ranges::find(functions_, name, &Function::name);
  return found != functions_.end() ? found->start : 0;
}

std::string KernelSymbols::BuildId() {
  std::ifstream file("/sys/kernel/notes");
  const std::string notes(std::istreambuf_iterator<char>(file), {});
  ByteSource bytes(
      {reinterpret_cast<const uint8_t*>(notes.data()), notes.size()}, 0);
  elf::NoteReader reader(bytes, bytes.range(), 4);
  while (const std::optional<elf::Note> note = reader.Next()) {
    if (note->Is(bytes, ELF_NOTE_GNU, NT_GNU_BUILD_ID))
      return notes.substr(note->description.start, note->description.size());
  }
  return "";
}

}  // namespace unspool::profile
