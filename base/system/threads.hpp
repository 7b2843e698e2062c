#pragma once

#include "base/for_each.hpp"
#include "base/time.hpp"

namespace prorata {

// A ForEach that works on the calling thread, and for the length of the call on one more for each further core.
void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& action);

int own_thread_id();  // gettid(), which glibc has only since 2.30

Duration thread_cpu_time();
Duration process_cpu_time();

}  // namespace prorata
