#pragma once

#include "suites/engine/description.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {

// Every description in a file's normalized text. A faulty one is returned too, with its `error` set.
std::vector<TestDescription> parse_descriptions(const std::filesystem::path& file, std::string_view text,
                                                const std::shared_ptr<const FolderSettings>& settings,
                                                Warnings& warnings);

// As above, from the file itself. An unreadable file gives one description in error.
std::vector<TestDescription> read_descriptions(const std::filesystem::path& file,
                                               const std::shared_ptr<const FolderSettings>& settings,
                                               Warnings& warnings);

}  // namespace heapstress::suites
