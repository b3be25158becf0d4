// Small functions in machine code, with each kind of description that a JIT can
// give of them.
#ifndef UNSPOOL_TESTS_JITREG_GENERATED_CODE_H_
#define UNSPOOL_TESTS_JITREG_GENERATED_CODE_H_

#include <unspool/jit.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace unspool::test {

// Each link of a chain calls the next one: chain[0].function(chain + 1).
struct ChainLink {
  void (*function)(const ChainLink* rest);
};

// Readable, writable and executable memory.
class CodeHeap {
 public:
  explicit CodeHeap(size_t size);
  CodeHeap(const CodeHeap&) = delete;
  CodeHeap& operator=(const CodeHeap&) = delete;
  ~CodeHeap();

  uint8_t* at(size_t offset) const { return start_ + offset; }

 private:
  uint8_t* start_;
  size_t size_;
};

class GeneratedLink {
 public:
  static constexpr size_t kMaxSize = 32;

  // Writes a link at `address`. Unless it is said to keep a frame pointer, it
  // puts junk in that register. `locals_size` is a multiple of 16 below 112,
  // and does not change the layout of the code.
  GeneratedLink(uint8_t* address, unspool_jit_unwind unwind,
                uint8_t locals_size);

  ChainLink link() const { return LinkAt(address_); }
  static ChainLink LinkAt(uint8_t* address) {
    return {reinterpret_cast<void (*)(const ChainLink*)>(address)};
  }

  // Points into this object.
  unspool_jit_code Describe(const char* name = nullptr) const;

  // Makes the .eh_frame give the CFA by an expression, which no table can hold.
  void UseExpressionInEhFrame();

  // For a link that keeps a frame pointer: after its call, it pushes a code
  // address and runs an instruction that looks like the end of an epilogue.
  void AddFalseEpilogue();

  const std::vector<uint8_t>& eh_frame() const { return eh_frame_; }

 private:
  void WriteEhFrame(const std::vector<uint8_t>& rule_of_body);

  uint8_t* address_;
  size_t size_;
  unspool_jit_unwind unwind_;
  uint8_t locals_size_;
  std::vector<unspool_jit_step> steps_;
  std::vector<uint8_t> eh_frame_;
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_GENERATED_CODE_H_
