// Phrases that the terminal, the pages and the watchdog share.
#pragma once

#include "base/json.h"

namespace octavo {

// An event's members, as fmt takes them.
inline std::string text(const Json& event, const char* key) { return event.at(key); }
inline double number(const Json& event, const char* key) { return event.at(key); }
inline int64_t whole(const Json& event, const char* key) { return event.at(key); }

// For example "8 tpu devices (TPU v5 lite)", from a `devices` event.
std::string devices_in_words(const Json& devices);
std::string resuming_in_words(const std::string& checkpoint);
// From a `start` event or a plan.
std::string packing_in_words(const Json& strategy);
std::string layers_in_words(const Json& strategy);

}  // namespace octavo
