// A thin C++17 layer over <unspool/symbolize.h>. None of it is signal-safe.
// Where memory runs out, results are empty.
#ifndef UNSPOOL_SYMBOLIZE_HPP_
#define UNSPOOL_SYMBOLIZE_HPP_

#include <unspool/symbolize.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <unspool/unspool.hpp>
#include <vector>

namespace unspool {

// Prints the caller's stack with names and lines.
[[gnu::always_inline, gnu::artificial]] inline void PrintStack(
    std::FILE* stream = stderr) {
  unspool_print_stack(stream);
  // A tail call would take the caller off the stack.
  __asm__ volatile("");
}

// See unspool_symbol.
struct Symbol {
  std::string function;
  std::string linkage_name;
  std::string file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::optional<std::uint32_t> bytecode_index;
  std::string module;
  std::uintptr_t offset = 0;
  bool is_generated = false;
  std::string problem;
};

// Copies share what has been read.
//
//   unspool::Trace<64> trace;
//   trace.Capture();
//   LOG(ERROR) << unspool::Symbolizer().Format(trace);
class Symbolizer {
 public:
  // The process's own.
  Symbolizer() = default;

  explicit Symbolizer(const std::vector<std::string>& debug_directories,
                      std::size_t memory_limit = 0) {
    std::vector<const char*> directories;
    directories.reserve(debug_directories.size());
    for (const std::string& directory : debug_directories)
      directories.push_back(directory.c_str());
    const unspool_symbolizer_options options = {
        sizeof options, directories.data(), directories.size(), memory_limit};
    handle_.reset(unspool_symbolizer_create(&options),
                  unspool_symbolizer_destroy);
    has_failed_ = handle_ == nullptr;
  }

  // Innermost first: each but the last is inlined into the next.
  std::vector<Symbol> Symbolize(std::uintptr_t pc,
                                bool is_return_address) const {
    if (has_failed_) return {};
    return Take(unspool_symbolize(handle_.get(), pc, is_return_address));
  }
  std::vector<Symbol> Symbolize(const Frame& frame) const {
    return Symbolize(frame.pc, frame.is_return_address != 0);
  }
  std::vector<Symbol> SymbolizeFile(
      const std::string& path, std::uint64_t address,
      const std::vector<std::uint8_t>& build_id = {}) const {
    if (has_failed_) return {};
    return Take(unspool_symbolize_file(handle_.get(), path.c_str(),
                                       build_id.data(), build_id.size(),
                                       address));
  }

  template <int kCapacity>
  std::string Format(const Trace<kCapacity>& trace) const {
    if (has_failed_) return "";
    const std::unique_ptr<char, void (*)(void*)> text(
        unspool_format_trace(handle_.get(), trace.begin(), trace.result()),
        std::free);
    return text != nullptr ? text.get() : "";
  }

 private:
  static std::vector<Symbol> Take(unspool_symbol* first) {
    const std::unique_ptr<unspool_symbol, void (*)(unspool_symbol*)> owner(
        first, unspool_symbol_free);
    std::vector<Symbol> symbols;
    for (const unspool_symbol* next = first; next != nullptr;
         next = next->inlined_into) {
      symbols.push_back({next->function, next->linkage_name, next->file,
                         next->line, next->column, std::nullopt, next->module,
                         next->offset, next->is_generated != 0, next->problem});
      if (next->bytecode_index >= 0)
        symbols.back().bytecode_index =
            static_cast<std::uint32_t>(next->bytecode_index);
    }
    return symbols;
  }

  std::shared_ptr<unspool_symbolizer> handle_;
  // A null handle alone stands for the process's own.
  bool has_failed_ = false;
};

}  // namespace unspool

#endif  // UNSPOOL_SYMBOLIZE_HPP_
