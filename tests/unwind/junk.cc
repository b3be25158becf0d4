#include "tests/unwind/junk.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tests/support/check.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"

namespace unspool::test {

namespace {

// No cheap call tells whether a page is executable. So outside the modules,
// data whose bytes spell a call passes for code.
bool CouldBeGeneratedCode(uintptr_t pc) {
  Dl_info module = {};
  return dladdr(reinterpret_cast<void*>(pc - 1), &module) == 0;
}

}  // namespace

MemoryMap::MemoryMap() {
  CheckCall(pipe(pipe_.data()) == 0, "pipe");
  std::ifstream maps("/proc/self/maps");
  CheckCall(maps.is_open(), "/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping = {};
    char dash = 0;
    std::string permissions;
    std::istringstream(line) >> std::hex >> mapping.begin >> dash >>
        mapping.end >> permissions;
    mapping.executable = permissions.at(2) == 'x';
    mapping.is_vvar = line.find("[vvar") != std::string::npos;
    mappings_.push_back(mapping);
  }
}

MemoryMap::~MemoryMap() {
  for (const int end : pipe_) close(end);
}

const MemoryMap::Mapping* MemoryMap::Find(uintptr_t address) const {
  for (const Mapping& mapping : mappings_) {
    if (address >= mapping.begin && address < mapping.end) return &mapping;
  }
  return nullptr;
}

bool MemoryMap::IsCode(uintptr_t address) const {
  const Mapping* mapping = Find(address);
  return mapping != nullptr && mapping->executable;
}

bool MemoryMap::IsReadable(uintptr_t address) const {
  // Below the main thread's stack, the write would itself create the mapping.
  for (const Mapping* mapping : {Find(address), Find(address + 7)}) {
    if (mapping == nullptr || mapping->is_vvar) return false;
  }
  uintptr_t word = 0;
  // The raw call keeps a sanitizer from checking the address first.
  const long copied = syscall(SYS_write, pipe_[1], address, sizeof word);
  if (copied > 0) CheckCall(read(pipe_[0], &word, copied) == copied, "read");
  return copied == sizeof word;
}

bool MemoryMap::AddressFitsEnd(const FullTrace& trace) const {
  const uintptr_t address = trace.result.address;
  const Frames frames = trace.frames();
  switch (trace.result.end) {
    case UNSPOOL_END_ROOT:
    case UNSPOOL_END_ZERO_RETURN_ADDRESS:
      return address == 0;
    case UNSPOOL_END_BUFFER_FULL:
      return address == 0 && frames.size() == kMaxFrames;
    case UNSPOOL_END_NO_RULE:
    case UNSPOOL_END_BAD_CFI:
    case UNSPOOL_END_UNKNOWN_REGISTER:
      return !frames.empty() && address == frames.back().pc;
    case UNSPOOL_END_UNREADABLE_MEMORY:
      return !IsReadable(address);
    case UNSPOOL_END_BAD_RETURN_ADDRESS:
      // The padding around a module's code is executable, yet no code.
      return !IsCode(address - 1) || !HasCfi({address, 0, 0, 1});
    case UNSPOOL_END_NO_PROGRESS:
      return !frames.empty();
    default:
      return false;
  }
}

std::string MemoryMap::FindFault(const FullTrace& trace) const {
  if (trace.result.count < 0 || trace.result.count > kMaxFrames) {
    return "the count is out of range";
  }
  if (!AddressFitsEnd(trace)) return "the end does not fit its address";
  const Frames frames = trace.frames();
  for (size_t i = 1; i < frames.size(); ++i) {
    for (const unspool_frame& inner : frames.first(i)) {
      if (inner.is_return_address == frames[i].is_return_address &&
          inner.pc == frames[i].pc && inner.sp == frames[i].sp) {
        return "the walk went in a circle";
      }
    }
    if (frames[i].is_return_address == 0) continue;
    if (!IsCode(frames[i].pc - 1) && !IsCode(frames[i].pc) &&
        !(CouldBeGeneratedCode(frames[i].pc) && i + 1 == frames.size())) {
      return "a return address does not point to code";
    }
  }
  return "";
}

JunkSource::JunkSource(uint64_t seed) : random_(seed) {
  forbidden_.Protect(PROT_NONE);
  const int empty_file = memfd_create("empty", 0);
  CheckCall(
      mmap(truncated_.bytes().data(), truncated_.bytes().size(), PROT_READ,
           MAP_SHARED | MAP_FIXED, empty_file, 0) != MAP_FAILED,
      "mmap");
  close(empty_file);
  for (const MemoryMap::Mapping& mapping : map_.mappings()) {
    if (mapping.executable) code_.push_back(mapping);
  }
  RunInHandler([&](ucontext_t& /*context*/) {
    real_.result = LibgccCapture(real_.buffer.data(), kMaxFrames, 0, 0);
  });
  FillStacks();
}

void JunkSource::FillStacks() {
  for (uintptr_t& word : noise_.words()) word = AnyValue();
  for (uintptr_t& word : plausible_.words()) {
    word = Below(3) == 0 ? AddressOf(&word) + 8 * Below(64) : CodeAddress();
  }
  // The first half holds frame records that link to themselves or backwards.
  const std::span<uintptr_t> words = cycles_.words();
  const size_t half = words.size() / 2;
  for (size_t i = 0; i < half; i += 2) {
    words[i] = AddressOf(&words[i]) - 16 * Below(3);
    words[i + 1] = CodeAddress();
  }
  // The second holds signal frames that, whatever their layout, often resume
  // at the trampoline with their own sp or a neighbour's.
  const Frames real = real_.frames();
  const auto interrupted = std::find_if(
      real.begin(), real.end(),
      [](const unspool_frame& frame) { return frame.is_return_address == 0; });
  const uintptr_t trampoline = std::prev(interrupted)->pc;
  for (size_t i = half; i < words.size(); i += 2) {
    words[i] = AddressOf(&words[half + (i - half) / 64 * 64]);
    words[i + 1] = trampoline;
  }
}

uintptr_t JunkSource::Within(uintptr_t begin, uintptr_t end) {
  return begin + Below(end - begin);
}

uintptr_t JunkSource::WordIn(const GuardedMemory& memory) {
  return Within(memory.begin(), memory.end()) & ~uintptr_t{7};
}

uintptr_t JunkSource::CodeAddress() {
  if (Below(2) == 0) return real_.buffer[Below(real_.result.count)].pc;
  const MemoryMap::Mapping& code = code_[Below(code_.size())];
  return Within(code.begin, code.end);
}

uintptr_t JunkSource::StackAddress() {
  const MemoryMap::Mapping& mapping =
      map_.mappings()[Below(map_.mappings().size())];
  const uintptr_t own_sp = real_.buffer[Below(real_.result.count)].sp;
  switch (Below(12)) {
    case 0:
      return WordIn(noise_);
    case 1:
    case 2:
      return WordIn(plausible_);
    case 3:
    case 4:
      return WordIn(cycles_);
    case 5:
      return WordIn(Below(2) == 0 ? forbidden_ : truncated_);
    case 6:  // Across the edge of a guard page, at any alignment.
      return (Below(2) == 0 ? plausible_.begin() : plausible_.end()) - 64 +
             Below(128);
    case 7:  // The same for any mapping: stacks, guards, holes, devices.
      return (Below(2) == 0 ? mapping.begin : mapping.end) - 64 + Below(128);
    case 8:
      return Within(mapping.begin, mapping.end);
    case 9:  // Where this thread's stack may grow to, and beyond.
      return own_sp - 8 * Below(size_t{1} << 21);
    default:
      return own_sp + 8 * Below(16);
  }
}

uintptr_t JunkSource::AnyValue() {
  switch (Below(8)) {
    case 0:
      return Below(2) * Below(4096);
    case 1:
      return ~Below(4096);
    case 2:
      return random_();
    case 3:  // A user address, almost surely unmapped.
      return random_() >> 17;
    case 4:
    case 5:
      return CodeAddress();
    default:
      return StackAddress();
  }
}

unspool_registers JunkSource::NextRegisters() {
  unspool_registers registers = {};
  registers.pc = Below(4) == 0 ? AnyValue() : CodeAddress();
  registers.sp = Below(4) == 0 ? AnyValue() : StackAddress();
  registers.fp = Below(2) == 0 ? AnyValue() : registers.sp + 8 * Below(8);
  registers.is_return_address = Below(2);
  registers.other_known = Below(2) * random_();
  for (uintptr_t& value : registers.other) value = AnyValue();
  return registers;
}

ucontext_t JunkSource::NextContext() {
  ucontext_t context;
  // The pointers in it, to FPU state and to a signal stack, are junk as well.
  std::memset(&context, static_cast<int>(Below(256)), sizeof context);
  context.uc_stack.ss_sp = reinterpret_cast<void*>(StackAddress());
  context.uc_stack.ss_size = AnyValue();
  context.uc_stack.ss_flags = static_cast<int>(Below(3));
  for (greg_t& value : RegisterWords(context)) {
    value = static_cast<greg_t>(AnyValue());
  }
  SetRegisters(context, NextRegisters());
  return context;
}

}  // namespace unspool::test
