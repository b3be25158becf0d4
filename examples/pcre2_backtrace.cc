// Prints a trace through PCRE2's JIT, which has no CFI, keeps no frame pointer
// and has never heard of unspool.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "examples/print_stack.h"

namespace {

PCRE2_SPTR Text(const char* text) { return reinterpret_cast<PCRE2_SPTR>(text); }

int OnCallout(pcre2_callout_block* /*block*/, void* /*data*/) {
  PrintStack();
  return 0;
}

}  // namespace

int main() {
  int error = 0;
  PCRE2_SIZE error_offset = 0;
  pcre2_code* pattern =
      pcre2_compile(Text("un(?C1)spool"), PCRE2_ZERO_TERMINATED, 0, &error,
                    &error_offset, nullptr);
  if (pattern == nullptr ||
      pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE) != 0) {
    std::fprintf(stderr, "PCRE2's JIT is not available\n");
    return 1;
  }
  pcre2_match_data* match =
      pcre2_match_data_create_from_pattern(pattern, nullptr);
  pcre2_match_context* context = pcre2_match_context_create(nullptr);
  pcre2_set_callout(context, OnCallout, nullptr);
  const int groups = pcre2_match(pattern, Text("unspool"),
                                 PCRE2_ZERO_TERMINATED, 0, 0, match, context);
  pcre2_match_context_free(context);
  pcre2_match_data_free(match);
  pcre2_code_free(pattern);
  return groups == 1 ? 0 : 1;
}
