#include "tests/support/fiber.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "tests/support/check.h"
#include "tests/support/machine.h"

namespace unspool::test {
namespace {

// makecontext can pass only ints to the function that it starts.
thread_local Fiber* resumed_fiber = nullptr;

size_t PageSize() { return getpagesize(); }

}  // namespace

GuardedMemory::GuardedMemory(size_t size) {
  void* mapping = mmap(nullptr, size + 2 * PageSize(), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CheckCall(mapping != MAP_FAILED, "mmap");
  bytes_ = {static_cast<std::byte*>(mapping) + PageSize(), size};
  Protect(PROT_READ | PROT_WRITE);
}

GuardedMemory::~GuardedMemory() {
  munmap(bytes_.data() - PageSize(), bytes_.size() + 2 * PageSize());
}

std::span<uintptr_t> GuardedMemory::words() const {
  return {reinterpret_cast<uintptr_t*>(bytes_.data()),
          bytes_.size() / sizeof(uintptr_t)};
}

uintptr_t GuardedMemory::begin() const {
  return reinterpret_cast<uintptr_t>(bytes_.data());
}

void GuardedMemory::Protect(int protection) const {
  CheckCall(mprotect(bytes_.data(), bytes_.size(), protection) == 0,
            "mprotect");
}

Fiber::Fiber(std::span<std::byte> stack, std::function<void(Fiber&)> body)
    : body_(std::move(body)) {
  CheckCall(getcontext(&context_) == 0, "getcontext");
  context_.uc_stack.ss_sp = stack.data();
  context_.uc_stack.ss_size = stack.size();
  context_.uc_link = &resumer_;
  makecontext(&context_, Start, 0);
}

void Fiber::Resume() {
  resumed_fiber = this;
  CheckCall(swapcontext(&resumer_, &context_) == 0, "swapcontext");
  resumed_fiber = nullptr;
}

void Fiber::Park() {
  CheckCall(swapcontext(&context_, &resumer_) == 0, "swapcontext");
}

unspool_registers Fiber::registers() const {
  unspool_registers registers = RegistersOf(context_);
  registers.is_return_address = 1;
  return registers;
}

void Fiber::Start() { resumed_fiber->body_(*resumed_fiber); }

}  // namespace unspool::test
