#include "tests/jitreg/object/chain_trace.h"

#include <array>

namespace unspool::test {
namespace {

using ChainFunction = void(Chain*);

template <typename Extra>
struct ChainWith : Chain {
  ChainWith(const ChainCode& code, ChainFunction* last, Extra given)
      : Chain{reinterpret_cast<ChainFunction*>(code.inner), last, 0, 0},
        extra(given) {}

  static Extra Of(Chain* chain) {
    return static_cast<ChainWith*>(chain)->extra;
  }

  Extra extra;
};

struct Request {
  ChainTrace* result;
  unsigned options;
};

void Capture(Chain* chain) {
  const auto [result, options] = ChainWith<Request>::Of(chain);
  result->trace.result =
      unspool_capture(result->trace.buffer.data(), kMaxFrames, 0, options);
  result->in_inner = AddressOf(__builtin_return_address(0));
}

}  // namespace

void ChainCode::Run(const std::function<void()>& callback) const {
  using Running = ChainWith<const std::function<void()>*>;
  Running chain(
      *this, [](Chain* self) { (*Running::Of(self))(); }, &callback);
  reinterpret_cast<ChainFunction*>(outer)(&chain);
}

ChainTrace::ChainTrace(const ChainCode& code, unsigned options) {
  outside.result = LibgccCapture(outside.buffer.data(), kMaxFrames, 1, 0);
  ChainWith<Request> chain(code, Capture, {this, options});
  reinterpret_cast<ChainFunction*>(code.outer)(&chain);
  in_outer = chain.inner_returns_to;
  in_caller = chain.outer_returns_to;
}

bool ChainTrace::IsExact() const {
  const Frames frames = trace.frames();
  return trace.complete() && frames.size() == 4 + outside.frames().size() &&
         frames[1].pc == in_inner && frames[2].pc == in_outer &&
         frames[3].pc == in_caller && EndsWith(frames, outside.frames());
}

bool ChainTrace::StopsInGeneratedCode() const {
  return trace.result.end == UNSPOOL_END_NO_RULE && trace.result.count == 2 &&
         trace.frames()[1].pc == in_inner;
}

std::ostream& operator<<(std::ostream& out, const ChainTrace& chain) {
  return out << chain.trace << "expected " << DescribeAddress(chain.in_inner)
             << ", " << DescribeAddress(chain.in_outer) << ", "
             << DescribeAddress(chain.in_caller) << ", then\n"
             << chain.outside;
}

JitPlace::JitPlace(uintptr_t pc) {
  std::array<char, 256> buffer;
  location.size = sizeof location;
  status = unspool_jit_locate(pc, &location, buffer.data(), buffer.size(),
                              nullptr, 0);
  name = buffer.data();
}

std::string ObjectAt(uintptr_t pc) {
  unspool_jit_object object = {};
  object.size = sizeof object;
  unspool_jit_read_object(pc, &object, 0, nullptr, 0);
  std::string bytes(object.object_size, '\0');
  return unspool_jit_read_object(pc, &object, 0, bytes.data(), bytes.size()) ==
                 UNSPOOL_JIT_OK
             ? bytes
             : "";
}

}  // namespace unspool::test
