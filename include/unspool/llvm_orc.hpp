// Registers all that an LLVM ORC JIT compiles with unspool, until it is
// removed. Optional: it needs LLVM's headers, and works with LLVM 14 to 22.
//
//   auto jit = llvm::cantFail(llvm::orc::LLJITBuilder().create());
//   unspool::AttachToOrc(jit->getObjLinkingLayer());
#ifndef UNSPOOL_LLVM_ORC_HPP_
#define UNSPOOL_LLVM_ORC_HPP_

#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>
#include <unspool/jit.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace unspool {
namespace orc_internal {

// Registered objects, by the key under which LLVM will remove them.
class Registrations {
 public:
  // A failure costs only names and rules, so it must not fail the compilation.
  void Add(uint64_t key, llvm::StringRef object) {
    unspool_jit_handle handle = 0;
    const unspool_jit_status status =
        unspool_jit_register_object(object.data(), object.size(), &handle);
    const std::lock_guard<std::mutex> lock(mutex_);
    if (status == UNSPOOL_JIT_OK) {
      handles_[key].push_back(handle);
    } else if (status != UNSPOOL_JIT_NO_CODE) {
      llvm::errs() << "unspool: cannot register a JIT object: "
                   << unspool_jit_status_name(status) << '\n';
    }
  }

  void Remove(uint64_t key) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const unspool_jit_handle handle : Take(key)) {
      unspool_jit_unregister(handle);
    }
  }

  void Transfer(uint64_t from, uint64_t to) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (const unspool_jit_handle handle : Take(from)) {
      handles_[to].push_back(handle);
    }
  }

 private:
  std::vector<unspool_jit_handle> Take(uint64_t key) {
    std::vector<unspool_jit_handle> taken = std::move(handles_[key]);
    handles_.erase(key);
    return taken;
  }

  std::mutex mutex_;
  std::map<uint64_t, std::vector<unspool_jit_handle>> handles_;
};

class RtdyldListener : public llvm::JITEventListener {
 public:
  void notifyObjectLoaded(
      ObjectKey key, const llvm::object::ObjectFile& object,
      const llvm::RuntimeDyld::LoadedObjectInfo& loaded) override {
    const auto placed = loaded.getObjectForDebug(object);
    if (placed.getBinary() != nullptr) {
      registrations_.Add(key, placed.getBinary()->getData());
    }
  }

  void notifyFreeingObject(ObjectKey key) override {
    registrations_.Remove(key);
  }

 private:
  Registrations registrations_;
};

// A copy of JITLink's input, whose sections get the addresses that JITLink
// chooses. LLVM's own plugin does that only for objects with debug info.
class PlacedObject {
 public:
  // JITLink makes one block of each section. They are matched by their bytes,
  // since sections can share a name.
  PlacedObject(llvm::jitlink::LinkGraph& graph, llvm::StringRef input)
      : bytes_(input.str()) {
    auto file = llvm::object::ELF64LEFile::create(input);
    if (!file) {
      llvm::consumeError(file.takeError());
      return;
    }
    auto sections = file->sections();
    if (!sections) {
      llvm::consumeError(sections.takeError());
      return;
    }
    std::map<const char*, size_t> header_by_contents;
    for (const auto& section : *sections) {
      if (section.sh_type == llvm::ELF::SHT_NOBITS || section.sh_size == 0)
        continue;
      header_by_contents[input.data() + section.sh_offset] =
          reinterpret_cast<const char*>(&section) - input.data();
    }
    for (const llvm::jitlink::Block* block : graph.blocks()) {
      if (block->isZeroFill() || block->getSize() == 0) continue;
      const auto found = header_by_contents.find(block->getContent().data());
      if (found != header_by_contents.end()) headers_[block] = found->second;
    }
  }

