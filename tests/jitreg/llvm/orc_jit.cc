#include "tests/jitreg/llvm/orc_jit.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Pass.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Scalar.h>

#if LLVM_VERSION_MAJOR >= 22
#include <llvm/ExecutionEngine/Orc/Debugging/ELFDebugObjectPlugin.h>
#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#else
#include <llvm/ExecutionEngine/JITLink/EHFrameSupport.h>
#include <llvm/ExecutionEngine/Orc/DebugObjectManagerPlugin.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#endif

#include <map>
#include <unspool/llvm_orc.hpp>

namespace unspool::test {
namespace {

namespace orc = llvm::orc;

const llvm::ExitOnError kCheck("LLVM: ");

std::unique_ptr<orc::ObjectLayer> MakeLayer(orc::ExecutionSession& session,
                                            Linker linker) {
  if (linker == Linker::kRtdyld)
    return std::make_unique<orc::RTDyldObjectLinkingLayer>(
        session, [](const auto&...) {
          return std::make_unique<llvm::SectionMemoryManager>();
        });
  auto layer = std::make_unique<orc::ObjectLinkingLayer>(session);
#if LLVM_VERSION_MAJOR >= 22
  layer->addPlugin(kCheck(orc::EHFrameRegistrationPlugin::Create(session)));
#else
  layer->addPlugin(std::make_unique<orc::EHFrameRegistrationPlugin>(
      session, std::make_unique<llvm::jitlink::InProcessEHFrameRegistrar>()));
#endif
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
#if LLVM_VERSION_MAJOR >= 22
  llvm::Error error = llvm::Error::success();
  auto plugin =
      std::make_unique<orc::ELFDebugObjectPlugin>(session, true, true, error);
  kCheck(std::move(error));
#else
  auto plugin = std::make_unique<orc::DebugObjectManagerPlugin>(
      session, std::make_unique<orc::EPCDebugObjectRegistrar>(
                   session, orc::ExecutorAddr::fromPtr(
                                &llvm_orc_registerJITLoaderGDBWrapper)));
#endif
  llvm::cast<orc::ObjectLinkingLayer>(jit.getObjLinkingLayer())
      .addPlugin(std::move(plugin));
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
  }
  builder.setObjectLinkingLayerCreator(
      [linker](orc::ExecutionSession& session, const auto&...) {
        return MakeLayer(session, linker);
      });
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
#if LLVM_VERSION_MAJOR >= 15
  return kCheck(state_->jit->lookup(symbol)).getValue();
#else
  return kCheck(state_->jit->lookup(symbol)).getAddress();
#endif
}

uintptr_t CompileWithOwnLayers(const std::string& ir, const std::string& symbol,
                               const std::string& folder, IrStage stage) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto machine = kCheck(orc::JITTargetMachineBuilder::detectHost());
  machine.setCodeModel(llvm::CodeModel::Large);
  auto& session = *new orc::ExecutionSession(
      kCheck(orc::SelfExecutorProcessControl::Create()));
  orc::ObjectLayer& objects = *MakeLayer(session, Linker::kRtdyld).release();
  AttachToOrc(objects);
  auto& compiler = *new orc::IRCompileLayer(
      session, objects, std::make_unique<orc::ConcurrentIRCompiler>(machine));
  auto& optimiser = *new orc::IRTransformLayer(
      session, compiler,
      [=](orc::ThreadSafeModule shared, orc::MaterializationResponsibility&) {
        shared.withModuleDo([&](llvm::Module& module) {
          if (stage == IrStage::kAsWritten)
            kCheck(AddIrDebugInfo(module, folder));
          llvm::legacy::PassManager passes;
          passes.add(llvm::createDeadCodeEliminationPass());
          passes.run(module);
          if (stage == IrStage::kOptimised)
            kCheck(AddIrDebugInfo(module, folder));
          if (llvm::verifyModule(module, &llvm::errs())) std::abort();
        });
        return llvm::Expected<orc::ThreadSafeModule>(std::move(shared));
      });
  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic problem;
  auto module = llvm::parseAssemblyString(ir, problem, *context);
  if (module == nullptr) llvm::report_fatal_error(problem.getMessage());
  module->setDataLayout(kCheck(machine.getDefaultDataLayoutForTarget()));
  orc::JITDylib& library = session.createBareJITDylib("main");
  kCheck(optimiser.add(
      library, orc::ThreadSafeModule(std::move(module), std::move(context))));
#if LLVM_VERSION_MAJOR >= 17
  return kCheck(session.lookup({&library}, symbol)).getAddress().getValue();
#else
  return kCheck(session.lookup({&library}, symbol)).getAddress();
#endif
}

void OrcJit::Remove(const std::string& name) {
  kCheck(state_->trackers.at(name)->remove());
}

void OrcJit::Transfer(const std::string& from, const std::string& to) {
  state_->trackers.at(from)->transferTo(*state_->trackers.at(to));
}

}  // namespace unspool::test
