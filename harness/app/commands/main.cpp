#include "harness/app/command.hpp"

int main(int argc, char** argv) { return heapstress::run_command_line({argv + 1, argv + argc}); }
