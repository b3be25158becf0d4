// One message of a protocol buffer, split into its fields.
#ifndef UNSPOOL_PROFILE_FORMAT_PPROF_MESSAGE_H_
#define UNSPOOL_PROFILE_FORMAT_PPROF_MESSAGE_H_

#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "profile/format/pprof_fields.h"

namespace unspool::profile::pprof {

// It throws protozero::exception on what is malformed, and
// std::invalid_argument on what is too long.
class Message {
 public:
  explicit Message(std::string_view bytes) {
    size_t count = 0;
    for (protozero::pbf_reader reader(bytes.data(), bytes.size());
         reader.next();) {
      CheckLength(++count);
      const uint32_t field = reader.tag();
      if (field < fields_.size() &&
          reader.wire_type() == protozero::pbf_wire_type::varint) {
        fields_[field].numbers.push_back(reader.get_uint64());
      } else if (field < fields_.size() &&
                 reader.wire_type() ==
                     protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view part = reader.get_view();
        fields_[field].parts.emplace_back(part.data(), part.size());
      } else {
        reader.skip();
      }
    }
  }

  uint64_t Number(uint32_t field) const {
    return fields_[field].numbers.empty() ? 0 : fields_[field].numbers.back();
  }
  const std::vector<std::string_view>& Parts(uint32_t field) const {
    return fields_[field].parts;
  }

  // Packed or not.
  std::vector<uint64_t> Numbers(uint32_t field) const {
    std::vector<uint64_t> numbers = fields_[field].numbers;
    for (const std::string_view part : Parts(field)) {
      for (const char* next = part.data(); next != part.data() + part.size();) {
        numbers.push_back(
            protozero::decode_varint(&next, part.data() + part.size()));
        CheckLength(numbers.size());
      }
    }
    return numbers;
  }

 private:
  struct Field {
    std::vector<uint64_t> numbers;
    std::vector<std::string_view> parts;
  };

  // An entry takes eight times as much room here as it can in the file.
  static void CheckLength(size_t count) {
    if (count > 50'000'000)
      throw std::invalid_argument("it has more than 50 million entries");
  }

  std::array<Field, profile::kDocUrl + 1> fields_;
};

}  // namespace unspool::profile::pprof

#endif  // UNSPOOL_PROFILE_FORMAT_PPROF_MESSAGE_H_
