// Just enough of the protobuf encoding for XLA's options and programs, TensorBoard's events,
// SentencePiece's models and ONNX files.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace octavo::protobuf {

std::string varint(uint64_t value);
// A message is its fields, end to end.
std::string field(uint64_t number, int64_t value);
std::string field(uint64_t number, const std::string& bytes);
std::string float_field(uint64_t number, float value);
std::string double_field(uint64_t number, double value);
// The bytes of a number, the lowest first.
template <class Number>
std::string fixed(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A message's fields by their numbers. It views the bytes that it was read from.
class Message {
 public:
  explicit Message(std::string_view bytes);

  // An absent field is empty, or 0.
  std::string_view bytes(int field) const;
  int64_t number(int field) const;
  Message message(int field) const { return Message(bytes(field)); }

  std::vector<std::string_view> repeated(int field) const;
  std::vector<int64_t> numbers(int field) const;
  std::vector<Message> messages(int field) const;

 private:
  std::map<int, std::vector<std::string_view>> fields_;  // A number is kept as its varint.
};

}  // namespace octavo::protobuf