  // Sections that JITLink has stripped keep the address 0.
  void Place(llvm::jitlink::LinkGraph& graph) {
    for (const llvm::jitlink::Block* block : graph.blocks()) {
      const auto found = headers_.find(block);
      if (found == headers_.end()) continue;
      const uint64_t address = block->getAddress().getValue();
      std::memcpy(
          &bytes_[found->second + offsetof(llvm::ELF::Elf64_Shdr, sh_addr)],
          &address, sizeof address);
    }
  }

  llvm::StringRef bytes() const { return bytes_; }

 private:
  std::string bytes_;
  // The offset of each block's section header.
  std::map<const llvm::jitlink::Block*, size_t> headers_;
};

class JitLinkPlugin : public llvm::orc::ObjectLinkingLayer::Plugin {
 public:
  using Work = llvm::orc::MaterializationResponsibility;

  void notifyMaterializing(Work& work, llvm::jitlink::LinkGraph& graph,
                           llvm::jitlink::JITLinkContext& /*context*/,
                           llvm::MemoryBufferRef input) override {
    // A graph that was built in memory has no object.
    if (input.getBufferSize() == 0) return;
    auto object = std::make_shared<PlacedObject>(graph, input.getBuffer());
    const std::lock_guard<std::mutex> lock(mutex_);
    pending_[&work] = std::move(object);
  }

  void modifyPassConfig(Work& work, llvm::jitlink::LinkGraph& /*graph*/,
                        llvm::jitlink::PassConfiguration& passes) override {
    const std::lock_guard<std::mutex> lock(mutex_);
    const auto found = pending_.find(&work);
    if (found == pending_.end()) return;
    passes.PostAllocationPasses.emplace_back(
        [object = found->second](llvm::jitlink::LinkGraph& graph) {
          object->Place(graph);
          return llvm::Error::success();
        });
  }

  llvm::Error notifyEmitted(Work& work) override {
    const std::shared_ptr<PlacedObject> object = TakePending(work);
    if (object == nullptr) return llvm::Error::success();
    return work.withResourceKeyDo([&](llvm::orc::ResourceKey key) {
      registrations_.Add(key, object->bytes());
    });
  }

  llvm::Error notifyFailed(Work& work) override {
    TakePending(work);
    return llvm::Error::success();
  }

  llvm::Error notifyRemovingResources(
#if LLVM_VERSION_MAJOR >= 16
      llvm::orc::JITDylib& /*library*/,
#endif
      llvm::orc::ResourceKey key) override {
    registrations_.Remove(key);
    return llvm::Error::success();
  }

  void notifyTransferringResources(
#if LLVM_VERSION_MAJOR >= 16
      llvm::orc::JITDylib& /*library*/,
#endif
      llvm::orc::ResourceKey to, llvm::orc::ResourceKey from) override {
    registrations_.Transfer(from, to);
  }

 private:
  std::shared_ptr<PlacedObject> TakePending(Work& work) {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::shared_ptr<PlacedObject> object = std::move(pending_[&work]);
    pending_.erase(&work);
    return object;
  }

  std::mutex mutex_;
  std::map<Work*, std::shared_ptr<PlacedObject>> pending_;
  Registrations registrations_;
};

// Notes the line at which each function and instruction is printed.
struct IrLines : llvm::AssemblyAnnotationWriter {
  void emitFunctionAnnot(const llvm::Function* function,
                         llvm::formatted_raw_ostream& out) override {
    lines[function] = out.getLine() + 1;
  }
  void emitInstructionAnnot(const llvm::Instruction* instruction,
                            llvm::formatted_raw_ostream& out) override {
    lines[instruction] = out.getLine() + 1;
  }

  llvm::DenseMap<const llvm::Value*, unsigned> lines;
};

