// A target hands any bytes to a parser, which must succeed or throw an Error with a message.
// To add one, write NAME.cc with a Target of that name. Its seeds are the files in seeds/NAME/,
// and those that seeds.py writes for it.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/file.h"

namespace octavo::fuzz {

// Defining one, outside any function, makes it a choice for FUZZ_TARGET.
struct Target {
  Target(const char* name, void (*run)(std::string_view input));
};

// It is empty when each input arrives.
const fs::path& scratch();
// Writes a file below scratch(), and returns its path.
fs::path put(const fs::path& name, std::string_view bytes);

// The files that one input holds, each after a line "==> NAME". Only `names` count.
std::map<std::string, std::string_view> unpack(std::string_view input,
                                               std::span<const char* const> names);

// Makes a finding of a result that breaks its contract.
void require(bool holds);

}  // namespace octavo::fuzz
