// Hidden copies of libc's functions on bytes. The preloaded library calls them
// before imports.h has bound anything, and libunspool_loads has no libc.
#include <cstddef>
#include <cstdint>

namespace unspool::preload {

namespace {

using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;

}  // namespace

void* MoveBytes(void* to, const void* from, size_t size) asm("memmove");
void* MoveBytes(void* to, const void* from, size_t size) {
  auto* out = static_cast<char*>(to);
  const auto* in = static_cast<const char*>(from);
  if (reinterpret_cast<uintptr_t>(out) - reinterpret_cast<uintptr_t>(in) <
      size) {
    while (size-- > 0) out[size] = in[size];
    return to;
  }
  for (; size >= 8; size -= 8, in += 8, out += 8)
    *reinterpret_cast<Word*>(out) = *reinterpret_cast<const Word*>(in);
  while (size-- > 0) *out++ = *in++;
  return to;
}

[[gnu::alias("memmove")]] void* CopyBytes(void* to, const void* from,
                                          size_t size) asm("memcpy");

void* FillBytes(void* to, int byte, size_t size) asm("memset");
void* FillBytes(void* to, int byte, size_t size) {
  auto* out = static_cast<char*>(to);
  const uint64_t word = static_cast<uint8_t>(byte) * (UINT64_MAX / 255);
  for (; size >= 8; size -= 8, out += 8) *reinterpret_cast<Word*>(out) = word;
  while (size-- > 0) *out++ = static_cast<char>(byte);
  return to;
}

int CompareBytes(const uint8_t* a, const uint8_t* b, size_t size) asm("memcmp");
int CompareBytes(const uint8_t* a, const uint8_t* b, size_t size) {
  for (; size > 0; --size, ++a, ++b) {
    if (*a != *b) return *a - *b;
  }
  return 0;
}

const void* FindByte(const uint8_t* in, int byte, size_t size) asm("memchr");
const void* FindByte(const uint8_t* in, int byte, size_t size) {
  for (; size > 0; --size, ++in) {
    if (*in == static_cast<uint8_t>(byte)) return in;
  }
  return nullptr;
}

size_t LengthOf(const char* text) asm("strlen");
size_t LengthOf(const char* text) {
  size_t size = 0;
  while (text[size] != '\0') ++size;
  return size;
}

int ComparePrefix(const uint8_t* a, const uint8_t* b,
                  size_t size) asm("strncmp");
int ComparePrefix(const uint8_t* a, const uint8_t* b, size_t size) {
  for (; size > 0; --size, ++a, ++b) {
    if (*a != *b || *a == 0) return *a - *b;
  }
  return 0;
}

int CompareText(const uint8_t* a, const uint8_t* b) asm("strcmp");
int CompareText(const uint8_t* a, const uint8_t* b) {
  return ComparePrefix(a, b, SIZE_MAX);
}

}  // namespace unspool::preload
