#include "graph/kernel_call.h"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "base/error.h"
#include "graph/program.h"

namespace octavo {
namespace {

// Kernels read and write row-major arrays, whatever layout the compiler would prefer.
std::string row_major_layouts(const std::vector<Shape>& shapes) {
  std::vector<std::string> layouts;
  for (const Shape& shape : shapes) {
    Dims minor_to_major(shape.dims.size());
    std::iota(minor_to_major.rbegin(), minor_to_major.rend(), 0);
    layouts.push_back(shape.dims.empty()
                          ? "dense<> : tensor<0xindex>"
                          : fmt::format("dense<[{}]> : tensor<{}xindex>",
                                        fmt::join(minor_to_major, ", "), shape.dims.size()));
  }
  return fmt::format("[{}]", fmt::join(layouts, ", "));
}

}  // namespace

bool use_kernel(const Tensor& x) {
  return current_target().kernels && !current_target().is_gpu && x.type() == DType::kF32;
}

void require_shapes(std::string_view operation, bool they_fit, const Tensors& inputs) {
  if (they_fit) return;
  std::vector<std::string> shapes;
  for (const Tensor& input : inputs) shapes.push_back(to_string(input.shape()));
  throw Error("{}: the shapes {} do not fit together", operation, fmt::join(shapes, ", "));
}

Tensors call_kernel(const KernelCall& call) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : call.settings) {
    settings.push_back(fmt::format("{} = 0x{:08X} : f32", name, std::bit_cast<uint32_t>(value)));
  }
  if (!call.text.empty()) settings.push_back(fmt::format("text = {:?}", call.text));
  std::vector<std::string> aliases;
  for (size_t i = 0; i < call.in_place; ++i) {
    aliases.push_back(
        fmt::format("#stablehlo.output_operand_alias<output_tuple_indices = [{}], "
                    "operand_index = {}, operand_tuple_indices = []>",
                    call.results.size() > 1 ? std::to_string(i) : "", i));
  }
  return add_node(
      {.op = "stablehlo.custom_call",
       .inputs = call.inputs,
       .shapes = call.results,
       .attributes = fmt::format(
           "call_target_name = \"octavo_{}\", api_version = 4 : i32, backend_config = {{{}}}, "
           "operand_layouts = {}, result_layouts = {}, output_operand_aliases = [{}]",
           call.name, fmt::join(settings, ", "), row_major_layouts(shapes_of(call.inputs)),
           row_major_layouts(call.results), fmt::join(aliases, ", ")),
       .rule = call.rule,
       .first_rule = call.first_rule});
}

Tensor differentiable_kernel(const std::string& name, const Tensors& inputs, const Shape& result,
                             const KernelSettings& settings, const Rule& first_rule) {
  const auto rule = [name, settings](const Tensors& x, const Tensors& /*y*/, const Tensors& dy) {
    std::vector<Shape> gradients = shapes_of(x);
    std::erase_if(gradients, [](const Shape& shape) { return !is_float(shape.type); });
    return call_kernel({name + "_gradient", concat({x, dy}), gradients, settings});
  };
  return call_kernel({.name = name,
                      .inputs = inputs,
                      .results = {result},
                      .settings = settings,
                      .rule = rule,
                      .first_rule = first_rule})[0];
}

}  // namespace octavo
