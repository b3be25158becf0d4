#include "tests/jitreg/generated_code.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "tests/cfi/cfi_writer.h"

namespace unspool::test {
namespace {

Bytes CallNextLink() {
  return {0x48, 0x8b, 0x07,        // mov (%rdi),%rax
          0x48, 0x83, 0xc7, 0x08,  // add $8,%rdi
          0xff, 0xd0};             // call *%rax
}

Bytes WithFramePointer(uint8_t locals_size) {
  return Bytes{0xf3, 0x0f, 0x1e, 0xfa,           // endbr64
               0x55,                             // push %rbp
               0x48, 0x89, 0xe5,                 // mov %rsp,%rbp
               0x48, 0x83, 0xec, locals_size} +  // sub $N,%rsp
         CallNextLink() +
         Bytes{0x31, 0xc9,  // xor %ecx,%ecx, which ends in the byte of leave
               0xeb, 0x00,  // jmp next
               0xc9,        // leave

               0xc3};  // ret
}

Bytes Frameless(uint8_t locals_size) {
  return Bytes{0x55,                                   //  0 push %rbp
               0x48, 0x83, 0xec, locals_size,          //  1 sub $N,%rsp
               0xbd, 0x41, 0x41, 0x41,        0x41} +  //  5 mov $junk,%ebp
         CallNextLink() +                              // 10
         Bytes{0x48, 0x83, 0xc4, locals_size,          // 19 add $N,%rsp
               0x5d,                                   // 23 pop %rbp
               0xc3};                                  // 24 ret
}

}  // namespace

CodeHeap::CodeHeap(size_t size)
    : start_(static_cast<uint8_t*>(mmap(nullptr, size,
                                        PROT_READ | PROT_WRITE | PROT_EXEC,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
      size_(size) {
  if (start_ == MAP_FAILED) throw std::bad_alloc();
}

CodeHeap::~CodeHeap() { munmap(start_, size_); }

GeneratedLink::GeneratedLink(uint8_t* address, unspool_jit_unwind unwind,
                             uint8_t locals_size)
    : address_(address), unwind_(unwind), locals_size_(locals_size) {
  const Bytes code = unwind == UNSPOOL_JIT_UNWIND_FRAME_POINTER
                         ? WithFramePointer(locals_size)
                         : Frameless(locals_size);
  std::ranges::copy(code, address);
  size_ = code.size();
  if (unwind == UNSPOOL_JIT_UNWIND_STEPS) {
    steps_ = {{1, 8, 8}, {5, 8U + locals_size, 8}, {23, 8, 8}, {24, 0, 0}};
  } else if (unwind == UNSPOOL_JIT_UNWIND_EH_FRAME) {
    WriteEhFrame({0x0e, static_cast<uint8_t>(16 + locals_size)});
  }
}

void GeneratedLink::UseExpressionInEhFrame() {
  // rsp + 16 + N, in two steps that each fit one byte.
  WriteEhFrame({0x0f, 4, 0x77, 16, 0x23, locals_size_});
}

void GeneratedLink::AddFalseEpilogue() {
  const Bytes ending = {0xff, 0x74, 0x24, 0xf8,  // push -8(%rsp)
                        0x31, 0xc9,              // xor %ecx,%ecx
                        0xeb, 0x00,              // jmp next
                        0xc9,                    // leave
                        0xc3};                   // ret
  constexpr size_t kAfterCall = 21;
  std::ranges::copy(ending, address_ + kAfterCall);
  size_ = kAfterCall + ending.size();
}

void GeneratedLink::WriteEhFrame(const Bytes& rule_of_body) {
  const auto code =
      AddressRange::Sized(reinterpret_cast<uint64_t>(address_), size_);
  eh_frame_ = WithFde(UsualCie(), code,
                      Bytes{0x41, 0x0e, 16, 0x86, 2, 0x44} + rule_of_body +
                          Bytes{0x40 + 18, 0x0c, 7, 16, 0x41, 0x0e, 8, 0xc6}) +
              Little(0, 4);
}

unspool_jit_code GeneratedLink::Describe(const char* name) const {
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = address_;
  code.code_size = size_;
  code.name = name;
  code.unwind = unwind_;
  code.steps = steps_.data();
  code.step_count = steps_.size();
  code.eh_frame = eh_frame_.data();
  code.eh_frame_size = eh_frame_.size();
  return code;
}

}  // namespace unspool::test
