#include "base/python.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "base/lists.h"
#include "base/strings.h"
#include "base/system.h"

namespace octavo {

std::string python() { return environment("OCTAVO_PYTHON").value_or("python3"); }

std::string helper_script(std::string_view name) {
  return home_folder() / "helpers" / fmt::format("{}.py", name);
}

pid_t start_python(const std::vector<std::string>& arguments, const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int next = 0;
  for (const int descriptor : descriptors) {
    descriptor < 0 ? ::posix_spawn_file_actions_addopen(&actions, next++, "/dev/null", O_RDWR, 0)
                   : ::posix_spawn_file_actions_adddup2(&actions, descriptor, next++);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, next);  // A plugin's may be open, to a chip.

  sigset_t all;
  ::sigfillset(&all);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> words = concat({{python()}, arguments});
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, pointers[0], &actions, &attributes, pointers.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  throw InputError("cannot start {}: {}\nset OCTAVO_PYTHON to a Python interpreter", words[0],
                   std::strerror(error));
}

void run_python(const std::vector<std::string>& arguments,
                const std::function<void(std::string_view block)>& take, int input) {
  int ends[2] = {-1, -1};
  const File output(::pipe2(ends, O_CLOEXEC) == 0 ? ends[0] : -1, "a pipe");
  const File errors(::memfd_create("errors", MFD_CLOEXEC), "a file in memory");
  const pid_t child =
      start_python(arguments, {input, File(ends[1], "a pipe").descriptor(), errors.descriptor()});
  read_in_blocks(output.descriptor(), python(), take);

  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return;
  const std::string said(trim(MappedFile(errors).bytes()));
  throw InputError("{}", said.empty() ? python() + " failed, and gave no reason" : said);
}

}  // namespace octavo
