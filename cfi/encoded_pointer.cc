#include "cfi/encoded_pointer.h"

#include "cfi/dwarf.h"

namespace unspool::cfi {

uint64_t ReadEncodedValue(ByteCursor& cursor, uint8_t encoding) {
  if ((encoding & kPeBaseMask) == kPeAligned) {
    cursor.Skip(AlignUp(cursor.position(), 8) - cursor.position());
  }
  switch (encoding & kPeFormatMask) {
    case kPeAbsolute:
    case kPeSigned:
    case kPeUdata8:
    case kPeSdata8:
      return cursor.Read<uint64_t>();
    case kPeUleb128:
      return cursor.ReadUleb128();
    case kPeSleb128:
      return cursor.ReadSleb128();
    case kPeUdata2:
      return cursor.Read<uint16_t>();
    case kPeSdata2:
      return cursor.Read<int16_t>();
    case kPeUdata4:
      return cursor.Read<uint32_t>();
    case kPeSdata4:
      return cursor.Read<int32_t>();
    default:
      cursor.Fail();
      return 0;
  }
}

uint64_t ReadEncodedPointer(ByteCursor& cursor, uint8_t encoding,
                            const PointerBases& bases) {
  uint64_t base = 0;
  switch (encoding & kPeBaseMask) {
    case kPeAbsolute:
    case kPeTextRelative:
    case kPeAligned:
      break;
    case kPePcRelative:
      base = cursor.position();
      break;
    case kPeDataRelative:
      base = bases.data;
      break;
    case kPeFunctionRelative:
      base = bases.function;
      break;
    default:
      cursor.Fail();
  }
  const uint64_t value = ReadEncodedValue(cursor, encoding);
  if (value == 0) return 0;

  uint64_t pointer = base + value;
  if ((encoding & kPeIndirect) != 0 &&
      !(bases.memory && bases.memory->Read(pointer, &pointer))) {
    cursor.Fail();
    return 0;
  }
  return pointer;
}

uint64_t EncodedSize(uint8_t encoding) {
  if ((encoding & kPeBaseMask) >= kPeAligned) return 0;
  switch (encoding & kPeFormatMask & ~kPeSigned) {
    case kPeUdata2:
      return 2;
    case kPeUdata4:
      return 4;
    case kPeAbsolute:
    case kPeUdata8:
      return 8;
    default:
      return 0;
  }
}

}  // namespace unspool::cfi
