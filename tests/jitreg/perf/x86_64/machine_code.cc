#include "tests/jitreg/perf/fixtures.h"

namespace unspool::test {
namespace {

std::string Bytes(std::initializer_list<int> values) {
  return {values.begin(), values.end()};
}

std::string Entry(std::string body) {
  body.resize((body.size() + 3) / 4 * 4);
  return LittleEndian(body.size(), 4) + body;
}

std::string EhFrame(const std::string& instructions, int64_t distance) {
  // Addresses are pc-relative. The CFA is rsp + 8, just above the return
  // address.
  const std::string cie = Entry(Bytes(
      {0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1}));
  return cie + Entry(LittleEndian(cie.size() + 4, 4) +
                     LittleEndian(-(distance + cie.size() + 8), 4) +
                     LittleEndian(SpinnerCode(0).size(), 4) + Bytes({0}) +
                     instructions);
}

}  // namespace

const uint32_t kSpinOffset = 7;
const uint32_t kCallOffset = 12;

std::string SpinnerCode(int frame_size) {
  return Bytes({
      0x55,                          //  0 push rbp
      0x48, 0x83, 0xec, frame_size,  //  1 sub rsp, frame_size
      0x31, 0xed,                    //  5 xor ebp, ebp
      0x48, 0xff, 0xce,              //  7 dec rsi
      0x75, 0xfb,                    // 10 jnz 7
      0xff, 0xd7,                    // 12 call rdi
      0x48, 0x83, 0xc4, frame_size,  // 14 add rsp, frame_size
      0x5d,                          // 18 pop rbp
      0xc3,                          // 19 ret
  });
}

std::string SpinnerCfi(int frame_size, int64_t distance) {
  return EhFrame(Bytes({
                     0x41, 0x0e, 16, 0x86, 2,      //  1 rsp + 16, rbp saved
                     0x44, 0x0e, 16 + frame_size,  //  5
                     0x4d, 0x0e, 16,               // 18
                     0x41, 0x0e, 8, 0xc6,          // 19 rbp restored
                 }),
                 distance);
}

std::string SetLocSpinnerCfi(int /*frame_size*/, int64_t distance) {
  // After the CIE, the FDE's fields and the opcode.
  constexpr int64_t kOperandOffset = 24 + 17 + 1;
  return EhFrame(Bytes({0x01}) +
                     LittleEndian(1 - distance - kOperandOffset, 4) +
                     Bytes({0x0e, 16}),
                 distance);
}

std::string RulelessSpinnerCfi(int64_t distance) {
  return EhFrame("", distance);
}

}  // namespace unspool::test
