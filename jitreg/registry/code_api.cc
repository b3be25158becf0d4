// The public calls that register code from an unspool_jit_code.
#include <unspool/jit.h>

#include <span>

#include "jitreg/registry/record_builder.h"
#include "jitreg/registry/registry.h"

namespace unspool::jitreg {
namespace {

constexpr unspool_jit_source kSource = UNSPOOL_JIT_SOURCE_REGISTERED;

bool IsValid(const unspool_jit_code* code) {
  return code != nullptr && code->size >= sizeof(unspool_jit_code) &&
         code->start != nullptr &&
         code->unwind <= UNSPOOL_JIT_UNWIND_EH_FRAME &&
         (code->positions != nullptr || code->position_count == 0) &&
         (code->steps != nullptr || code->step_count == 0) &&
         // Unwind data that would be ignored is a mistake in `unwind`.
         (code->step_count == 0 || code->unwind == UNSPOOL_JIT_UNWIND_STEPS) &&
         (code->eh_frame != nullptr) ==
             (code->unwind == UNSPOOL_JIT_UNWIND_EH_FRAME);
}

void SetUnwindRules(const unspool_jit_code& code, RecordBuilder* builder) {
  if (code.unwind == UNSPOOL_JIT_UNWIND_FRAME_POINTER) {
    builder->SetKeepsFramePointer();
  } else if (code.unwind == UNSPOOL_JIT_UNWIND_STEPS) {
    builder->SetSteps({code.steps, code.step_count});
  } else if (code.unwind == UNSPOOL_JIT_UNWIND_EH_FRAME) {
    builder->SetCfi(
        {static_cast<const uint8_t*>(code.eh_frame), code.eh_frame_size},
        code.eh_frame_address != 0 ? code.eh_frame_address
                                   : reinterpret_cast<uint64_t>(code.eh_frame),
        cfi::FrameFormat::kEhFrame);
  }
}

// Describes the code to a builder, and returns publish(builder).
template <typename Publisher>
unspool_jit_status Build(const unspool_jit_code* code, Publisher publish) {
  if (!IsValid(code)) return UNSPOOL_JIT_INVALID_ARGUMENT;
  const auto range = AddressRange::Sized(
      reinterpret_cast<uint64_t>(code->start), code->code_size);
  RecordBuilder builder(range);
  if (code->name != nullptr) builder.AddSymbol(range, code->name);
  SetUnwindRules(*code, &builder);

  const std::string_view file = code->file != nullptr ? code->file : "";
  uint32_t previous_offset = 0;
  for (const unspool_jit_position& position :
       std::span(code->positions, code->position_count)) {
    if (position.code_offset < previous_offset ||
        position.code_offset > code->code_size) {
      return UNSPOOL_JIT_BAD_POSITIONS;
    }
    previous_offset = position.code_offset;
    builder.AddPosition(range.start + position.code_offset, file,
                        position.position);
  }
  return publish(builder);
}

}  // namespace
}  // namespace unspool::jitreg

namespace jitreg = unspool::jitreg;

unspool_jit_status unspool_jit_register(const unspool_jit_code* code,
                                        unspool_jit_handle* handle) {
  if (handle == nullptr) return UNSPOOL_JIT_INVALID_ARGUMENT;
  return jitreg::Build(code, [&](jitreg::RecordBuilder& builder) {
    return Register(jitreg::kSource, builder, handle);
  });
}

unspool_jit_status unspool_jit_replace(unspool_jit_handle handle,
                                       const unspool_jit_code* code) {
  return jitreg::Build(code, [&](jitreg::RecordBuilder& builder) {
    return Replace(jitreg::kSource, handle, builder);
  });
}

unspool_jit_status unspool_jit_move(unspool_jit_handle handle,
                                    const void* new_start) {
  if (new_start == nullptr) return UNSPOOL_JIT_INVALID_ARGUMENT;
  return jitreg::Move(jitreg::kSource, handle,
                      reinterpret_cast<uint64_t>(new_start));
}

unspool_jit_status unspool_jit_unregister(unspool_jit_handle handle) {
  return jitreg::Unregister(jitreg::kSource, handle);
}
