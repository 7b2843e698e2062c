#include "sink/formats/quotes.hpp"

#include <array>

#include "base/text.hpp"

namespace prorata {
namespace {

struct QuotePair {
  std::string_view opening;
  std::string_view closing;
};

// Where one opening mark is a prefix of another, the longer comes first.
constexpr auto quote_pairs = std::to_array<QuotePair>({{R"("")", R"("")"},
                                                       {R"(\")", R"(\")"},
                                                       {"\"", "\""},
                                                       {"''", "''"},
                                                       {"'", "'"},
                                                       {"``", "''"},
                                                       {"`", "`"},
                                                       {"“", "”"},
                                                       {"”", "”"},
                                                       {"„", "“"},
                                                       {"„", "”"},
                                                       {"‘", "’"},
                                                       {"’", "’"},
                                                       {"‚", "‘"},
                                                       {"«", "»"},
                                                       {"»", "«"}});

// Leaves `name` alone unless the pair encloses all of it. In `'a' or 'b'` it does not.
void remove_pair(std::string& name, const QuotePair& pair) {
  const auto& [opening, closing] = pair;
  if (name.size() < opening.size() + closing.size() || !name.starts_with(opening) || !name.ends_with(closing)) return;
  std::string inside(
      trim(std::string_view(name).substr(opening.size(), name.size() - opening.size() - closing.size())));
  for (std::size_t at = 0; (at = inside.find(closing, at)) != std::string::npos; at += closing.size()) {
    const std::string_view after = std::string_view(inside).substr(at + closing.size());
    if (after.starts_with(closing)) {
      inside.erase(at, closing.size());  // a doubled mark stands for one
    } else if (after.starts_with(' ')) {
      return;
    }
  }
  name = std::move(inside);
}

}  // namespace

std::string_view closing_quote_for(std::string_view text) {
  // Nearly every cell is a number, which skips the search.
  if (text.empty() || (text.front() >= '+' && text.front() <= '9') || text.front() == '"') return "";
  for (const auto& [opening, closing] : quote_pairs) {
    if (text.starts_with(opening) && !opening.starts_with("''")) return closing;
  }
  return "";
}

std::string without_quotes(std::string name) {
  constexpr int layers_max = 4;
  for (int layer = 0; layer < layers_max; ++layer) {
    for (const QuotePair& pair : quote_pairs) remove_pair(name, pair);
  }
  return name;
}

}  // namespace prorata
