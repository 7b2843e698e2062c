#pragma once

#include <string>
#include <vector>

namespace prorata {

// The commented cluster file that `init` writes. A host is NAME or NAME:PORT, perhaps after USER@. Throws InputError.
std::string first_cluster_file(const std::string& name, const std::string& keys_folder,
                               const std::vector<std::string>& hosts);

}  // namespace prorata
