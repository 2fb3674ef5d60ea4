// A model that stays loaded. It answers each line of standard input with a line of JSON.
//
//   own_service run/model
#include <octavo.h>

#include <iostream>

int main(int argc, char** argv) try {
  const octavo::LoadedModel model(argc > 1 ? argv[1] : "run/model");
  for (std::string text; std::getline(std::cin, text);) {
    std::cout << model.predict(octavo::Json::array({text}))[0] << '\n';  // Reading flushes it.
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
