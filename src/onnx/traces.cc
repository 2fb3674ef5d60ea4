#include "onnx/traces.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/strings.h"

namespace octavo::onnx {
namespace {

template <class T, class Get>
auto from_each(const AtEachLength<T>& all, const Get& get) {
  AtEachLength<std::decay_t<decltype(get(all[0]))>> got;
  std::ranges::transform(all, got.begin(), get);
  return got;
}

// Makes one value of the items that stand in each place of the lists.
template <class T, class Make>
auto side_by_side(const AtEachLength<std::vector<T>>& lists, const Make& make) {
  std::vector<decltype(make(AtEachLength<T>()))> joined;
  for (const std::vector<T>& list : lists) {
    if (list.size() != lists[0].size()) throw Error("the graph has another form at another length");
  }
  for (size_t i = 0; i < lists[0].size(); ++i) {
    joined.push_back(make(from_each(lists, [i](const std::vector<T>& list) { return list[i]; })));
  }
  return joined;
}

std::vector<Traced> as_traced(const AtEachLength<Tensors>& lists) {
  return side_by_side(lists, [](const AtEachLength<Tensor>& each) {
    for (const Tensor& tensor : each) {
      if (tensor.node().op != each[0].node().op) {
        throw Error("the graph has {} at one length, and {} at another", each[0].node().op,
                    tensor.node().op);
      }
    }
    return Traced(each);
  });
}

// The words of an attribute's value: "[1, 2]", "array<i64: 1, 2>", "dense<1>" or "1 : i64".
Names words_of(const Tensor& tensor, std::string_view attribute) {
  std::string_view text = tensor.node().attributes;
  const size_t name = text.find(fmt::format("{} = ", attribute));
  if (name == text.npos) throw Error("{} has no attribute {}", tensor.node().op, attribute);
  text.remove_prefix(name + attribute.size() + 3);
  Names words = split_at(text.substr(0, text.find_first_of("]>")), "[<:, ");
  std::erase_if(words, [](const std::string& word) {
    return word == "array" || word == "dense" || word == "i64";
  });
  return words;
}

Dims integers_of(const Tensor& tensor, std::string_view attribute) {
  Dims values;
  for (const std::string& word : words_of(tensor, attribute)) values.push_back(std::stoll(word));
  return values;
}

// A float is written as its bits.
std::vector<double> elements_of(const Tensor& constant) {
  std::vector<double> values;
  for (const std::string& word : words_of(constant, "value")) {
    const int64_t written = std::stoll(word, nullptr, 0);
    values.push_back(constant.type() == DType::kF32
                         ? std::bit_cast<float>(static_cast<uint32_t>(written))
                         : static_cast<double>(written));
  }
  return values;
}

}  // namespace

// By Newton's differences, since the lengths are consecutive.
Size Size::through(const AtEachLength<int64_t>& values) {
  const int64_t first = kTracedLengths[0];
  Size size{.square = (values[2] - 2 * values[1] + values[0]) / 2};
  size.linear = values[1] - values[0] - size.square * (2 * first + 1);
  size.fixed = values[0] - size.at(first);
  if (from_each(kTracedLengths, [&](int64_t length) { return size.at(length); }) != values) {
    throw Error("a size of the graph does not follow its length: {}", fmt::join(values, ", "));
  }
  return size;
}

Size product_of(const Sizes& sizes) {
  return Size::through(from_each(kTracedLengths, [&](int64_t length) {
    int64_t product = 1;
    for (const Size& size : sizes) product *= size.at(length);
    return product;
  }));
}

Sizes Traced::dims() const {
  return side_by_side(from_each(each_, [](const Tensor& x) { return x.dims(); }), Size::through);
}

Sizes Traced::sizes(std::string_view attribute) const {
  const auto read = [&](const Tensor& x) { return integers_of(x, attribute); };
  return side_by_side(from_each(each_, read), Size::through);
}

Dims Traced::integers(std::string_view attribute) const { return integers_of(tensor(), attribute); }

std::vector<double> Traced::elements() const { return elements_of(tensor()); }

std::optional<Size> Traced::varying_number() const {
  const auto is_same = [&](const Tensor& x) { return x.node().attributes == node().attributes; };
  if (std::ranges::all_of(each_, is_same)) return std::nullopt;
  return Size::through(from_each(each_, [](const Tensor& x) {
    const double value = elements_of(x)[0];
    if (x.rank() > 0 || value != std::trunc(value)) {
      throw Error("a constant {} of the graph changes with its length", to_string(x.shape()));
    }
    return static_cast<int64_t>(value);
  }));
}

std::vector<Traced> Traced::inputs() const {
  return as_traced(from_each(each_, [](const Tensor& x) { return x.node().inputs; }));
}

std::vector<Traced> Traced::results() const {
  return as_traced(from_each(each_, octavo::results_of));
}

AtEachLength<Function> Traced::region() const {
  return from_each(each_, [](const Tensor& x) { return x.node().regions.at(0); });
}

std::vector<Traced> nodes_of(const AtEachLength<Function>& traces) {
  return as_traced(from_each(traces, [](const Function& trace) { return walk(trace).nodes; }));
}

std::vector<Traced> parameters_of(const AtEachLength<Function>& traces) {
  return as_traced(from_each(traces, [](const Function& trace) { return trace.parameters; }));
}

std::vector<Traced> results_of(const AtEachLength<Function>& traces) {
  return as_traced(from_each(traces, [](const Function& trace) { return trace.results; }));
}

}  // namespace octavo::onnx
