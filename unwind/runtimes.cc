#include "unwind/runtimes.h"

#include <atomic>

#include "base/checked_memory.h"
#include "elf/symbols.h"
#include "unwind/cpu.h"
#include "unwind/hotspot.h"
#include "unwind/known_modules.h"
#include "unwind/return_address.h"

namespace unspool {
namespace {

// The module that has V8 in it. A torn pair only fails a check.
std::atomic<uint64_t> v8_start = 0;
std::atomic<uint64_t> v8_end = 0;

std::atomic<uint32_t> frames_seen = 0;

AddressRange V8Module() {
  return {v8_start.load(std::memory_order_relaxed),
          v8_end.load(std::memory_order_relaxed)};
}

[[gnu::noinline]] void ExamineModule(uint64_t address) {
  Module module;
  if (!FindModule(address, Pinned::kNo, &module)) return;
  ByteSource bytes(module.mapping, CheckedCopier());
  const auto image = elf::Image::Open(bytes, module.identity.placement.header);
  if (!image) return;
  // v8::V8::GetVersion()
  if (elf::FindExportedSymbol(*image, module.bias, "_ZN2v82V810GetVersionEv")) {
    v8_start.store(module.mapping.start, std::memory_order_relaxed);
    v8_end.store(module.mapping.end, std::memory_order_relaxed);
  }
  hotspot::Examine(*image, module.bias);
}

// A runtime is loaded before its code runs, so the first search mostly finds
// it. Later ones are for a process that had other code without rules before.
[[gnu::noinline]] void SearchForRuntimes() {
  constexpr uint32_t kLongestWait = 4096;
  if (hotspot::IsFound() || !V8Module().empty()) return;
  const uint32_t seen = frames_seen.fetch_add(1, std::memory_order_relaxed);
  if (seen != 0 && seen != 16 && seen != 256 && seen % kLongestWait != 0)
    return;
  ForEachLinkMap(CheckedCopier(),
                 [](uint64_t /*address*/, const link_map& map) {
                   ExamineModule(reinterpret_cast<uint64_t>(map.l_ld));
                 });
}

// V8's built-ins are in its module, with no CFI, and may also be mapped again.
bool MayBeV8Code(uint64_t pc, const FoundRule& found) {
  const AddressRange module = V8Module();
  return !module.empty() && (found.code.empty() || module.Contains(pc));
}

// Generated code is called by its like, or by the C++ that enters it. The
// walker checks anonymous code itself, which takes system calls.
[[gnu::noinline]] bool MayHaveCalledV8Code(uint64_t address) {
  if (V8Module().Contains(address))
    return AsReturnAddress(address, {}).has_value();
  Module module;
  return !FindModule(address, Pinned::kNo, &module);
}

bool StepInV8(const WalkFrame& callee, const FoundRule& found,
              StackMemory& memory, WalkFrame* caller) {
  return MayBeV8Code(callee.registers.pc(), found) &&
         cpu::StepInV8(callee.registers, memory, &caller->registers) &&
         MayHaveCalledV8Code(caller->registers.pc());
}

[[gnu::noinline]] bool StepInHotSpot(const WalkFrame& callee,
                                     StackMemory& memory, WalkFrame* caller) {
  const std::optional<hotspot::Code> code =
      hotspot::CodeAt(callee.code().lookup_address());
  if (!code || !cpu::StepInHotSpot(*code, callee, memory, &caller->registers))
    return false;
  // Only at a call is the frame sure to have its usual shape.
  const uint64_t pc = caller->registers.pc();
  return (callee.code().is_return_address() && hotspot::IsInCodeCache(pc)) ||
         AsReturnAddress(pc, {});
}

}  // namespace

bool StepByRuntimeLayout(const WalkFrame& callee, const FoundRule& found,
                         StackMemory& memory, WalkFrame* caller) {
  const bool is_anonymous = found.code.empty();
  if (is_anonymous && cpu::KnowsRuntimeFrames()) SearchForRuntimes();
  caller->method = UNSPOOL_METHOD_RUNTIME;
  if (StepInHotSpot(callee, memory, caller)) return true;
  // Code that V8 was interrupted in may not have built its frame.
  if (callee.code().is_return_address() &&
      StepInV8(callee, found, memory, caller))
    return true;
  return !found.code_is_readable &&
         cpu::StepInLuaJitTrace(callee.registers, memory, &caller->registers) &&
         AsReturnAddress(caller->registers.pc(), {});
}

bool GuessByRuntimeLayout(const WalkFrame& callee, const FoundRule& found,
                          StackMemory& memory, WalkFrame* caller) {
  caller->method = UNSPOOL_METHOD_GUESS;
  if (const auto code = hotspot::CodeAt(callee.registers.pc())) {
    // The analysis gets through every epilogue, so this is the body.
    return code->kind == hotspot::Code::Kind::kFixedFrame &&
           callee.registers.pc() >= code->frame_is_built_at &&
           cpu::LeaveFixedFrame(*code, callee.registers, memory,
                                &caller->registers) &&
           AsReturnAddress(caller->registers.pc(), {});
  }
  if (!MayBeV8Code(callee.registers.pc(), found)) return false;
  // A bytecode handler has no frame, and jumps on to the next.
  if (cpu::UndoCall(callee.registers, memory, &caller->registers) &&
      AsReturnAddress(caller->registers.pc(), {}))
    return true;
  return StepInV8(callee, found, memory, caller);
}

bool IsPlantedReturnAddress(uint64_t address) {
  return hotspot::IsInInterpreter(address);
}

}  // namespace unspool
