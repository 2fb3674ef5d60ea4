// NVRTC and the CUDA driver in one library, for tests. It compiles the GPU's kernels for the CPU,
// with instructions.cuh, and runs them there. The environment changes it:
//
//   FAKE_CUDA_MISTAKE='OLD=>NEW'   the compiler reads the one text for the other
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>
#include <string>

namespace {

namespace fs = std::filesystem;

struct Program {
  fs::path folder;
  std::string code;  // Its size on a line, and then a shared library.
};

using Runner = void (*)(const unsigned* sizes, void** arguments);

fs::path new_folder() {
  std::string name = fs::temp_directory_path() / "octavo-emulator-XXXXXX";
  return ::mkdtemp(name.data());
}

std::string read(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file).rdbuf();
  return bytes.str();
}

std::string with_mistake(std::string text) {
  const char* setting = std::getenv("FAKE_CUDA_MISTAKE");
  if (setting == nullptr) return text;
  const std::string mistake = setting, old = mistake.substr(0, mistake.find("=>"));
  const size_t at = text.find(old);
  return at == text.npos ? text : text.replace(at, old.size(), mistake.substr(old.size() + 2));
}

// For each kernel in the text, a function run_KERNEL.
std::string runners(const std::string& text) {
  static const std::regex kernel(R"(__global__ void\s+(?:__launch_bounds__\(.+\)\s+)?(\w+))");
  std::string functions;
  for (std::sregex_iterator it(text.begin(), text.end(), kernel), end; it != end; ++it) {
    functions += it->format(
        "extern \"C\" void run_$1(const unsigned* n, void** x) { run_grid($1, n, x); }\n");
  }
  return functions;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int nvrtcCreateProgram(Program** program, const char* source, const char* /*name*/, int count,
                       const char** texts, const char** names) {
  const fs::path folder = (*program = new Program{new_folder()})->folder;
  for (int i = 0; i < count; ++i) {
    if (std::strchr(names[i], '/') == nullptr) continue;  // We have a standard library.
    fs::create_directories((folder / names[i]).parent_path());
    std::ofstream(folder / names[i])
        << with_mistake(texts[i])
        << (std::strstr(source, names[i]) != nullptr ? runners(texts[i]) : "");
  }
  std::ofstream(folder / "cuda/instructions.cuh") << read(OCTAVO_EMULATED_INSTRUCTIONS);
  std::ofstream(folder / "main.cc") << source;
  return 0;
}

// A GPU faults on an address that is not aligned.
int nvrtcCompileProgram(Program* program, int /*count*/, const char** /*options*/) {
  const std::string command = "cd '" + program->folder.string() +
                              "' && c++ -std=c++20 -O1 -fno-strict-aliasing -shared -fPIC -I. "
                              "-fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error "
                              "main.cc -o main.so 2>log";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  const std::string library = read(program->folder / "main.so");
  program->code = std::to_string(library.size()) + "\n" + library;
  return status;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->code.size(), 0; }
int nvrtcGetCUBIN(Program* program, char* to) { return program->code.copy(to, SIZE_MAX), 0; }
int nvrtcGetProgramLogSize(Program* program, size_t* size) {
  return *size = fs::file_size(program->folder / "log") + 1, 0;
}
int nvrtcGetProgramLog(Program* program, char* to) {
  return read(program->folder / "log").copy(to, SIZE_MAX), 0;
}

int nvrtcDestroyProgram(Program** program) {
  fs::remove_all((*program)->folder);
  delete *program;
  return 0;
}

int cuLibraryLoadData(void** library, const char* code) {
  char* end = nullptr;
  const std::streamsize size = std::strtol(code, &end, 10);
  const fs::path file = new_folder() / "kernels.so";
  std::ofstream(file).write(end + 1, size);
  *library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  fs::remove_all(file.parent_path());
  return *library != nullptr ? 0 : 1;
}

int cuLibraryGetKernel(void** kernel, void* library, const char* name) {
  *kernel = ::dlsym(library, (std::string("run_") + name).c_str());
  return *kernel != nullptr ? 0 : 1;
}

int cuLaunchKernel(Runner kernel, unsigned x, unsigned y, unsigned z, unsigned threads,
                   unsigned /*threads_y*/, unsigned /*threads_z*/, unsigned /*shared_bytes*/,
                   void* /*stream*/, void** arguments) {
  kernel(std::array{x, y, z, threads}.data(), arguments);
  return 0;
}

int cuStreamGetCtx() { return 0; }
int cuCtxPushCurrent_v2() { return 0; }
int cuCtxPopCurrent_v2() { return 0; }
int cuKernelGetFunction() { return 0; }
int cuGetErrorString(int /*code*/, const char** words) { return *words = "it is not there", 0; }
}
// NOLINTEND(readability-identifier-naming)
