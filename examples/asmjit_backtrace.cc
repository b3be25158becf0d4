// Registers functions from asmjit by their frame sizes, and prints a trace
// through them.
#include <asmjit/x86.h>
#include <unspool/jit.h>

#include <cstdlib>
#include <vector>

#include "examples/print_stack.h"

namespace {

using Function = void (*)();
namespace x86 = asmjit::x86;

[[noreturn]] void Fail(const char* why) {
  std::fprintf(stderr, "%s\n", why);
  std::exit(EXIT_FAILURE);
}

// Compiles a function that calls `callee`, as if from `line` of a query.
Function Compile(asmjit::JitRuntime& runtime, const char* name, uint32_t line,
                 Function callee) {
  asmjit::CodeHolder holder;
  holder.init(runtime.environment());
  x86::Assembler assembler(&holder);
  const auto offset = [&] { return static_cast<uint32_t>(assembler.offset()); };

  // A step follows each instruction that moves rsp.
  std::vector<unspool_jit_step> steps;
  assembler.sub(x86::rsp, 24);
  steps.push_back({offset(), 24, 0});
  const unspool_jit_position position = {offset(), line};
  assembler.mov(x86::rax, asmjit::imm(callee));
  assembler.call(x86::rax);
  assembler.add(x86::rsp, 24);
  steps.push_back({offset(), 0, 0});
  assembler.ret();

  Function function = nullptr;
  if (const asmjit::Error error = runtime.add(&function, &holder)) {
    Fail(asmjit::DebugUtils::errorAsString(error));
  }

  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<const void*>(function);
  code.code_size = holder.codeSize();
  code.name = name;
  code.unwind = UNSPOOL_JIT_UNWIND_STEPS;
  code.steps = steps.data();
  code.step_count = steps.size();
  code.positions = &position;
  code.position_count = 1;
  code.file = "query.sql";
  // A JIT that frees its code keeps this for unspool_jit_unregister.
  unspool_jit_handle handle = 0;
  if (const unspool_jit_status status = unspool_jit_register(&code, &handle)) {
    Fail(unspool_jit_status_name(status));
  }
  return function;
}

}  // namespace

int main() {
  asmjit::JitRuntime runtime;
  const Function filter = Compile(runtime, "filter_row", 3, PrintStack);
  Compile(runtime, "scan_table", 2, filter)();
}
