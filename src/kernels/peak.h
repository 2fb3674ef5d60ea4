#pragma once

namespace octavo::kernels {

// The fp32 operations a second that this process's cores reach in multiply-adds alone. It takes
// some milliseconds.
double measure_peak_flops();

}  // namespace octavo::kernels
