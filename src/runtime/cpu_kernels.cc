#include "runtime/kernels.h"

#include <xla/ffi/api/ffi.h>

#include <mutex>
#include <set>

#include "base/system.h"
#include "kernels/adamw.h"
#include "kernels/attention.h"
#include "kernels/dense.h"
#include "kernels/rowwise.h"
#include "runtime/handoff.h"
#include "runtime/plugin.h"

namespace octavo {
namespace {

namespace ffi = xla::ffi;

// One call of a kernel. The graph has checked the shapes, so arrays are simply taken by position.
class Call {
 public:
  Call(ffi::ThreadPool& pool, ffi::RemainingArgs inputs, ffi::RemainingRets results,
       ffi::Dictionary settings)
      : pool_(pool), inputs_(inputs), results_(results), settings_(settings) {}

  template <class T = float>
  const T* in(size_t index) const {
    return input(index).typed_data<T>();
  }
  float* out(size_t index) const {
    return results_.get<ffi::AnyBuffer>(index).value()->typed_data<float>();
  }
  int64_t dim(size_t index, size_t axis) const { return input(index).dimensions()[axis]; }
  int64_t elements(size_t index) const {
    return static_cast<int64_t>(input(index).element_count());
  }
  float setting(std::string_view name) const { return settings_.get<float>(name).value(); }

  kernels::Workers workers() const {
    static const int64_t cores = core_count();
    return {
        .threads = static_cast<int>(std::min(cores, pool_.num_threads())),
        .spawn = [this](std::function<void()> job) { pool_.Schedule(PoolJob(std::move(job))); }};
  }

 private:
  ffi::AnyBuffer input(size_t index) const { return inputs_.get<ffi::AnyBuffer>(index).value(); }

