#include "cli/program.h"

int main(int argc, char** argv) { return octavo::run_program(argc, argv); }
