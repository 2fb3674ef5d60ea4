#include "cli/output.h"

#include <iostream>

#include "base/error.h"

namespace octavo {

Listener until_following(Listener listener) {
  return [listener = std::move(listener)](const Json& event) mutable {
    if (listener) listener(event);
    if (event.at("event") == "following") listener = nullptr;
  };
}

void print_result(std::string_view line) {
  if (!(std::cout << line << '\n' << std::flush)) throw Error("cannot write to standard output");
}

}  // namespace octavo
