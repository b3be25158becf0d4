#include "tests/jitreg/llvm/orc_jit.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/JITLink/EHFrameSupport.h>
#include <llvm/ExecutionEngine/Orc/DebugObjectManagerPlugin.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include <map>
#include <unspool/llvm_orc.hpp>

namespace unspool::test {
namespace {

namespace orc = llvm::orc;

const llvm::ExitOnError kCheck("LLVM: ");

llvm::Expected<std::unique_ptr<orc::ObjectLayer>> MakeJitLinkLayer(
    orc::ExecutionSession& session, const llvm::Triple& /*triple*/) {
  auto layer = std::make_unique<orc::ObjectLinkingLayer>(session);
  layer->addPlugin(std::make_unique<orc::EHFrameRegistrationPlugin>(
      session, std::make_unique<llvm::jitlink::InProcessEHFrameRegistrar>()));
  return layer;
}

void TellGdb(orc::LLJIT& jit, Linker linker) {
  if (linker == Linker::kRtdyld) {
    llvm::cast<orc::RTDyldObjectLinkingLayer>(jit.getObjLinkingLayer())
        .registerJITEventListener(
            *llvm::JITEventListener::createGDBRegistrationListener());
    return;
  }
  orc::ExecutionSession& session = jit.getExecutionSession();
  llvm::cast<orc::ObjectLinkingLayer>(jit.getObjLinkingLayer())
      .addPlugin(std::make_unique<orc::DebugObjectManagerPlugin>(
          session, std::make_unique<orc::EPCDebugObjectRegistrar>(
                       session, orc::ExecutorAddr::fromPtr(
                                    &llvm_orc_registerJITLoaderGDBWrapper))));
}

}  // namespace

struct OrcJit::State {
  std::unique_ptr<orc::LLJIT> jit;
  std::map<std::string, orc::ResourceTrackerSP> trackers;
};

OrcJit::OrcJit(Linker linker, Audience audience)
    : state_(std::make_unique<State>()) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  orc::LLJITBuilder builder;
  if (linker == Linker::kJitLink) {
    auto machine = kCheck(orc::JITTargetMachineBuilder::detectHost());
    machine.setRelocationModel(llvm::Reloc::PIC_);
    machine.setCodeModel(llvm::CodeModel::Small);
    builder.setJITTargetMachineBuilder(std::move(machine));
    builder.setObjectLinkingLayerCreator(MakeJitLinkLayer);
  }
  state_->jit = kCheck(builder.create());
  if (audience == Audience::kGdb) TellGdb(*state_->jit, linker);
  if (audience == Audience::kUnspool &&
      !AttachToOrc(state_->jit->getObjLinkingLayer())) {
    llvm::report_fatal_error("AttachToOrc does not know the layer");
  }
}

OrcJit::~OrcJit() = default;

void OrcJit::Add(const std::string& name, const std::string& ir) {
  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic problem;
  auto module = llvm::parseAssemblyString(ir, problem, *context);
  if (module == nullptr) llvm::report_fatal_error(problem.getMessage());
  const auto tracker = state_->trackers[name] =
      state_->jit->getMainJITDylib().createResourceTracker();
  kCheck(state_->jit->addIRModule(
      tracker, orc::ThreadSafeModule(std::move(module), std::move(context))));
}

uintptr_t OrcJit::Lookup(const std::string& symbol) {
  return kCheck(state_->jit->lookup(symbol)).getAddress();
}

void OrcJit::Remove(const std::string& name) {
  kCheck(state_->trackers.at(name)->remove());
}

void OrcJit::Transfer(const std::string& from, const std::string& to) {
  state_->trackers.at(from)->transferTo(*state_->trackers.at(to));
}

}  // namespace unspool::test