  ffi::ThreadPool& pool_;
  ffi::RemainingArgs inputs_;
  ffi::RemainingRets results_;
  ffi::Dictionary settings_;
};

kernels::Arithmetic arithmetic_of(const Call& call) {
  return call.setting("rounds") != 0 ? kernels::bf16_arithmetic() : kernels::Arithmetic::kFp32;
}

kernels::Dense dense_inputs(const Call& call) {
  return {.rows = call.dim(0, 0),
          .inputs = call.dim(0, 1),
          .outputs = call.dim(1, 0),
          .x = call.in(0),
          .weight = call.in(1),
          .arithmetic = arithmetic_of(call)};
}

void dense(const Call& call) {
  kernels::dense(dense_inputs(call), call.in(2), call.out(0), call.workers());
}

void dense_gradient(const Call& call) {
  kernels::dense_gradient(
      dense_inputs(call),
      {.dy = call.in(3), .dx = call.out(0), .d_weight = call.out(1), .d_bias = call.out(2)},
      call.workers());
}

void dense_input_gradient(const Call& call) {
  kernels::dense_input_gradient({.rows = call.dim(0, 0),
                                 .inputs = call.dim(1, 1),
                                 .outputs = call.dim(1, 0),
                                 .weight = call.in(1),
                                 .arithmetic = arithmetic_of(call)},
                                {.dy = call.in(0), .dx = call.out(0)}, call.workers());
}

void gelu(const Call& call) {
  kernels::gelu(call.in(0), call.elements(0), call.out(0), call.workers());
}

void gelu_gradient(const Call& call) {
  kernels::gelu_gradient(call.in(0), call.elements(0), call.in(1), call.out(0), call.workers());
}

kernels::LayerNorm norm_inputs(const Call& call) {
  return {.rows = call.elements(0) / call.elements(1),
          .width = call.elements(1),
          .x = call.in(0),
          .scale = call.in(1),
          .epsilon = call.setting("epsilon")};
}

void layer_norm(const Call& call) {
  kernels::layer_norm(norm_inputs(call), call.in(2), call.out(0), call.workers());
}

void layer_norm_gradient(const Call& call) {
  kernels::layer_norm_gradient(
      norm_inputs(call),
      {.dy = call.in(3), .dx = call.out(0), .d_scale = call.out(1), .d_bias = call.out(2)},
      call.workers());
}

// After the values come no relative tables, or a bias, or those of the keys and the queries.
template <size_t kTables>
kernels::Attention attention_inputs(const Call& call) {
  return {.rows = call.dim(0, 0),
          .queries = call.dim(0, 1),
          .keys = call.dim(1, 1),
          .heads = call.dim(0, 2),
          .size = call.dim(0, 3),
          .q = call.in(0),
          .k = call.in(1),
          .v = call.in(2),
          .query_examples = call.in<int32_t>(3 + kTables),
          .key_examples = call.in<int32_t>(4 + kTables),
          .dropout_keys = call.in<uint32_t>(5 + kTables),
          .dropout_rate = call.setting("rate"),
          .reach = static_cast<int64_t>(call.setting("reach")),
          .scale = call.setting("scale"),
          .distances = kTables > 0 ? call.dim(3, 0) : 0,
          .relative_keys = kTables == 2 ? call.in(3) : nullptr,
          .relative_queries = kTables == 2 ? call.in(4) : nullptr,
          .bias = kTables == 1 ? call.in(3) : nullptr};
}

template <size_t kTables>
void attention(const Call& call) {
  kernels::attention(attention_inputs<kTables>(call), call.out(0), call.workers());
}

template <size_t kTables>
void attention_gradient(const Call& call) {
  kernels::attention_gradient(attention_inputs<kTables>(call),
                              {.d_out = call.in(6 + kTables),
                               .dq = call.out(0),
                               .dk = call.out(1),
                               .dv = call.out(2),
                               .d_relative_keys = kTables == 2 ? call.out(3) : nullptr,
                               .d_relative_queries = kTables == 2 ? call.out(4) : nullptr,
                               .d_bias = kTables == 1 ? call.out(3) : nullptr},
                              call.workers());
}

void sum_of_squares(const Call& call) {
  *call.out(0) = kernels::sum_of_squares(call.in(0), call.elements(0), call.workers());
}

void adamw(const Call& call) {
  if (const bool is_enabled = *call.in<int32_t>(4) != 0; !is_enabled) return;
  kernels::adamw({.count = call.elements(0),
                  .weight = call.out(0),
                  .mean = call.out(1),
                  .square = call.out(2),
                  .gradient = call.in(3),
                  .gradient_scale = *call.in(5),
                  .decay = *call.in(6),
                  .step_size = *call.in(7),
                  .square_correction = *call.in(8),
                  .mean_rate = call.setting("mean_rate"),
                  .square_rate = call.setting("square_rate"),
                  .epsilon = call.setting("epsilon")},
                 call.workers());
}

template <void (*kKernel)(const Call&)>
XLA_FFI_Error* handler(XLA_FFI_CallFrame* frame) {
  static const auto bound =
      ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().RemainingArgs().RemainingRets().Attrs().To(
          [](ffi::ThreadPool pool, ffi::RemainingArgs inputs, ffi::RemainingRets results,
             ffi::Dictionary settings) {
            kKernel(Call(pool, inputs, results, settings));
            return ffi::Error::Success();
          });
  take_from_xla();
  XLA_FFI_Error* error = bound->Call(frame);
  hand_to_xla();
  return error;
}

constexpr std::pair<std::string_view, XLA_FFI_Handler*> kHandlers[] = {
    {"octavo_dense", handler<dense>},
    {"octavo_dense_gradient", handler<dense_gradient>},
    {"octavo_dense_input_gradient", handler<dense_input_gradient>},
    {"octavo_gelu", handler<gelu>},
    {"octavo_gelu_gradient", handler<gelu_gradient>},
    {"octavo_layer_norm", handler<layer_norm>},
    {"octavo_layer_norm_gradient", handler<layer_norm_gradient>},
    {"octavo_sum_of_squares", handler<sum_of_squares>},
    {"octavo_adamw", handler<adamw>},
    {"octavo_attention", handler<attention<0>>},
    {"octavo_attention_gradient", handler<attention_gradient<0>>},
    {"octavo_biased_attention", handler<attention<1>>},
    {"octavo_biased_attention_gradient", handler<attention_gradient<1>>},
    {"octavo_disentangled_attention", handler<attention<2>>},
    {"octavo_disentangled_attention_gradient", handler<attention_gradient<2>>},
};

// PJRT's FFI extension. Its header does not ship with the plugin, so these two mirror its layout.
struct RegisterArgs {
  size_t struct_size;
  const char* name;
  size_t name_size;
  XLA_FFI_Handler* handler;
  const char* platform;
  size_t platform_size;
  uint32_t traits;
};

struct FfiExtension {
  PJRT_Extension_Base base;
  std::array<void*, 2> other_functions;
  PJRT_Error* (*register_handler)(RegisterArgs*);
};

}  // namespace

bool register_cpu_kernels(const Plugin& plugin) {
  const auto* extension = plugin.extension<FfiExtension>(PJRT_Extension_Type_FFI);
  if (extension == nullptr) return false;

  static std::mutex mutex;
  static std::set<const Plugin*> registered;
  const std::scoped_lock lock(mutex);
  if (!registered.insert(&plugin).second) return true;

  constexpr std::string_view kPlatform = "Host";
  for (const auto& [name, function] : kHandlers) {
    Args<RegisterArgs> args;
    args.name = name.data();
    args.name_size = name.size();
    args.handler = function;
    args.platform = kPlatform.data();
    args.platform_size = kPlatform.size();
    plugin.check(extension->register_handler(&args), "register the CPU kernels");
  }
  return true;
}

}  // namespace octavo
