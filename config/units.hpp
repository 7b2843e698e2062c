#pragma once

#include <cstddef>
#include <string_view>

#include "base/time.hpp"

// Each of these reads one value as people write it, or throws InputError saying what it expected.
namespace prorata {

double parse_number(std::string_view text);  // finite
std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most);
bool parse_flag(std::string_view text);

// "8GiB", "8 GB", "8g". KB, MB and so on are powers of 1000; KiB and a bare K are powers of 1024.
std::size_t parse_size(std::string_view text);

Duration parse_duration(std::string_view text);          // "60s", "5 min"; a bare number is seconds
double parse_gigaflops(std::string_view text);           // "40", "1.5 TFLOP/s"
double parse_fraction(std::string_view text);            // "0.5", "50%"; above 0 and at most 1
double parse_ratio(std::string_view text, double most);  // "0.5", "50%"; from 0 to `most`
double parse_bandwidth(std::string_view text);           // "1Gbit/s", "100 MB/s"; in bytes a second

}  // namespace prorata
