#pragma once

// What a node's `nice` does. Both functions only ever lower a priority, which needs no privileges.
namespace prorata {

void lower_thread_priority(int nice);  // of the calling thread

// With autogroups, Linux first divides the CPU among sessions, and a thread's nice counts only within its own. So an
// agent that leads a session, as one that `up` has started does, lowers the weight of that too.
void lower_session_priority(int nice);

}  // namespace prorata
