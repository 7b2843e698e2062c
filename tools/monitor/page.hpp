#pragma once

#include <string_view>

// The dashboard's one page. cmake/EmbedPage.cmake makes it from the files in page/, and defines these.
namespace prorata::monitor {

std::string_view page();
std::string_view page_policy();  // admits the page's own script and style, by their hashes, and nothing else

}  // namespace prorata::monitor
