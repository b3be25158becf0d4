#include "tests/unwind/fallback/x86_64/jit.h"

#include <asmjit/x86.h>

#include <array>
#include <stdexcept>

namespace unspool::test {
namespace {

namespace x86 = asmjit::x86;
using Signature = asmjit::FuncSignatureT<int64_t, void*, int64_t>;

struct Arguments {
  x86::Gp callback;
  x86::Gp number;
};

Arguments Begin(x86::Compiler& cc, asmjit::FuncNode* function, JitFrame frame) {
  cc.addFunc(function);
  if (frame == JitFrame::kFramePointer) function->frame().setPreservedFP();
  if (frame == JitFrame::kRealigned) {
    cc.mov(cc.newStack(64, 64).cloneAdjusted(0), cc.newInt64());
  }
  Arguments arguments = {cc.newIntPtr(), cc.newInt64()};
  function->setArg(0, arguments.callback);
  function->setArg(1, arguments.number);
  return arguments;
}

void EmitSwitch(x86::Compiler& cc, const x86::Gp& selector,
                const x86::Gp& value, const asmjit::Label& table,
                std::array<asmjit::Label, 4>& cases) {
  const x86::Gp base = cc.newIntPtr();
  const x86::Gp target = cc.newIntPtr();
  cc.mov(target, selector);
  cc.and_(target, cases.size() - 1);
  cc.lea(base, x86::ptr(table));
  cc.movsxd(target, x86::dword_ptr(base, target, 2));
  cc.add(target, base);
  asmjit::JumpAnnotation* targets = cc.newJumpAnnotation();
  for (asmjit::Label& label : cases) targets->addLabel(label = cc.newLabel());
  cc.jmp(target, targets);
  const asmjit::Label done = cc.newLabel();
  for (size_t i = 0; i < cases.size(); ++i) {
    cc.bind(cases[i]);
    cc.add(value, i);
    cc.jmp(done);
  }
  cc.bind(done);
}

void EmitTerm(x86::Compiler& cc, asmjit::FuncNode* function, JitFrame frame) {
  const auto [callback, number] = Begin(cc, function, frame);
  std::array<x86::Gp, 18> ballast;
  for (x86::Gp& value : ballast) cc.mov(value = cc.newInt64(), number);
  const asmjit::Label table = cc.newLabel();
  std::array<asmjit::Label, 4> cases;
  const x86::Gp unused = cc.newInt64();
  cc.mov(unused, 0);
  EmitSwitch(cc, number, unused, table, cases);

  const x86::Gp result = cc.newInt64();
  asmjit::InvokeNode* call = nullptr;
  cc.invoke(&call, callback, asmjit::FuncSignatureT<int64_t, int64_t>());
  call->setArg(0, number);
  call->setRet(0, result);
  // An even number of equal values cancels out.
  for (const x86::Gp& value : ballast) cc.xor_(result, value);
  cc.ret(result);
  cc.endFunc();

  cc.bind(table);
  for (const asmjit::Label& label : cases) cc.embedLabelDelta(label, table, 4);
}

void EmitSum(x86::Compiler& cc, const asmjit::Label& term, JitFrame frame) {
  const auto [callback, count] = Begin(cc, cc.newFunc(Signature()), frame);
  const x86::Gp sum = cc.newInt64();
  const x86::Gp value = cc.newInt64();
  const asmjit::Label loop = cc.newLabel();
  const asmjit::Label done = cc.newLabel();
  cc.mov(sum, 0);
  cc.bind(loop);
  cc.sub(count, 1);
  cc.js(done);
  asmjit::InvokeNode* call = nullptr;
  cc.invoke(&call, term, Signature());
  call->setArg(0, callback);
  call->setArg(1, count);
  call->setRet(0, value);
  cc.add(sum, value);
  cc.jmp(loop);
  cc.bind(done);
  cc.ret(sum);
  cc.endFunc();
}

}  // namespace

JitSum* GenerateSum(JitFrame frame) {
  static asmjit::JitRuntime runtime;
  asmjit::CodeHolder code;
  code.init(runtime.environment());
  x86::Compiler cc(&code);
  asmjit::FuncNode* term = cc.newFunc(Signature());
  EmitSum(cc, term->label(), frame);
  EmitTerm(cc, term, frame);
  JitSum* sum = nullptr;
  asmjit::Error error = cc.finalize();
  if (error == asmjit::kErrorOk) error = runtime.add(&sum, &code);
  if (error != asmjit::kErrorOk) {
    throw std::runtime_error(asmjit::DebugUtils::errorAsString(error));
  }
  return sum;
}

}  // namespace unspool::test
