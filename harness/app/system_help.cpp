// The manual page and the shell's completion, from the commands and the option table.

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "harness/app/command.hpp"
#include "harness/base/installation.hpp"

namespace heapstress {
namespace {

// Lines that roff shows as they are.
std::string verbatim(std::string_view text) {
  std::string lines = ".nf\n";
  for (const std::string_view line : split(text, '\n')) {
    lines += "\\&" +
             boost::replace_all_copy(boost::replace_all_copy(std::string(line), "\\", "\\e"), "-", "\\-") +
             "\n";
  }
  return lines + ".fi\n";
}

}  // namespace

std::string help_of(const Command& command) {
  std::string text = fmt::format("Usage: heapstress {} [OPTIONS] {}\n\n{}\n\n{}\nExamples:\n", command.name,
                                 command.operands, command.summary, options_help(command.scope));
  for (const std::string_view line : split(trim(command.examples), '\n'))
    text += fmt::format("  {}\n", trim(line));
  return text;
}

std::string manual_page(std::string_view overview) {
  std::string page = fmt::format(
      ".TH HEAPSTRESS 1 \"\" \"heapstress {}\"\n.SH NAME\nheapstress \\- stress tests for garbage collectors "
      "and malloc "
      "libraries\n.SH DESCRIPTION\n{}",
      installation::version(), verbatim(overview));
  for (const auto& [name, command] : registered_commands())
    page += fmt::format(".SH heapstress {}\n{}", name, verbatim(help_of(command)));
  return page + ".SH SEE ALSO\nThe manual, in share/doc/heapstress beside the program's bin folder.\n";
}

std::string bash_completion() {
  Arguments names;
  std::string cases;
  for (const auto& [name, command] : registered_commands()) {
    names.push_back(name);
    cases += fmt::format("    {}) words='{} --help' ;;\n", name, join(option_spellings(command.scope)));
  }
  return fmt::format(R"sh(_heapstress() {{
  local words='' typed=${{COMP_WORDS[COMP_CWORD]}}
  case ${{COMP_WORDS[1]}} in
{}  esac
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ ${{COMP_WORDS[COMP_CWORD - 1]}} =~ ^(-a|--allocator)$ || ${{COMP_WORDS[1]}} == certify && $typed != -* ]]; then
    words=$("$1" list | sed -n '/^$/q; s/^  \([^ ]*\).*/\1/p')
  elif [[ $typed != -* ]]; then
    words=''
    [[ ${{COMP_WORDS[1]}} != stress ]] || words=$("$1" list | sed -n '/^Stressors/,/^$/ s/^  \([^ ]*\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _heapstress heapstress
)sh",
                     cases, join(names));
}

}  // namespace heapstress
