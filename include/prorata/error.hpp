#pragma once

#include <stdexcept>

namespace prorata {

/// The base of every error that prorata reports. Its text names the cause, the place and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file, an argument or an operand is at fault. Trying again will not help.
class InputError : public Error {
 public:
  using Error::Error;
};

/// No matrix is stored under the name, or the version in hand has been replaced or removed.
class NotFound : public InputError {
 public:
  using InputError::InputError;
};

/// The cluster could not do it: agents are missing, out of memory or returning wrong numbers.
class ClusterError : public Error {
 public:
  using Error::Error;
};

/// The client's key is read-only, and the call would have changed what is stored.
class ReadOnlyError : public ClusterError {
 public:
  using ClusterError::ClusterError;
};

}  // namespace prorata
