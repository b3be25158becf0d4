#include "cli/inspect/coverage.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "analysis/x86_64/instruction.h"

namespace unspool::cli {
namespace {

void AddUncovered(Binary& binary, AddressRange gap,
                  Coverage::Uncovered* uncovered) {
  // Analysis is slow beside all else here.
  constexpr uint64_t kBytesBetweenTries = 64;
  uint64_t next_try = 0;
  uint64_t padding = 0;
  for (uint64_t address = gap.start, size = 0; address < gap.end;
       address += size) {
    const cpu::Instruction instruction = cpu::Decode(binary.memory(), address);
    // Zeros decode in pairs, but need not come so.
    const bool is_zero = binary.BytesAt(address).starts_with('\0') &&
                         instruction.next != 0 && uncovered->bytes == 0;
    size = std::min(
        instruction.next > address && !is_zero ? instruction.next - address : 1,
        gap.end - address);
    if (is_zero || instruction.operation == cpu::Operation::kNop ||
        instruction.operation == cpu::Operation::kStop) {
      padding += size;
      continue;
    }
    if (uncovered->bytes == 0) uncovered->function.code.start = address;
    uncovered->bytes += size + (uncovered->bytes != 0 ? padding : 0);
    padding = 0;
    if (address < next_try) continue;
    next_try = address + kBytesBetweenTries;
    cfi::Row row;
    ++uncovered->tried;
    uncovered->solved +=
        InferRow(binary.memory(), {address}, &row) != cfi::Inference::kNone;
  }
}

}  // namespace

Coverage MeasureCoverage(Binary& binary, const DeclaredRules& rules,
                         const std::vector<Function>& functions,
                         const profile::FunctionFilter& filter) {
  Coverage coverage;
  for (const Function& function : functions) {
    if (!function.IsChosenBy(filter)) continue;
    Coverage::Uncovered uncovered = {function};
    AddressRange rest = function.code;
    const auto& spans = rules.spans();
    for (auto span = std::ranges::upper_bound(
             spans, rest.start, {},
             [](const auto& other) { return other.code.end; });
         span != spans.end() && span->code.start < rest.end; ++span) {
      AddUncovered(binary, {rest.start, span->code.start}, &uncovered);
      coverage.bytes[static_cast<int>(MethodOf(&rules.rule(*span)))] +=
          span->code.Intersection(rest).size();
      rest.start = span->code.end;
    }
    AddUncovered(binary, rest, &uncovered);
    coverage.function_count += uncovered.bytes != 0 || rest != function.code;
    coverage.bytes[static_cast<int>(Method::kAnalysis)] += uncovered.bytes;
    if (uncovered.bytes != 0) coverage.without_cfi.push_back(uncovered);
  }
  return coverage;
}

}  // namespace unspool::cli
