#pragma once

#include <string_view>

// The dashboard's page. cmake/EmbedPage.cmake defines these functions from the files in tools/monitor/page.
namespace prorata::monitor {

std::string_view page();
std::string_view page_policy();  // the Content-Security-Policy: only the page's own script and style, by hash

}  // namespace prorata::monitor
