#include "jitreg/registry/record_builder.h"

#include <algorithm>

namespace unspool::jitreg {
namespace {

using cfi::CompactRule;

// FullCfi() if the step breaks a limit.
CompactRule RuleOf(const unspool_jit_step& step) {
  if (step.frame_size == UNSPOOL_JIT_FRAME_POINTER_IS_SET) {
    return CompactRule::FromRecordOffset(step.saved_fp_offset);
  }
  return CompactRule::FromFrameSize(step.frame_size, step.saved_fp_offset);
}

// Keeps the last of equal offsets last where they come in order, as they nearly
// always do. std::stable_sort would allocate.
template <typename Element>
void SortByOffset(ScratchVector<Element>& elements) {
  if (!std::ranges::is_sorted(elements, {}, &Element::code_offset)) {
    std::ranges::sort(elements, {}, &Element::code_offset);
  }
}

}  // namespace

RecordBuilder::RecordBuilder(AddressRange span)
    : span_(span), table_builder_(span) {
  if (span.empty()) Fail(UNSPOOL_JIT_INVALID_ARGUMENT);
  if (span.size() >= kMaxSize) Fail(UNSPOOL_JIT_TOO_LARGE);
  text_.Append('\0');
}

void RecordBuilder::Fail(unspool_jit_status status) {
  if (status_ == UNSPOOL_JIT_OK) status_ = status;
}

uint32_t RecordBuilder::AddText(std::string_view text) {
  if (text.empty() || !text_.ok()) return 0;
  if (text != std::string_view(&text_[last_text_.offset], last_text_.size)) {
    if (text_.size() + text.size() >= kMaxSize) {
      Fail(UNSPOOL_JIT_TOO_LARGE);
      return 0;
    }
    last_text_ = {static_cast<uint32_t>(text_.size()),
                  static_cast<uint32_t>(text.size())};
    text_.Append(std::span<const char>(text));
    text_.Append('\0');
  }
  return last_text_.offset;
}

void RecordBuilder::AddRange(AddressRange code) {
  code = code.Intersection(span_);
  if (code.empty()) return;
  ranges_.Append({static_cast<uint32_t>(code.start - span_.start),
                  static_cast<uint32_t>(code.size())});
}

void RecordBuilder::AddSymbol(AddressRange code, std::string_view name) {
  if (!span_.Contains(code.start) || code.empty() || name.empty()) return;
  symbols_.Append({static_cast<uint32_t>(code.start - span_.start),
                   static_cast<uint32_t>(code.Intersection(span_).size()),
                   AddText(name)});
}

void RecordBuilder::AddPosition(uint64_t address, std::string_view file,
                                uint32_t position) {
  if (!span_.Contains(address)) return;
  positions_.Append(
      {static_cast<uint32_t>(address - span_.start), position, AddText(file)});
}

void RecordBuilder::SetSteps(std::span<const unspool_jit_step> steps) {
  if (status_ != UNSPOOL_JIT_OK) return;
  uint64_t start = span_.start;
  CompactRule rule = RuleOf({});
  for (const unspool_jit_step& step : steps) {
    const uint64_t next = span_.start + step.code_offset;
    const bool rises = next > start || &step == steps.data();
    table_builder_.Add({start, next}, rule);
    start = next;
    rule = RuleOf(step);
    // A step just after the last instruction is natural to emit, and harmless.
    if (!rises || step.code_offset > span_.size() ||
        rule == CompactRule::FullCfi()) {
      return Fail(UNSPOOL_JIT_BAD_STEPS);
    }
  }
  table_builder_.Add({start, span_.end}, rule);
  table_ = table_builder_.Finish();
  if (table_.empty()) Fail(UNSPOOL_JIT_OUT_OF_MEMORY);
}

void RecordBuilder::SetCfi(std::span<const uint8_t> bytes, uint64_t address,
                           cfi::FrameFormat format) {
  if (bytes.size() >= kMaxSize) Fail(UNSPOOL_JIT_TOO_LARGE);
  if (status_ != UNSPOOL_JIT_OK) return;
  ByteSource source(bytes, address);
  cfi::FrameSection section(source, {.format = format, .start = address});
  table_builder_.AddSection(section, nullptr);
  if (table_builder_.met_malformed_cfi()) Fail(UNSPOOL_JIT_MALFORMED_CFI);
  if (table_builder_.empty()) Fail(UNSPOOL_JIT_CFI_MISSES_CODE);
  table_ = table_builder_.Finish();
  if (table_.empty()) Fail(UNSPOOL_JIT_OUT_OF_MEMORY);
  cfi_ = bytes;
  header_.cfi_address = address;
  header_.cfi_format = format;
}

unspool_jit_status RecordBuilder::Finish() {
  if (ranges_.empty()) AddRange(span_);
  if (!ranges_.ok() || !symbols_.ok() || !positions_.ok() || !text_.ok()) {
    Fail(UNSPOOL_JIT_OUT_OF_MEMORY);
  }
  SortByOffset(ranges_);
  SortByOffset(symbols_);
  SortByOffset(positions_);
  for (size_t i = 1; i < ranges_.size(); ++i) {
    if (ranges_[i].code_offset - ranges_[i - 1].code_offset <
        ranges_[i - 1].size) {
      Fail(UNSPOOL_JIT_OVERLAP);
    }
  }

  // In the order in which Create passes the parts.
  uint64_t size = sizeof header_;
  const auto place = [&size](std::span<const uint8_t> bytes) {
    const RecordHeader::Part part = {static_cast<uint32_t>(size),
                                     static_cast<uint32_t>(bytes.size())};
    size += AlignUp(bytes.size(), 8);
    return part;
  };
  header_.start = header_.original_start = span_.start;
  header_.ranges = place(ranges_.bytes());
  header_.table = place(table_);
  header_.symbols = place(symbols_.bytes());
  header_.positions = place(positions_.bytes());
  header_.text = place(text_.bytes());
  header_.cfi = place(cfi_);
  header_.object = place(object_);
  header_.code_copy = place(code_copy_);
  if (size >= kMaxSize) Fail(UNSPOOL_JIT_TOO_LARGE);
  return status_;
}

Block* RecordBuilder::Create(const WriterLock& lock,
                             unspool_jit_handle handle) {
  header_.handle = handle;
  return Block::Create(
      lock, {BytesOf(header_), ranges_.bytes(), table_, symbols_.bytes(),
             positions_.bytes(), text_.bytes(), cfi_, object_, code_copy_});
}

}  // namespace unspool::jitreg
