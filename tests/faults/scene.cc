#include "tests/faults/scene.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "tests/support/fiber.h"
#include "tests/support/signals.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

// libgcc knows nothing of the JIT frame, so it sees each side from there.
struct Visit {
  const std::function<void()>* body;
  ChainLink jit;
  FullTrace outer = {};
  uintptr_t return_into_library = 0;
  uintptr_t return_into_jit = 0;
};

thread_local Visit* visit = nullptr;

void CalledByJit(const ChainLink* /*rest*/) {
  visit->return_into_jit = AddressOf(__builtin_return_address(0));
  (*visit->body)();
}

void CalledByLibrary(void* /*argument*/) {
  visit->return_into_library = AddressOf(__builtin_return_address(0));
  const ChainLink chain[] = {{CalledByJit}, {}};
  visit->jit.function(chain);
}

}  // namespace

Scene::Scene(const std::string& fixture)
    : library_(fixture.starts_with('/') ? fixture : FixturePath(fixture)) {
  const unspool_jit_code code = link_.Describe("scene");
  if (unspool_jit_register(&code, &handle_) != UNSPOOL_JIT_OK)
    throw std::runtime_error("cannot register");
}

Scene::~Scene() { unspool_jit_unregister(handle_); }

unspool_jit_status Scene::Replace() const {
  const unspool_jit_code code = link_.Describe("scene");
  return unspool_jit_replace(handle_, &code);
}

void Scene::Enter(const std::function<void()>& body) const {
  Visit mine = {&body, link_.link()};
  mine.outer.result = LibgccCapture(mine.outer.buffer.data(), kMaxFrames, 1, 0);
  Visit* const earlier = std::exchange(visit, &mine);
  library_.Get<Relay>("OverAlignedAlloca")(CalledByLibrary, nullptr);
  visit = earlier;
}

bool Scene::IsRight(const FullTrace& trace) {
  // From the JIT's frame out: CalledByLibrary, the library, Enter.
  const Frames frames = trace.frames();
  const size_t outer = visit->outer.frames().size();
  const bool is_right =
      trace.complete() && frames.size() > outer + 4 &&
      EndsWith(frames, visit->outer.frames()) &&
      frames[frames.size() - outer - 2].pc == visit->return_into_library &&
      frames[frames.size() - outer - 4].pc == visit->return_into_jit;
  if (!is_right) std::cout << "a wrong trace:" << trace;
  return is_right;
}

bool Scene::TracesAreRight() const {
  bool are_right = true;
  Enter([&] {
    are_right &= IsRight(TraceFromHere());
    RunInHandler([&](ucontext_t& context) {
      are_right &= IsRight(TraceOfContext(&context));
    });
  });
  const GuardedMemory stack;
  Fiber fiber(stack.bytes(), [&](Fiber& self) { Enter([&] { self.Park(); }); });
  fiber.Resume();
  are_right &= IsRight(TraceOfRegisters(fiber.registers()));
  fiber.Resume();
  return are_right;
}

}  // namespace unspool::test
