#include "symbolize/dwarf/function_index.h"

#include <dwarf.h>

#include <utility>

namespace unspool::symbolize::dwarf {
namespace {

constexpr int kMaxNesting = 256;
constexpr size_t kMaxInlineDepth = 1024;

}  // namespace

FunctionIndex::FunctionIndex(Die root, const CodeRanges& ranges,
                             const LinkedCode& code)
    : root_(std::move(root)), ranges_(ranges), code_(code) {}

void FunctionIndex::AddScope(const Die& die, RangeMap<size_t>& map) {
  bool has_code = false;
  for (const AddressRange range : ranges_.Of(die)) {
    if (!code_.Contains(range.start)) continue;
    map.Add(range, scopes_.size());
    has_code = true;
  }
  if (!has_code) return;
  scopes_.push_back({die.Offset()});
  memory_ += 2 * sizeof(Scope);
}

void FunctionIndex::VisitFunctions(
    const Die& parent, int depth, bool is_everywhere,
    const std::function<void(const Die&)>& visit) {
  if (depth == kMaxNesting) return;
  for (Die die = parent.FirstChild(); die && die.Offset() > last_visited_;
       die = die.NextSibling()) {
    last_visited_ = die.Offset();
    const uint16_t tag = die.Tag();
    if (tag == DW_TAG_subprogram) visit(die);
    if (is_everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module)
      VisitFunctions(die, depth + 1, is_everywhere, visit);
  }
}

void FunctionIndex::AddInlinedCalls(const Die& parent, int depth,
                                    RangeMap<size_t>& calls) {
  if (depth == kMaxNesting) return;
  for (Die die = parent.FirstChild(); die && die.Offset() > last_visited_;
       die = die.NextSibling()) {
    last_visited_ = die.Offset();
    const uint16_t tag = die.Tag();
    if (tag == DW_TAG_inlined_subroutine) AddScope(die, calls);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
        tag == DW_TAG_catch_block) {
      AddInlinedCalls(die, depth + 1, calls);
    }
  }
}

void FunctionIndex::ForEach(const FunctionVisitor& visit) {
  if (!root_) return;
  last_visited_ = 0;
  VisitFunctions(root_, 0, true, [&](const Die& die) {
    // DW_INL_inlined and DW_INL_declared_inlined are the odd ones.
    if (die.ValueOr(DW_AT_inline, 0) % 2 != 0) visit(die.FunctionName(), 0);
    if (const auto ranges = ranges_.Of(die);
        !ranges.empty() && code_.Contains(ranges[0].start))
      visit(die.FunctionName(), ranges[0].start);
  });
}

void FunctionIndex::Expand(size_t index) {
  Call call;
  RangeMap<size_t> inlined;
  if (const Die die = Die::At(root_.object(), scopes_[index].offset)) {
    call = {die.FunctionName(), die.ValueOr(DW_AT_call_file, UINT64_MAX),
            static_cast<uint32_t>(die.ValueOr(DW_AT_call_line, 0)),
            static_cast<uint32_t>(die.ValueOr(DW_AT_call_column, 0))};
    last_visited_ = 0;
    AddInlinedCalls(die, 0, inlined);
    inlined.Sort();
  }
  memory_ += inlined.memory();
  scopes_[index].call = call;
  scopes_[index].inlined = std::move(inlined);
}

std::vector<FunctionIndex::Call> FunctionIndex::Find(uint64_t address) {
  // Most entries are members of types, and few functions hide among them: those
  // of local classes, and lambdas.
  while (root_ && search_ != Search::kEverywhere &&
         functions_.Find(address) == nullptr) {
    search_ =
        search_ == Search::kNone ? Search::kNamespaces : Search::kEverywhere;
    functions_ = {};
    last_visited_ = 0;
    VisitFunctions(root_, 0, search_ == Search::kEverywhere,
                   [&](const Die& die) { AddScope(die, functions_); });
    functions_.Sort();
  }
  std::vector<Call> calls;
  for (const size_t* next = functions_.Find(address);
       next != nullptr && calls.size() < kMaxInlineDepth;) {
    const size_t index = *next;
    if (!scopes_[index].call) Expand(index);
    calls.push_back(*scopes_[index].call);
    next = scopes_[index].inlined->Find(address);
  }
  return calls;
}

}  // namespace unspool::symbolize::dwarf
