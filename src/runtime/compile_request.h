// A program and its options, in the form that PJRT's two compile functions take. Private to
// runtime/.
#pragma once

#include <map>

#include "graph/program.h"
#include "runtime/plugin.h"

namespace octavo {

class CompileRequest {
 public:
  // Replica i runs on the device with id device_ids[i].
  CompileRequest(const Program& program, const std::vector<int>& device_ids,
                 const std::map<std::string, std::string>& flags = {});
  CompileRequest(const CompileRequest&) = delete;
  CompileRequest& operator=(const CompileRequest&) = delete;

  const std::string& options() const { return options_; }

  template <class CompileArgs>
  void fill(CompileArgs& args) const {
    args.program = &program_;
    args.compile_options = options_.data();
    args.compile_options_size = options_.size();
  }

 private:
  std::string text_;
  std::string options_;
  Args<PJRT_Program> program_;
};

}  // namespace octavo