inline void DescribeIr(llvm::Module& module, llvm::StringRef path,
                       llvm::StringRef text, const IrLines& printed) {
  llvm::SmallVector<llvm::StringRef, 0> lines;
  text.split(lines, '\n');
  llvm::DIBuilder builder(module);
  llvm::DIFile* const file = builder.createFile(
      llvm::sys::path::filename(path), llvm::sys::path::parent_path(path));
  builder.createCompileUnit(llvm::dwarf::DW_LANG_C, file, "unspool",
                            /*isOptimized=*/true, "", 0, "",
                            llvm::DICompileUnit::LineTablesOnly);
  llvm::DISubroutineType* const type =
      builder.createSubroutineType(builder.getOrCreateTypeArray({}));
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    // Comments come first.
    unsigned line = printed.lines.lookup(&function);
    while (line < lines.size() && lines[line - 1].take_front(6) != "define")
      ++line;
    llvm::DISubprogram* const scope =
        builder.createFunction(file, function.getName(), "", file, line, type,
                               line, llvm::DINode::FlagZero,
                               llvm::DISubprogram::SPFlagDefinition |
                                   llvm::DISubprogram::SPFlagOptimized);
    function.setSubprogram(scope);
    for (llvm::Instruction& instruction : llvm::instructions(function))
      instruction.setDebugLoc(llvm::DILocation::get(
          module.getContext(), printed.lines.lookup(&instruction), 0, scope));
  }
  builder.finalize();
  if (module.getModuleFlag("Debug Info Version") == nullptr)
    module.addModuleFlag(llvm::Module::Warning, "Debug Info Version",
                         llvm::DEBUG_METADATA_VERSION);
}

}  // namespace orc_internal

// Writes the module's IR to a new file in `folder`, which is made if need be,
// and gives the module debug info that refers to that file in place of any that
// it had. Call it before or after your optimiser, for the IR that you want to
// see. Returns the file's path. A failure costs only lines.
inline llvm::Expected<std::string> AddIrDebugInfo(llvm::Module& module,
                                                  const llvm::Twine& folder) {
  namespace fs = llvm::sys::fs;
  std::string name = module.getName().take_back(64).str();
  for (char& letter : name) letter = llvm::isAlnum(letter) ? letter : '_';
  llvm::SmallString<256> path;
  std::error_code error = fs::create_directories(folder);
  if (!error) error = fs::real_path(folder, path);
  if (error) return llvm::createFileError(folder, error);
  // Only the name is a pattern, since the folder's may have a % too.
  llvm::SmallString<128> unique;
  fs::createUniquePath(name + "-%%%%%%%%%%%%.ll", unique,
                       /*MakeAbsolute=*/false);
  llvm::sys::path::append(path, unique);
  llvm::raw_fd_ostream file(path, error, fs::CD_CreateNew);
  if (error) return llvm::createFileError(path, error);

  llvm::StripDebugInfo(module);
  std::string text;
  orc_internal::IrLines printed;
  llvm::raw_string_ostream stream(text);
  module.print(stream, &printed);
  file << stream.str();
  file.close();
  if (file.has_error()) {
    error = file.error();
    // Or its destructor would end the process.
    file.clear_error();
    return llvm::createFileError(path, error);
  }
  orc_internal::DescribeIr(module, path, text, printed);
  return path.str().str();
}

// Call it once for a layer, before code is added. Returns false, and does
// nothing, if the layer is neither RTDyld's nor JITLink's. An object that
// cannot be registered is reported on stderr, and still runs.
inline bool AttachToOrc(llvm::orc::ObjectLayer& layer) {
  if (auto* rtdyld =
          llvm::dyn_cast<llvm::orc::RTDyldObjectLinkingLayer>(&layer)) {
    // Layers do not own their listeners, and may outlive any static object.
    static auto* const listener = new orc_internal::RtdyldListener;
    rtdyld->registerJITEventListener(*listener);
    return true;
  }
  if (auto* jitlink = llvm::dyn_cast<llvm::orc::ObjectLinkingLayer>(&layer)) {
    jitlink->addPlugin(std::make_unique<orc_internal::JitLinkPlugin>());
    return true;
  }
  return false;
}

}  // namespace unspool

#endif  // UNSPOOL_LLVM_ORC_HPP_
