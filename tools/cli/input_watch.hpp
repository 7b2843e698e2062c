#pragma once

#include <functional>
#include <string>

#include "base/bytes.hpp"
#include "base/system/atomic_file.hpp"

// Input files are mapped, so another program can change them while the command reads them. Reading a page that has
// been truncated away raises SIGBUS, and any other change silently gives other numbers. Both must end the command with
// a message. This belongs to the command, since a library must leave a program's signals alone.
namespace prorata::cli {

// For as long as anything holds `contents`, a SIGBUS from reading them names the file and exits with status 2.
void watch_input(const std::string& name, const Bytes& contents);

// Names the output to discard on that SIGBUS, whose exit runs no destructors. Pass nullptr before `file` dies.
void discard_on_truncation(const AtomicFile* file);

// Throws InputError if a watched file that is still in use has changed.
void require_inputs_unchanged();

// Runs `work` and then checks the inputs. It also checks them if `work` throws, since the change is then the cause.
void run_on_unchanged_inputs(const std::function<void()>& work);

}  // namespace prorata::cli
