// Registers all that an LLVM ORC JIT compiles with unspool, until it is
// removed. Optional: it needs LLVM's headers, and works with LLVM 14 to 22.
//
//   auto jit = llvm::cantFail(llvm::orc::LLJITBuilder().create());
//   unspool::AttachToOrc(jit->getObjLinkingLayer());
#ifndef UNSPOOL_LLVM_ORC_HPP_
#define UNSPOOL_LLVM_ORC_HPP_

#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/Object/ELF.h>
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

}  // namespace orc_internal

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
