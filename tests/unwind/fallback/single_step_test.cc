// Compares the trace with the truth at every instruction of code with no CFI.
#include "tests/support/single_step.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <gmp.h>
#include <gtest/gtest.h>
#include <openssl/evp.h>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <vector>

#include "tests/support/library.h"
#include "tests/unwind/fallback/x86_64/jit.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

void ExpectOnTarget(const Tally& tally) {
  EXPECT_GE(tally.exact * 1000, tally.steps() * 995);
  EXPECT_LE(tally.wrong * 10'000, tally.steps());
}

// The steps that have CFI all the way are judged apart, so that they cannot
// make up for the others.
StepReport Step(const std::string& name, int64_t least_steps_without_cfi,
                const std::function<void()>& workload,
                const StepOptions& options = {}) {
  StepReport report = SingleStep(workload, options);
  std::cout << name << ": " << report << '\n';
  EXPECT_GE(report.without_cfi.steps(), least_steps_without_cfi);
  ExpectOnTarget(report.without_cfi);
  ExpectOnTarget(report.with_cfi);
  return report;
}

TEST(SingleStep, Gmp) {
  std::array<mpz_t, 4> numbers;
  for (mpz_t& number : numbers) mpz_init2(number, 1 << 14);
  auto& [a, b, c, d] = numbers;
  mpz_ui_pow_ui(a, 3, 1100);
  mpz_ui_pow_ui(b, 7, 150);
  std::array<char, 1024> text = {};
  Step("GMP", 5000, [&numbers, &text] {
    auto& [x, y, product, result] = numbers;
    mpz_mul(product, x, y);
    mpz_mul(result, x, x);
    mpz_tdiv_qr(result, product, product, y);
    mpz_divexact_ui(result, result, 81);
    mpz_mul_2exp(product, y, 77);
    mpz_sub(product, product, x);
    mpz_sqrt(product, x);
    mpz_gcd(product, product, y);
    mpz_powm_ui(product, x, 5, y);
    mpz_set_ui(product, mpz_popcount(x) + mpz_fdiv_ui(x, 1000003));
    mpz_get_str(text.data(), 10, y);
  });
  mpz_mul_ui(d, d, 81);
  EXPECT_EQ(mpz_cmp(d, a), 0);
  for (mpz_t& number : numbers) mpz_clear(number);
}

// GMP's assembly has no CFI, and uses every register.
TEST(Cursor, HasNoWrongRegisterInCodeWithoutCfi) {
  std::array<mp_limb_t, 24> factor;
  std::array<mp_limb_t, 48> product;
  factor.fill(0x0123'4567'89ab'cdef);
  const auto multiply = [&] {
    mpn_mul(product.data(), factor.data(), 24, factor.data(), 7);
    mpn_sqr(product.data(), factor.data(), 12);
    mpn_divrem_1(product.data(), 0, factor.data(), 24, 1000003);
  };
  multiply();
  const StepReport report =
      Step("cursor", 1000, multiply, {.uses_cursor = true});
  EXPECT_EQ(report.wrong(), 0);
  EXPECT_GT(report.known_registers, 10 * report.unknown_registers);
}

void UseOpenSsl() {
  std::array<uint8_t, 256> data = {};
  std::array<uint8_t, 512> out = {};
  for (const EVP_MD* digest : {EVP_sha1(), EVP_sha256(), EVP_sha512()}) {
    EXPECT_EQ(EVP_Digest(data.data(), 40, out.data(), nullptr, digest, nullptr),
              1);
  }
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  for (const EVP_CIPHER* cipher : {EVP_aes_128_gcm(), EVP_chacha20()}) {
    int size = 0;
    EVP_EncryptInit_ex(context, cipher, nullptr, data.data(), data.data());
    EXPECT_EQ(
        EVP_EncryptUpdate(context, out.data(), &size, data.data(), data.size()),
        1);
  }
  EVP_CIPHER_CTX_free(context);
}

TEST(SingleStep, OpenSsl) {
  UseOpenSsl();  // Loads the providers, which takes millions of steps.
  // How much of its assembly lacks CFI depends on the version and the CPU.
  const StepReport report = Step("OpenSSL", 0, UseOpenSsl);
  EXPECT_GT(report.steps(), 10'000);
  EXPECT_GT(std::ranges::count_if(
                report.pcs, [](uintptr_t pc) { return IsIn(pc, "libcrypto"); }),
            500);
}

TEST(SingleStep, InitAndFiniStubs) {
  // The stubs run last, so a sanitizer's lower limit would miss them.
  Step("_init and _fini", 30,
       [] { const Library library(FixturePath("gcc_O2_nofp.so")); },
       {.max_steps = 150'000});
}

TEST(SingleStep, LazyPlt) {
  const Library library(FixturePath("no_cfi_lazy.so"));
  auto* parse = library.Get<long(const char*)>("ParseLazily");
  Step("lazy PLT", 300, [&] { EXPECT_EQ(parse("41"), 42); });
}

constexpr std::array kBuilds = {"gcc_O2", "gcc_Os", "clang_O2", "clang_O0"};

TEST(SingleStep, StrippedCxx) {
  for (const std::string build : kBuilds) {
    const Library library("tests/unwind/fallback/workload_" + build + ".so");
    auto* count_values = library.Get<long(const char*, int)>("CountValues");
    const int count = build.ends_with("O0") ? 2 : 6;
    const auto workload = [&] {
      EXPECT_EQ(count_values("+*x9,/y2-~%y3&y5", count), count);
    };
    workload();  // Or most steps would be the lazy binder's.
    Step(build, 4000, workload);
  }
}

TEST(SingleStep, EveryFrameShape) {
  for (const char* build : {"no_cfi_gcc.so", "no_cfi_clang.so"}) {
    const Library library(FixturePath(build));
    std::vector<Relay*> relays;
    relays.reserve(kFrameShapes.size());
    for (const char* shape : kFrameShapes) {
      relays.push_back(library.Get<Relay>(shape));
    }
    Step(build, 300, [&] {
      for (Relay* relay : relays) CallThrough(relay, [] {});
    });
  }
}

TEST(SingleStep, Asmjit) {
  const std::array sums = {GenerateSum(JitFrame::kFrameless),
                           GenerateSum(JitFrame::kFramePointer),
                           GenerateSum(JitFrame::kRealigned)};
  Step("asmjit", 2000, [&] {
    for (JitSum* sum : sums) {
      EXPECT_EQ(sum([](int64_t i) { return i * i; }, 10), 285);
    }
  });
}

class Pattern {
 public:
  explicit Pattern(const char* text, uint32_t options = 0) {
    int error = 0;
    size_t offset = 0;
    code_ =
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text), PCRE2_ZERO_TERMINATED,
                      options, &error, &offset, nullptr);
    EXPECT_EQ(pcre2_jit_compile(code_, PCRE2_JIT_COMPLETE), 0) << text;
    pcre2_set_callout(
        context_, [](pcre2_callout_block*, void*) { return 0; }, nullptr);
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() {
    pcre2_match_context_free(context_);
    pcre2_match_data_free(match_);
    pcre2_code_free(code_);
  }

  bool IsIn(std::string_view subject) const {
    return pcre2_jit_match(code_, reinterpret_cast<PCRE2_SPTR>(subject.data()),
                           subject.size(), 0, 0, match_, context_) > 0;
  }

 private:
  pcre2_code* code_;
  pcre2_match_data* match_ = pcre2_match_data_create(16, nullptr);
  pcre2_match_context* context_ = pcre2_match_context_create(nullptr);
};

TEST(SingleStep, Pcre2) {
  const std::array patterns = {
      Pattern(R"((\w+)@(\w+)\.(org|net)(?C1))"),
      Pattern(R"(\b(\w+)\s+\1\b)", PCRE2_CASELESS),
      Pattern(R"(\((?:[^()]++|\([^()]*\))*\))"),
      Pattern(R"((?:a|ab|abc)+?d(?=\d{2,}))"),
      Pattern(R"(\b\p{Lu}\p{Ll}+\h\X\R)", PCRE2_UTF | PCRE2_UCP)};
  const std::string subject =
      "to me@example.net: the The (a (b) c) aababcd42 \xc3\x89t\xc3\xa9 x\n";
  Step("PCRE2", 5000, [&] {
    for (const Pattern& pattern : patterns) EXPECT_TRUE(pattern.IsIn(subject));
  });
}

// A recursive pattern calls itself, and moves the return address to PCRE2's
// backtracking stack. Such calls leave no frame, so the shadow stack has more
// than the trace. The two may differ only within the generated code.
TEST(SingleStep, Pcre2Recursion) {
  const Pattern pattern(R"(\((?:[^()]++|(?R))*\))");
  const StepReport report =
      SingleStep([&] { EXPECT_TRUE(pattern.IsIn("(a (b (c)) d)")); });
  std::cout << "PCRE2 recursion: " << report.without_cfi.exact << " of "
            << report.without_cfi.steps() << " exact, "
            << report.without_cfi.wrong << " wrong\n";
  EXPECT_GT(report.without_cfi.exact, 50);
  for (const Mismatch& mismatch : report.without_cfi.mismatches) {
    EXPECT_FALSE(HasCfi(mismatch.expected)) << report;
    const unspool_frame& given = mismatch.actual;
    EXPECT_TRUE(given.sp == 0 || given.sp == mismatch.expected.sp ||
                IsIn(given.pc, "libpcre2"))
        << report;
  }
}

}  // namespace
}  // namespace unspool::test
