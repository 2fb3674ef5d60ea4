// The kinds of failure. A message's first line is the cause; further lines give the cure.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace octavo {

// Something went wrong that the user's command and files do not explain.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The command or one of its inputs is wrong.
class InputError : public Error {
 public:
  using Error::Error;
};

// What is wrong with a file, as a clause: "it ends too soon". Whoever catches it names the file.
class Damage : public Error {
 public:
  using Error::Error;
};

}  // namespace octavo
